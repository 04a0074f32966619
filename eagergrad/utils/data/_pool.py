"""A loader's worker processes, as the trainer sees them."""

from __future__ import annotations

import contextlib
import math
import multiprocessing.util
import os
import queue
import signal
import socket
import time
from collections.abc import Callable, Collection
from multiprocessing.process import BaseProcess
from typing import Any

from eagergrad.utils.data import _workers
from eagergrad.utils.data._channel import Channel
from eagergrad.utils.data._fetching import Source
from eagergrad.utils.data._messages import Message, encode
from eagergrad.utils.data._starting import start_worker

_POLL_SECONDS = 1.0  # a death ends the worker's channel at once, unless another process has a copy of its socket


class Pool:
    """Each worker answers its requests in order. They all end when the pool is closed or collected, or at exit."""

    def __init__(self, source: Source, size: int, seed: int, init: Callable[[int], Any] | None, context: Any) -> None:
        self._channels: list[Channel] = []
        self._processes: list[BaseProcess] = []
        self.size, self._owner, self._epoch = size, os.getpid(), 0
        self._unanswered = [0] * size
        self._unwanted = [0] * size  # how many of those were requests of earlier epochs
        arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._arrivals = arrivals
        # Unlike `weakref.finalize`, this does nothing in a forked child, and runs when any `Process` exits.
        self.close = multiprocessing.util.Finalize(self, _stop, (self._channels, self._processes), exitpriority=0)
        try:
            for worker in range(size):
                ours, theirs = socket.socketpair()
                self._channels.append(Channel(ours))
                info = _workers.WorkerInfo(worker, size, seed + worker, source.dataset)
                with theirs:
                    start_worker(context, worker, (theirs, info, source, init), self._processes)
            for channel in self._channels:
                channel.listen(lambda: arrivals.put(None))
        except BaseException:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        return self._owner == os.getpid() and self.close.still_active()

    def begin_epoch(self) -> None:
        """Streams start again, and the replies to all earlier requests are dropped."""
        self._epoch += 1
        self._unwanted = self._unanswered.copy()

    def request(self, worker: int, indices: Any) -> None:
        self._channels[worker].send(encode((self._epoch, indices)))
        self._unanswered[worker] += 1

    def wait(self, workers: Collection[int], timeout: float) -> int:
        """The first of these workers that has a reply to take. A timeout of 0 is none."""
        deadline = time.monotonic() + (timeout or math.inf)
        while True:
            while not self._arrivals.empty():
                self._arrivals.get()
            for worker in workers:
                if len(self._channels[worker].inbox) > self._unwanted[worker]:
                    return worker
            self._check_alive()
            left = deadline - time.monotonic()
            if left <= 0:
                raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
            with contextlib.suppress(queue.Empty):
                self._arrivals.get(timeout=min(left, _POLL_SECONDS))

    def take(self, worker: int) -> Message:
        count, self._unwanted[worker] = self._unwanted[worker] + 1, 0
        self._unanswered[worker] -= count
        return [self._channels[worker].inbox.popleft() for _ in range(count)][-1]

    def check_open(self) -> None:
        if not self.is_open:
            raise RuntimeError("This DataLoader iterator has lost its workers. Iterate over the loader again.")

    def _check_alive(self) -> None:
        self.check_open()  # another thread may have closed the pool
        for channel, process in zip(self._channels, self._processes, strict=False):
            if channel.has_ended or not process.is_alive():
                self.close()
                raise RuntimeError(
                    f"DataLoader worker (pid(s) {process.pid}) exited unexpectedly{_cause(process.exitcode)}. "
                    "With num_workers=0 the dataset runs in this process, which may show why."
                )


def _cause(code: int | None) -> str:
    if code is None:
        return ""
    return f": it was killed by signal: {signal.strsignal(-code)}" if code < 0 else f" with exit code {code}"


def _stop(channels: list[Channel], processes: list[BaseProcess]) -> None:
    try:
        for channel in channels:
            channel.close()
        deadline = time.monotonic() + _workers.GRACE_SECONDS
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()
        while processes:
            processes.pop().join()  # dropping a process closes its pipes
