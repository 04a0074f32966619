"""Which code of installed libraries a step runs.

A library such as transformers refers, somewhere, to every kind of state that cannot be watched. So the walk searches
only the functions that the step has been seen to run. That is enough: while all that they read stays as it was, the
same ones run again. A trace that is about to enter any other function is stopped first, and that one is searched too.

Once a step uses a library, the user's own functions are treated the same way, since its `getattr` could reach any.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import glob
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from eagergrad._compile import code

# These run during a trace because JAX and the kernels call them, so they do not count as the step's code.
_DEPENDENCIES = ("opt_einsum", "scipy")


class UnseenCode(BaseException):
    """Stops a trace. It is no `Exception`, so that the library does not catch it."""


@functools.lru_cache(maxsize=1024)
def _is_searched(module_name: str | None) -> bool:
    return not code.is_trusted(module_name) and code.package_of(module_name) not in _DEPENDENCIES


@functools.lru_cache(maxsize=1024)
def is_library(module_name: str | None) -> bool:
    """Whether the module was installed, as opposed to being part of the user's program."""
    package = sys.modules.get(code.package_of(module_name))
    file = vars(package).get("__file__") if package is not None else None
    if file is None or not _is_searched(module_name):
        return False
    folder = os.path.dirname(file)
    return _has_distributions(os.path.dirname(folder) if "__path__" in vars(package) else folder)


@functools.cache
def _has_distributions(folder: str) -> bool:
    return bool(glob.glob("*.dist-info", root_dir=folder or None))


class Coverage:
    """The functions that a step has been seen to run, and the names that its code mentions."""

    def __init__(self, *, includes_users_code: bool) -> None:
        self._includes_users_code = includes_users_code
        # With their globals, and by id, since equal code objects may belong to different modules.
        self.functions: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self.names: set[str] = set()  # that the step's code mentions; a watch adds to them
        self._caches: dict[int, set[Any]] = {}  # by the id of their function's code

    def applies_to(self, namespace: dict[str, Any]) -> bool:
        """Whether the functions with these globals are searched only if they run."""
        return (_is_searched if self._includes_users_code else is_library)(namespace.get("__name__"))

    def note_cache(self, cached: Any) -> None:
        """The cache is watched, so what runs to fill it need not be."""
        if isinstance(cached.__wrapped__, FunctionType):
            self._caches.setdefault(id(cached.__wrapped__.__code__), set()).add(cached)

    def learning(self) -> contextlib.AbstractContextManager[None]:
        """Note what the block runs."""
        return _profiled(self._profiler(stops=False))

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """Raise `UnseenCode` at the first new function, which is noted for the next attempt."""
        count = len(self.functions)
        try:
            with _profiled(self._profiler(stops=True)):
                yield
        finally:
            if len(self.functions) != count:  # even if something has swallowed the exception
                raise UnseenCode

    def _profiler(self, *, stops: bool) -> Callable[[FrameType, str, Any], None]:
        misses = {key: _misses(caches) for key, caches in self._caches.items()}
        filling: set[FrameType] = set()

        def profile(frame: FrameType, event: str, argument: Any) -> None:
            if event != "call" or not self.applies_to(frame.f_globals):
                return
            key = id(frame.f_code)
            if key in misses and misses[key] != _misses(self._caches[key]):  # else the call bypassed the cache
                misses[key] = _misses(self._caches[key])
                filling.add(frame)
            if key not in self.functions and not _runs_only_once(frame, filling):
                self.functions[key] = frame.f_code, frame.f_globals
                if stops:
                    raise UnseenCode

        return profile


def _misses(caches: set[Any]) -> int:
    return sum(each.cache_info().misses for each in caches)


def _runs_only_once(frame: FrameType | None, filling: set[FrameType]) -> bool:
    """Whether it is part of an import, or of filling a cache, that the step has begun."""
    while frame is not None and frame.f_globals.get("__package__") != __package__:
        if frame in filling or frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


@contextlib.contextmanager
def _profiled(function: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    outer: Any = sys.getprofile()
    collects = gc.isenabled()
    gc.disable()  # a collection runs callbacks and finalisers, which would pass for code of the step
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(outer if callable(outer) else None)
        if collects:
            gc.enable()
        if outer is not None and not callable(outer):  # cProfile's
            outer.enable()
