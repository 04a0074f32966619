"""A loader's workers. JAX does not survive a fork, so they take turns in the calling thread.

Each has what a process would: its number, its own random streams and its own copy of the dataset's attributes.
"""

from __future__ import annotations

import contextlib
import contextvars
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from eagergrad import default_generator


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


_current: contextvars.ContextVar[WorkerInfo | None] = contextvars.ContextVar("worker", default=None)


def get_worker_info() -> WorkerInfo | None:
    """While a worker fetches: its `id`, `num_workers`, `seed` and `dataset`. Otherwise None."""
    return _current.get()


def _exchange_streams(streams: tuple[Any, ...]) -> tuple[Any, ...]:
    previous = random.getstate(), np.random.get_state(), (default_generator._seed, default_generator._draws)
    random.setstate(streams[0])
    np.random.set_state(streams[1])
    default_generator._restart(*streams[2])
    return previous


class Worker:
    def __init__(self, info: WorkerInfo) -> None:
        self.info = info
        numpy_stream = np.random.RandomState(divmod(info.seed, 2**32))
        self._streams: tuple[Any, ...] = random.Random(info.seed).getstate(), numpy_stream.get_state(), (info.seed, 0)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        outside, token = _exchange_streams(self._streams), _current.set(self.info)
        try:
            yield
        finally:
            _current.reset(token)
            self._streams = _exchange_streams(outside)
