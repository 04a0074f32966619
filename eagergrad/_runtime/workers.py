"""Threads that compile while the program goes on. XLA releases the GIL, so several can at once."""

from __future__ import annotations

import atexit
import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_MOST_THREADS = min(os.cpu_count() or 1, 8)


class Job(Generic[T]):
    """Work that a thread takes up when it is free, or else whoever first needs the result."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._lock = threading.Lock()
        self._result: T
        self._error: Exception | None = None
        _pool.add(self)

    def result(self) -> T:
        self.finish()
        if self._error is not None:
            raise self._error
        return self._result

    def finish(self) -> None:
        with self._lock:
            if self._work is not None:
                try:
                    self._result = self._work()
                except Exception as error:
                    self._error = error
                self._work = None


class _Pool:
    """Unlike an executor's, these threads leave waiting jobs undone at exit."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[weakref.ref[Job[Any]]] = queue.SimpleQueue()
        self._busy: list[threading.Lock] = []  # one for each thread
        self.jobs: weakref.WeakSet[Job[Any]] = weakref.WeakSet()

    def add(self, job: Job[Any]) -> None:
        self.jobs.add(job)
        self._waiting.put(weakref.ref(job))
        if len(self._busy) < _MOST_THREADS:
            self._busy.append(threading.Lock())
            threading.Thread(target=self._serve, args=(self._busy[-1],), name="eagergrad-compiler", daemon=True).start()

    def _serve(self, busy: threading.Lock) -> None:
        while True:
            reference = self._waiting.get()
            with busy:
                if (job := reference()) is not None:
                    job.finish()
                del job

    def stop(self) -> None:
        """Let the running jobs end, since XLA would crash if Python shut down under it, and start no others."""
        for busy in self._busy:
            busy.acquire()


_pool = _Pool()
atexit.register(lambda: _pool.stop())


def finish_all() -> None:
    for job in list(_pool.jobs):
        job.finish()


def restart() -> None:
    """For a forked child, which has none of the threads."""
    global _pool
    _pool = _Pool()
