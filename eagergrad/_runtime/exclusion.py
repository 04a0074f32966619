"""The runtime's one lock, which also holds back signal handlers.

A donated array is deleted before its storage has the new one. Another thread, a Ctrl-C or a handler that saves the
model must not see that gap. Python runs handlers between any two bytecodes of the main thread, even inside JAX, and no
signal mask stops it. So for the length of the work they are swapped for one that takes a note.
"""

from __future__ import annotations

# The functions of `signal` convert to enums, which takes forty times as long.
import _signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

lock = threading.RLock()

_SIGNALS = sorted(_signal.valid_signals())


class _Handlers:
    def __init__(self) -> None:
        self.are_held = False
        self.seen: list[Any] = []  # every signal's handler, when they were last looked at
        self.of_user: dict[int, Callable[..., Any]] = {}
        self.arrived: dict[int, FrameType | None] = {}


_handlers = _Handlers()


def _note(number: int, frame: FrameType | None) -> None:
    if _handlers.are_held:
        _handlers.arrived[number] = frame
    else:  # another signal's exception cut the swap short, and left this one in place
        _signal.signal(number, _handlers.of_user[number])
        _handlers.of_user[number](number, frame)


def _hold() -> None:
    current = list(map(_signal.getsignal, _SIGNALS))
    if current != _handlers.seen:
        known = _handlers.of_user
        pairs = zip(_SIGNALS, current, strict=True)
        _handlers.of_user = {
            number: known[number] if each is _note else each for number, each in pairs if callable(each)
        }
        _handlers.seen = current
    for number in _handlers.of_user:
        _signal.signal(number, _note)
    _handlers.are_held = True


def _release() -> None:
    try:
        if _handlers.are_held:
            for number, handler in _handlers.of_user.items():
                _signal.signal(number, handler)
    finally:
        _handlers.are_held = False
        if _handlers.arrived:
            _deliver()


def _deliver() -> None:
    try:
        number = next(iter(_handlers.arrived))
        _handlers.of_user[number](number, _handlers.arrived.pop(number))
    finally:
        if _handlers.arrived:
            _deliver()


def exclusively(work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` under the lock. Signals that arrive meanwhile are handled afterwards."""
    if _handlers.are_held or threading.get_ident() != threading.main_thread().ident:
        with lock:
            return work(*arguments)
    try:
        _hold()
        with lock:
            return work(*arguments)
    finally:
        _release()
