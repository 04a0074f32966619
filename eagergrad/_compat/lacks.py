"""A record of the missing names that the program has run into, since a library may hide the error behind its own."""

from __future__ import annotations

import opcode
import sys
import traceback
from types import FrameType
from typing import TypeVar

_Error = TypeVar("_Error", bound=BaseException)
_PLAIN_READS = {opcode.opmap.get(name) for name in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")}
_MOST_SHOWN = 5
_PHRASE = "eagergrad lacks"  # in every error about something that is missing

_met: dict[str, None] = {}  # the latest is last


def as_in_pytorch(name: str) -> str:
    return "torch" + name.removeprefix("eagergrad")


def note(error: _Error, name: str) -> _Error:
    _met.pop(name, None)
    _met[name] = None
    return error


def note_unless_probed(error: _Error, name: str) -> _Error:
    """For the error of a `__getattr__`. `hasattr` and `getattr` expect to miss, so only a plain `a.b` counts."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") in ("eagergrad", __package__):
        frame = frame.f_back
    is_plain = frame is not None and frame.f_code.co_code[frame.f_lasti] in _PLAIN_READS
    return note(error, name) if is_plain else error


def _chain(error: BaseException) -> list[BaseException]:
    """The error and those that led to it, even by way of `raise ... from None`."""
    chain = [error]
    for each in chain:
        earlier = each.__cause__, each.__context__, *(each.exceptions if isinstance(each, ExceptionGroup) else ())
        chain += [other for other in earlier if other is not None and not any(other is known for known in chain)]
    return chain


def explain(error: BaseException) -> str | None:
    """What to add to the report of the error that ended a program, unless that says it all."""
    ours = [each for each in _chain(error) if _PHRASE in "".join(traceback.format_exception_only(each))]
    if ours:
        return None if ours[0] is error else f"the error above followed this one: {ours[0]}"
    if latest := list(_met)[-_MOST_SHOWN:]:
        return f"before it failed, the program or a library went without what eagergrad lacks: {', '.join(latest)}"
    return None
