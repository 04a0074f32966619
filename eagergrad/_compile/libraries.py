"""Which code of installed libraries a step runs.

A library such as transformers refers, somewhere, to every kind of state that cannot be watched. So only those of its
functions are searched that the step has been seen to run. That is enough: while all that they read stays as it was,
the same ones run again. A trace that is about to enter another is stopped, before that function can do anything.

The same then goes for the user's own functions, since the library's `getattr` could reach any of them.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from eagergrad._compile import code

# JAX and the kernels call these for their own ends.
_DEPENDENCIES = ("opt_einsum", "scipy")


class UnseenCode(BaseException):
    """Stops a trace. It is no `Exception`, so that the library does not catch it."""


@functools.lru_cache(maxsize=1024)
def _is_searched(module_name: str | None) -> bool:
    return not code.is_settled(module_name) and code.package_of(module_name) not in _DEPENDENCIES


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
    def __init__(self, *, includes_users_code: bool) -> None:
        self._includes_users_code = includes_users_code
        # With their globals, and by id, since equal code objects may belong to different modules.
        self.functions: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self.names: set[str] = set()  # that the step's code mentions; a watch adds to them
        self._cached: dict[int, CodeType] = {}

    def applies_to(self, namespace: dict[str, Any]) -> bool:
        """Whether the functions with these globals are searched only if they run."""
        return (_is_searched if self._includes_users_code else is_library)(namespace.get("__name__"))

    def note_cached(self, function: Any) -> None:
        """Its cache is watched, so what it runs to fill that need not be."""
        if isinstance(function, FunctionType):
            self._cached[id(function.__code__)] = function.__code__

    def learning(self) -> contextlib.AbstractContextManager[None]:
        """Note what the block runs."""
        return _profiled(self._add)

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """Raise `UnseenCode` at the first new function, which is noted for the next attempt."""
        count = len(self.functions)

        def stop_if_new(frame: FrameType, event: str, argument: Any) -> None:
            if event == "call" and self._add(frame, event, argument):
                raise UnseenCode

        try:
            with _profiled(stop_if_new):
                yield
        finally:
            if len(self.functions) != count:  # even if something has swallowed the exception
                raise UnseenCode

    def _add(self, frame: FrameType, event: str, argument: Any) -> bool:
        if event != "call" or not self.applies_to(frame.f_globals) or id(frame.f_code) in self.functions:
            return False
        if self._runs_only_once(frame):
            return False
        self.functions[id(frame.f_code)] = frame.f_code, frame.f_globals
        return True

    def _runs_only_once(self, frame: FrameType | None) -> bool:
        """Whether it is part of an import, or of filling a cache, that the step has begun."""
        while frame is not None and frame.f_globals.get("__package__") != __package__:
            if id(frame.f_code) in self._cached or frame.f_code.co_filename == "<frozen importlib._bootstrap>":
                return True
            frame = frame.f_back
        return False


@contextlib.contextmanager
def _profiled(function: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    outer: Any = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(outer if callable(outer) else None)
        if outer is not None and not callable(outer):  # cProfile's
            outer.enable()
