"""Checks of the indices and iterables that containers are given."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

from eagergrad import Tensor
from eagergrad.nn.modules.module import Module


def _position(index: int, length: int) -> int:
    index = operator.index(index)
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range")
    return index % length


def _require_iterable(container: Module, method: str, values: object) -> None:
    if not isinstance(values, Iterable) or isinstance(values, Tensor):
        name = f"{type(container).__name__}.{method}"
        wanted = "an iterable of key/value pairs" if method == "update" else "an iterable"
        raise TypeError(f"{name} should be called with {wanted}, but got {type(values).__name__}")


def _pairs(container: Module, entries: Any) -> Iterator[tuple[str, Any]]:
    _require_iterable(container, "update", entries)
    for number, pair in enumerate(entries.items() if hasattr(entries, "items") else entries):
        element = f"{type(container).__name__} update sequence element #{number}"
        if not isinstance(pair, Iterable):
            raise TypeError(f"{element} should be Iterable; is {type(pair).__name__}")
        pair = tuple(pair)
        if len(pair) != 2:
            raise ValueError(f"{element} has length {len(pair)}; 2 is required")
        yield pair
