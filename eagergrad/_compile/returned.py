"""How to make again, from a program's tensors, the value that the step returned."""

from __future__ import annotations

import collections
import copy
import dataclasses
import enum
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._compile import hazards
from eagergrad._compile.errors import Uncompilable
from eagergrad._compile.inputs import Inputs
from eagergrad._compile.libraries import is_library
from eagergrad._compile.results import Catalogue
from eagergrad._compile.watch import Watch
from eagergrad._core.tensor import TensorBase

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, np.generic, dtypes.dtype, devices.device, enum.Enum)
_TABLES = (collections.OrderedDict, dict)


class Parts(NamedTuple):
    """What one call gives the builders to build from."""

    tensors: Sequence[Any]  # by their catalogue numbers
    watches: Sequence[Watch]
    made: dict[int, Any]  # so that an object that occurs twice is made once


Builder = Callable[[Parts], Any]


class Builders:
    """Turns a traced return value into a builder: a function that makes its like for each call, and holds no tracer."""

    def __init__(self, catalogue: Catalogue, inputs: Inputs) -> None:
        self._catalogue = catalogue
        self._watched = {
            id(value): (which, position)
            for which, watch in enumerate(inputs.watches)
            for position, value in enumerate(watch.objects)
        }
        self._known: dict[int, tuple[Any, Builder | None]] = {}

    def of(self, value: Any) -> Builder:
        if isinstance(value, TensorBase):
            number = self._catalogue.number(value)
            return lambda parts: parts.tensors[number]
        if isinstance(value, (*_CONSTANTS, type)):
            return lambda parts: value
        if id(value) in self._watched and not isinstance(value, tuple | list | dict):
            which, position = self._watched[id(value)]
            return lambda parts: parts.watches[which].objects[position]
        if id(value) not in self._known:
            self._known[id(value)] = value, None
            self._known[id(value)] = value, _once(self._of_container(value), id(value))
        builder = self._known[id(value)][1]
        if builder is None:
            raise Uncompilable(f"it returns a {type(value).__name__} that contains itself")
        return builder

    def _of_container(self, value: Any) -> Builder:
        kind: Any = type(value)
        if isinstance(value, tuple | list):
            items, gather = list(map(self.of, value)), getattr(kind, "_make", kind)
            return lambda parts: gather([item(parts) for item in items])
        has_plain_keys = not isinstance(value, dict) or all(isinstance(key, _CONSTANTS) for key in value)
        if has_plain_keys and isinstance(value, dict) and not getattr(value, "__dict__", None):
            return self._of_mapping(value)
        if has_plain_keys and _is_record(value):
            return self._of_record(value)
        raise Uncompilable(f"it returns a {kind.__name__}; return tensors, numbers, and plain containers of them")

    def _of_mapping(self, value: dict[Any, Any]) -> Builder:
        entries, blank = {key: self.of(item) for key, item in value.items()}, copy.copy(value)
        blank.clear()

        def mapping(parts: Parts) -> Any:
            made = copy.copy(blank)
            made.update({key: entry(parts) for key, entry in entries.items()})
            return made

        return mapping

    def _of_record(self, value: Any) -> Builder:
        """Rebuild it without calling its class's code. It may be a dict too, as a model's output in transformers is."""
        kind, fields = type(value), self._of_mapping(vars(value))
        base: Any = next((each for each in (*_TABLES, types.SimpleNamespace) if isinstance(value, each)), object)
        entries = [(key, self.of(item)) for key, item in base.items(value)] if base in _TABLES else []

        def record(parts: Parts) -> Any:
            made = base.__new__(kind)
            vars(made).update(fields(parts))
            for key, entry in entries:
                base.__setitem__(made, key, entry(parts))
            return made

        return record


def _is_record(value: Any) -> bool:
    """Whether it is data, all of which is in its `__dict__` and its items."""
    kind = type(value)
    if kind is types.SimpleNamespace:
        return True
    is_data = dataclasses.is_dataclass(kind) or any(is_library(base.__module__) for base in kind.__mro__)
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    is_native = any(base not in _TABLES for base in hazards.native_bases(kind))
    return is_data and hasattr(value, "__dict__") and not (has_slots or is_native or hasattr(kind, "__del__"))


def _once(builder: Builder, number: int) -> Builder:
    def build(parts: Parts) -> Any:
        if number not in parts.made:
            parts.made[number] = builder(parts)
        return parts.made[number]

    return build
