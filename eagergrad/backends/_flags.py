"""Modules whose attributes are switches."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from eagergrad._backend import settings


def fp32_precision(switch: str) -> Any:
    """The attribute for one of PyTorch's `fp32_precision` switches."""
    return property(
        lambda _: settings.fp32_precision(switch),
        lambda _, precision: settings.set_fp32_precision(switch, precision),
        doc='How float32 is multiplied: "ieee", "tf32", or "none" to follow the more general switch.',
    )


def add_properties(namespace: str, **properties: Any) -> None:
    """Give a module attributes that are computed."""
    module = sys.modules[namespace]
    module.__class__ = type(type(module).__name__, (type(module),), properties)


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
