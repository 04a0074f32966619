"""Modules whose attributes are switches."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any


def guard(namespace: str, **on_enabling: Callable[[], None]) -> None:
    """Make a module refuse a switch that it lacks, and call a function before one of these is turned on."""

    class Switches(types.ModuleType):
        def __setattr__(self, name: str, value: Any) -> None:
            if not name.startswith("_"):
                getattr(self, name)
            if name in on_enabling and value:
                on_enabling[name]()
            super().__setattr__(name, value)

    sys.modules[namespace].__class__ = Switches


@contextlib.contextmanager
def overridden(holder: object, **values: Any) -> Iterator[None]:
    """Set attributes for the length of a block. None leaves one as it is."""
    previous = {name: getattr(holder, name) for name, value in values.items() if value is not None}
    try:
        for name in previous:
            setattr(holder, name, values[name])
        yield
    finally:
        for name, value in previous.items():
            setattr(holder, name, value)
