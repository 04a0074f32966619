"""The user's line behind a call."""

from __future__ import annotations

import contextlib
import functools
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CALLER_OF_FN = os.path.join(os.path.dirname(__file__), "_tape.py"), "Run.__init__"
_CALLERS_OF_PORT = [os.path.join(os.path.dirname(__file__), name) for name in ("_port.py", "_jaxpr.py")]
# A port's slip is in the code that calls these.
_JAX_LIBRARIES = ("jax", "jaxlib", "flax", "equinox", "haiku", "optax", "einops", "jaxtyping", "chex", "numpy")


class Site(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        """An installed library's file is named from its package on."""
        file = self.file.rpartition(f"-packages{os.sep}")[2]
        return f"{file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


def locate(modules: Mapping[int, str]) -> tuple[Site | None, str | None]:
    """The innermost line outside eagergrad, and the innermost running Module of those named by id in `modules`."""
    site = module = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (frame.f_code.co_filename, frame.f_code.co_qualname) != _CALLER_OF_FN:
        code = frame.f_code
        if site is None and not code.co_filename.startswith(_PACKAGE):
            site = Site(code.co_filename, frame.f_lineno, code.co_qualname.rpartition("<locals>.")[2])
        if modules and module is None and code.co_name == "forward":
            module = modules.get(id(frame.f_locals.get("self")))
        if site is not None and (module is not None or not modules):
            break
        frame = frame.f_back
    return site, module or None


@functools.cache
def _is_library(file: str) -> bool:
    folders = (os.path.dirname(getattr(sys.modules.get(name), "__file__", None) or "") for name in _JAX_LIBRARIES)
    if file.startswith(("<frozen", *(folder + os.sep for folder in folders if folder))):
        return True
    return file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file


def port_sites(frames: Iterable[Any]) -> list[Site]:
    """The user's lines among the frames of a JAX traceback, from the innermost out to the checker's call."""
    sites: list[Site] = []
    for frame in frames:
        if frame.file_name.startswith(_PACKAGE):
            if frame.file_name in _CALLERS_OF_PORT:
                break
        elif not _is_library(frame.file_name):
            sites.append(Site(frame.file_name, frame.line_num, frame.function_name.rpartition("<locals>.")[2]))
    return sites


@contextlib.contextmanager
def watching_port_lines() -> Iterator[list[Site]]:
    """Collect the user's lines that call something or return in this block, unless a profiler is at work."""
    sites: list[Site] = []

    def note(frame: FrameType, event: str, argument: Any) -> None:
        running = frame.f_back if event == "call" else frame
        if running is not None and event in ("call", "return"):
            file, function = running.f_code.co_filename, running.f_code.co_qualname
            if not file.startswith((_PACKAGE, "<string>")) and not _is_library(file):
                sites.append(Site(file, running.f_lineno, function.rpartition("<locals>.")[2]))

    is_free = sys.getprofile() is None
    if is_free:
        sys.setprofile(note)
    try:
        yield sites
    finally:
        if is_free:
            sys.setprofile(None)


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
