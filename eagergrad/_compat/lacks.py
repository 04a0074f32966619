"""A record of the missing names that the program has run into, since a library may hide the error behind its own."""

from __future__ import annotations

import opcode
import sys
from types import FrameType
from typing import TypeVar

_Error = TypeVar("_Error", bound=BaseException)
_PLAIN_READS = {opcode.opmap.get(name) for name in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")}
_MOST_SHOWN = 5

_met: dict[str, None] = {}  # the latest is last


def as_in_pytorch(name: str) -> str:
    return "torch" + name.removeprefix("eagergrad")


def _marked(error: _Error, name: str) -> _Error:
    vars(error)["_lacking"] = name
    return error


def note(error: _Error, name: str) -> _Error:
    _met.pop(name, None)
    _met[name] = None
    return _marked(error, name)


def note_unless_probed(error: _Error, name: str) -> _Error:
    """For the error of a `__getattr__`. `hasattr` and `getattr` expect to miss, so only a plain `a.b` counts."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") in ("eagergrad", __package__):
        frame = frame.f_back
    is_plain = frame is not None and frame.f_code.co_code[frame.f_lasti] in _PLAIN_READS
    return note(error, name) if is_plain else _marked(error, name)


def _behind(error: BaseException | None) -> list[str]:
    """The names whose lack led to this error, even by way of `raise ... from None`."""
    names, waiting, seen = [], [error], set()
    while waiting:
        if (each := waiting.pop()) is not None and id(each) not in seen:
            seen.add(id(each))
            names.append(vars(each).get("_lacking"))
            waiting += [
                each.__context__,
                each.__cause__,
                *(each.exceptions if isinstance(each, ExceptionGroup) else ()),
            ]
    return list(dict.fromkeys(filter(None, names)))


def explain(error: BaseException) -> str | None:
    """What to add to the report of the error that ended a program, unless that says it all."""
    if "_lacking" in vars(error) or "eagergrad lacks" in str(error):
        return None
    if causes := _behind(error):
        return f"the error above began with {', '.join(causes)}, which eagergrad lacks"
    if latest := list(_met)[-_MOST_SHOWN:]:
        return f"before it failed, the program or a library went without what eagergrad lacks: {', '.join(latest)}"
    return None
