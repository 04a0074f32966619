"""Find everything in Python that a step can depend on.

The result is a key, which is equal for two states in which the step would trace the same program;
the tensors, generators and hyperparameters that become that program's inputs; and the places that
must stay unchanged for all of this to remain true.
"""

from __future__ import annotations

import array
import collections
import enum
import functools
import gc
import logging
import operator
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from eagergrad._compile.libraries import Coverage
from eagergrad._compile.places import RANDOM_SOURCES, digest
from eagergrad._compile.walk import BY_VALUE, PLAIN_CONTAINERS
from eagergrad._compile.walk_code import CodeWalk
from eagergrad._compile.walk_objects import ObjectWalk, is_liftable
from eagergrad._core.random import Generator
from eagergrad._core.tensor import TensorBase
from eagergrad.distributed._tracing import Pinned

_LOGGING = (logging.Logger, logging.Handler)
_BY_IDENTITY = (*_LOGGING, np.dtype, np.ufunc, jax.Array, jax.sharding.Sharding, jax.sharding.Mesh)
_TABLES: tuple[dict[Any, Any], ...] = ({}, collections.OrderedDict())
# Objects written in C that only show or hold others, which the garbage collector can name.
_PROXIES = frozenset(
    {types.MappingProxyType, operator.attrgetter, operator.itemgetter, operator.methodcaller}
    | {type(view) for table in _TABLES for view in (table.keys(), table.values(), table.items())}
)
# Wrappers, and the attributes that hold what they wrap.
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    memoryview: ("obj",),
    types.MethodWrapperType: ("__self__",),
}


class Transparent:
    """The base of a compiled function's dispatcher. A walk skips its programs and counters, and visits `function`."""

    function: Any


class Watch(CodeWalk, ObjectWalk):
    """One finished walk from `roots`. It follows only the attributes in `coverage.names`, and adds to those."""

    def __init__(self, roots: Iterable[Any], coverage: Coverage, lifts_hyperparameters: bool) -> None:
        super().__init__(coverage, lifts_hyperparameters)
        self.roots, names = list(roots), coverage.names
        self.name_count = -1
        while self.name_count != len(names):  # code found late may mention attributes of objects found early
            self.name_count = len(names)
            self._walk()
            if self.hazard is not None:
                self.name_count = len(names)
        self.places.take_snapshot()

    def is_current(self) -> bool:
        if self.name_count != len(self._names) or not self.places.are_unchanged():
            return False
        return all(is_liftable(group[key]) for group, key in self.hyperparameters)

    def is_equivalent(self) -> bool:
        """Whether the state is as it was, even if equal values have replaced some of its parts."""
        if self.is_current():
            return True
        again = Watch(self.roots, self._coverage, self._lifts_hyperparameters)
        return again.key == self.key and list(map(id, again.tensors)) == list(map(id, self.tensors))

    def _walk(self) -> None:
        self._start()
        seen: dict[int, tuple[int, Any]] = {}
        pending = list(self.roots)
        while pending and self.hazard is None:  # one hazard settles it, and the rest may be a whole library
            value = pending.pop()
            kind = type(value)
            if kind in BY_VALUE:
                self._key_parts.append((kind, value))
                if kind is str:
                    self._strings.add(value)
            elif isinstance(value, float | complex | np.generic):
                self._key_parts.append((kind, repr(value)))  # tells -0.0 from 0.0, and NaN equals itself
            elif id(value) in seen and kind is not tuple:
                self._key_parts.append(seen[id(value)][0])
            else:
                seen[id(value)] = len(seen), value
                self.objects.append(value)
                children = list(self._children(value))
                self._key_parts.append((kind, len(children)))
                pending += children
        if self._uses_reflection:
            self._names |= self._strings & self._module_members
        self.key = frozenset([(self.hazard, *self._key_parts)])  # a frozenset remembers its hash

    def _children(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if id(value) in self._group_ids:
            yield from self._parameter_group(value)
        elif kind in PLAIN_CONTAINERS:
            yield from self._items(value)
        elif isinstance(value, TensorBase):
            yield from self._tensor(value)
        elif kind is types.FunctionType:
            yield from self._function(value)
        elif kind is Coverage:
            for function in value.functions.values():
                yield from self._code(*function)
        elif kind in _WRAPPERS:
            yield from (getattr(value, name) for name in _WRAPPERS[kind])
        elif kind in _PROXIES:
            yield from gc.get_referents(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, types.ModuleType):
            yield from self._module(value)
        elif isinstance(value, Transparent):
            yield value.function
        elif isinstance(value, Pinned):
            self._key_by_identity(value)
            yield from self._attributes(value, *value._watched)
        elif isinstance(value, weakref.ref):
            yield value()
        elif isinstance(value, Generator):
            self.generators.append(value)
        elif isinstance(value, np.ndarray | bytearray | array.array):
            self.places.buffers.append(value)
            self._key_parts.append((np.shape(value), np.asarray(value).dtype, digest(value)))
            if isinstance(value, np.ndarray) and value.dtype == object:
                yield from value.flat
        elif isinstance(value, RANDOM_SOURCES):
            self.places.random_sources.append(value)
        elif isinstance(value, enum.Enum):
            self._key_by_identity(value)
            yield from (kind, value._value_)
        elif isinstance(value, _BY_IDENTITY):
            self._key_by_identity(value)
        else:
            yield from self._object(value)
