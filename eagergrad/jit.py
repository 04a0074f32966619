"""What code written for TorchScript needs in order to run as plain Python. eagergrad lacks TorchScript itself."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

from eagergrad import _lazy

__all__ = [
    "Final",
    "annotate",
    "export",
    "ignore",
    "is_scripting",
    "is_tracing",
    "script",
    "script_if_tracing",
    "unused",
]

_T = TypeVar("_T")


def script(obj: _T) -> _T:
    """The function or Module itself: scripting changes only its speed. `compile` is the way to gain that."""
    return obj


export = unused = script_if_tracing = script


def ignore(drop: Any = False) -> Callable[..., Any]:
    """A decorator, with or without arguments. No code is scripted, so it has nothing to leave out."""
    return drop if callable(drop) else script


def annotate(the_type: Any, the_value: _T) -> _T:
    """The value."""
    return the_value


def is_scripting() -> bool:
    """Always false."""
    return False


def is_tracing() -> bool:
    """Always false."""
    return False


__getattr__ = _lazy.attribute_loader(__name__)
