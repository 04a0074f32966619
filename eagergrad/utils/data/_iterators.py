"""One pass over a loader, with or without workers."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Self

from eagergrad.utils.data._fetching import Source
from eagergrad.utils.data._messages import Failure, decode
from eagergrad.utils.data._pool import Pool
from eagergrad.utils.data._workers import Reply


class Batches(Iterator[Any]):
    def __init__(self, length: Callable[[], int]) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length()


class LocalBatches(Batches):
    """Each batch is made when it is asked for, in the calling thread."""

    def __init__(self, length: Callable[[], int], source: Source, indices: Iterator[Any]) -> None:
        super().__init__(length)
        self._fetch, self._indices = source.open(), indices

    def __next__(self) -> Any:
        return self._fetch(next(self._indices))


class PrefetchedBatches(Batches):
    """A worker gets a new request whenever one of its replies is taken.

    So in order, the workers take turns, and one whose stream has ended drops out. Out of order, a faster one does more.
    """

    def __init__(
        self, length: Callable[[], int], pool: Pool, *, timeout: float, in_order: bool, is_persistent: bool
    ) -> None:
        super().__init__(length)
        self.pool, self._timeout, self._in_order, self._is_persistent = pool, timeout, in_order, is_persistent
        self._indices: Iterator[Any] = iter(())
        self._turns: collections.deque[int] = collections.deque()  # the worker of each open request, oldest first
        self._is_finished = False

    def begin_epoch(self, indices: Iterator[Any], prefetch_factor: int) -> Self:
        with self._closing_on_error():
            self.pool.begin_epoch()
            self._indices, self._is_finished = itertools.chain(indices), False  # a chain that has ended stays so
            self._turns.clear()
            for turn in range(self.pool.size * prefetch_factor):
                self._request(turn % self.pool.size)
        return self

    def __next__(self) -> Any:
        if not self._is_finished:
            self.pool.check_open()
        while self._turns:
            worker = self.pool.wait([self._turns[0]] if self._in_order else self._turns, self._timeout)
            with self._closing_on_error():
                self._turns.remove(worker)
                reply = decode(self.pool.take(worker))
                if reply is Reply.END_OF_STREAM:
                    continue
                self._request(worker)
            if isinstance(reply, Failure):
                raise reply.exception()
            return reply
        self._is_finished = True
        if not self._is_persistent:
            self.pool.close()
        raise StopIteration

    def _shutdown_workers(self) -> None:
        """Lightning calls this, and torch_geometric `__del__`."""
        self.pool.close()

    def __del__(self) -> None:
        if not self._is_persistent:  # else they are the loader's
            self._shutdown_workers()

    def _request(self, worker: int) -> None:
        for indices in itertools.islice(self._indices, 1):
            self.pool.request(worker, indices)
            self._turns.append(worker)

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """After a Ctrl-C halfway through a request, going on could lose a batch or wait for ever."""
        try:
            yield
        except BaseException:
            self.pool.close()
            raise
