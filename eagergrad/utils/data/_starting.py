"""Starting a worker process, by any of `multiprocessing`'s methods."""

from __future__ import annotations

import contextlib
import multiprocessing
import operator
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from typing import Any

import eagergrad
from eagergrad._redirect import redirect_torch
from eagergrad.utils.data._workers import keep_to_cpu, serve

_FORK_WARNINGS = ("ignore", re.compile(r"os\.fork\(\) was called|This process .* is multi-threaded"), Warning, None, 0)


def start_worker(context: Any, worker_id: int, arguments: tuple[Any, ...], started: list[BaseProcess]) -> None:
    """The process joins `started` before a Ctrl-C can lose track of it."""
    name = _PreparingName(f"DataLoaderWorker-{worker_id}")
    context = context or _default_context()
    process = context.Process(target=serve, args=arguments, name=name, daemon=True)
    # Spawning waits for the new process to read the dataset, so it has to stay interruptible.
    is_fork = context.get_start_method() == "fork"
    with _without_fork_warnings(), _postponing_ctrl_c() if is_fork else contextlib.nullcontext():
        process.start()
        started.append(process)


def _default_context() -> Any:
    usual = "fork" if sys.platform == "linux" else "spawn"
    return multiprocessing.get_context(multiprocessing.get_start_method(allow_none=True) or usual)


@contextlib.contextmanager
def _without_fork_warnings() -> Iterator[None]:
    """The runtime keeps a forked child off XLA's threads, which is what JAX and Python warn of.

    `catch_warnings` would make Python forget which warnings it has shown, and show them again in every epoch.
    """
    filters: Any = warnings.filters
    filters.insert(0, _FORK_WARNINGS)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # another thread has reset them
            filters.remove(_FORK_WARNINGS)


@contextlib.contextmanager
def _postponing_ctrl_c() -> Iterator[None]:
    """Python discards an exception in a fork hook, so the Ctrl-C would be lost and the hook's lock stay held."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            signal.raise_signal(signal.SIGINT)


class _CallWhenUnpickled:
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _PreparingName(str):
    """A process name that, on being unpickled, prepares the new interpreter.

    A spawned process imports the main script before its target, and the script may import `torch` or look for a GPU.
    The name is the one thing of ours that `multiprocessing` unpickles earlier, even before it sets `sys.path`.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        find_eagergrad = _CallWhenUnpickled(exec, "import sys; sys.path[:] = path", {"path": sys.path})
        prepare = _CallWhenUnpickled(_prepare, sys.modules.get("torch") is eagergrad, eagergrad.is_strict())
        return operator.getitem, ([find_eagergrad, prepare, str(self)], -1)


def _prepare(is_redirected: bool, is_strict: bool) -> None:
    keep_to_cpu()
    eagergrad.set_strict(is_strict)
    if is_redirected:
        redirect_torch()
