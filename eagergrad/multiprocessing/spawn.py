"""Run a function in several processes, and end them all when one fails, as in `torch.multiprocessing.spawn`."""

from __future__ import annotations

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

__all__ = [
    "ProcessContext",
    "ProcessException",
    "ProcessExitedException",
    "ProcessRaisedException",
    "SpawnContext",
    "spawn",
    "start_processes",
]

_SECONDS_TO_TERMINATE = 30


class ProcessException(Exception):
    """One of the processes failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg)
        self.msg, self.error_index, self.error_pid, self.pid = msg, error_index, error_pid, error_pid

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.error_index, self.error_pid)


class ProcessRaisedException(ProcessException):
    """Its function raised. The message has the traceback."""


class ProcessExitedException(ProcessException):
    """It exited with a code other than 0, or was ended by a signal."""

    def __init__(
        self, msg: str, error_index: int, error_pid: int, exit_code: int, signal_name: str | None = None
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code, self.signal_name = exit_code, signal_name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.error_index, self.error_pid, self.exit_code, self.signal_name)


class ProcessContext:
    """The processes of one `spawn`. Each has a pipe for the traceback of its failure."""

    def __init__(self, processes: Sequence[Any], error_pipes: Sequence[Any]) -> None:
        self.processes = list(processes)
        self.sentinels = {process.sentinel: index for index, process in enumerate(processes)}
        self._pipes = {pipe: index for index, pipe in enumerate(error_pipes)}
        self._tracebacks: dict[int, str] = {}

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for a process to end, and say whether all have.

        If one has failed, the others get `grace_period` seconds to end by themselves, and then the failure is raised.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        ended: list[int] = []
        while self.sentinels and not ended:
            ready: list[Any] = multiprocessing.connection.wait([*self._pipes, *self.sentinels], _time_left(deadline))
            if not ready:
                break
            # A long traceback fills its pipe, and the process cannot end until that is read.
            for pipe in [each for each in ready if each in self._pipes]:
                with pipe, contextlib.suppress(EOFError):
                    index = self._pipes.pop(pipe)
                    self._tracebacks[index] = pipe.recv()
            ended = [self.sentinels.pop(each) for each in ready if each in self.sentinels]
        for index in ended:
            self.processes[index].join()
            if self.processes[index].exitcode:
                self._end_all(grace_period)
                raise self._failure(index)
        return not self.sentinels

    def _end_all(self, grace_period: float | None) -> None:
        self._wait(grace_period or 0)
        for process in self.processes:
            process.terminate()
        self._wait(_SECONDS_TO_TERMINATE if grace_period is None else grace_period)
        for process in self.processes:
            process.kill()
            process.join()

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(_time_left(deadline))

    def _failure(self, index: int) -> ProcessException:
        pid, code = self.processes[index].pid, self.processes[index].exitcode
        if index in self._tracebacks:
            message = f"\n\n-- Process {index} terminated with the following error:\n{self._tracebacks[index]}"
            return ProcessRaisedException(message, index, pid)
        if code > 0:
            return ProcessExitedException(f"process {index} terminated with exit code {code}", index, pid, code)
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"<Unknown signal {-code}>"
        return ProcessExitedException(f"process {index} terminated with signal {name}", index, pid, code, name)


class SpawnContext(ProcessContext):
    """The old name of `ProcessContext`."""


def _time_left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0)


def _interrupt_when_orphaned() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os.kill(os.getpid(), signal.SIGINT)


def _run(fn: Callable[..., Any], index: int, args: Sequence[Any], error_pipe: Any) -> None:
    threading.Thread(target=_interrupt_when_orphaned, daemon=True).start()
    try:
        fn(index, *args)
    except KeyboardInterrupt:
        pass  # the parent has had it too, or is gone
    except Exception:
        error_pipe.send(traceback.format_exc())
        sys.exit(1)


def start_processes(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in each of `nprocs` new processes. Without `join`, return at once with their context."""
    python: Any = multiprocessing.get_context(start_method)
    processes, pipes = [], []
    for index in range(nprocs):
        reader, writer = python.Pipe(duplex=False)
        with writer:
            processes.append(python.Process(target=_run, args=(fn, index, args, writer), daemon=daemon))
            processes[-1].start()
        pipes.append(reader)
    context = ProcessContext(processes, pipes)
    while join and not context.join():
        pass
    return None if join else context


def spawn(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """`start_processes`, always with the "spawn" method."""
    if start_method != "spawn":
        message = f"This method only supports start_method=spawn (got: {start_method}). Use start_processes for others."
        warnings.warn(message, FutureWarning, stacklevel=2)
    return start_processes(fn, args, nprocs, join, daemon)
