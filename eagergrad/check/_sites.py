"""The user's line behind a call."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CALLER_OF_FN = os.path.join(os.path.dirname(__file__), "_tape.py")


class Site(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


def locate(modules: Mapping[int, str]) -> tuple[Site | None, str | None]:
    """The innermost line outside eagergrad, and the innermost running Module of those named by id in `modules`."""
    site = module = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename != _CALLER_OF_FN:
        code = frame.f_code
        if site is None and not code.co_filename.startswith(_PACKAGE):
            site = Site(code.co_filename, frame.f_lineno, code.co_qualname.rpartition("<locals>.")[2])
        if modules and module is None and code.co_name == "forward":
            module = modules.get(id(frame.f_locals.get("self")))
        if site is not None and (module is not None or not modules):
            break
        frame = frame.f_back
    return site, module or None


def definition(function: Any) -> Site | None:
    """Where a function is written, unless eagergrad wrote it."""
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if code is None or code.co_filename.startswith(_PACKAGE):
        return None
    line = code.co_firstlineno
    while linecache.getline(code.co_filename, line).lstrip().startswith("@"):
        line += 1
    return Site(code.co_filename, line, code.co_qualname.rpartition("<locals>.")[2])


def at(site: Site | None) -> str:
    return "" if site is None else f" at {site}"
