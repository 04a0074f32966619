"""Find everything in Python that a step can depend on.

The result is a key, which is equal for two states in which the step would trace the same program;
the tensors, generators and hyperparameters that become that program's inputs; and the places that
must stay unchanged for all of this to remain true.
"""

from __future__ import annotations

import argparse
import array
import builtins
import collections
import contextlib
import contextvars
import enum
import functools
import gc
import importlib.util
import logging
import operator
import os
import sys
import types
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._compile import caches, code, hazards
from eagergrad._compile.libraries import Coverage
from eagergrad._compile.places import RANDOM_SOURCES, Places, digest, views_of
from eagergrad._core.random import Generator
from eagergrad._core.tensor import TensorBase
from eagergrad.nn import Module
from eagergrad.optim import Optimizer

_BY_VALUE = frozenset({type(None), type(...), bool, int, str, bytes, range, dtypes.dtype, devices.device})
_PLAIN_CONTAINERS = frozenset({tuple, list, dict, set, frozenset, collections.deque, collections.OrderedDict})
_LOGGING = (logging.Logger, logging.Handler)
_BY_IDENTITY = (*_LOGGING, np.dtype, np.ufunc, jax.Array, jax.sharding.Sharding, jax.sharding.Mesh)
_TABLES: tuple[dict[Any, Any], ...] = ({}, collections.OrderedDict())
# Objects written in C that only show or hold others, which the garbage collector can name.
_WINDOWS = frozenset(
    {types.MappingProxyType, operator.attrgetter, operator.itemgetter, operator.methodcaller}
    | {type(view) for table in _TABLES for view in (table.keys(), table.values(), table.items())}
)
_DECORATED_BY_CONTEXT = contextlib.ContextDecorator()(len).__code__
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
    """A wrapper of ours whose own state is no part of a step's: only `function` is."""

    function: Any


def is_liftable(value: Any) -> bool:
    """Whether a hyperparameter can be an input. Zero cannot: it switches a term, such as momentum, off."""
    if type(value) is tuple:
        return bool(value) and all(isinstance(each, float) and each for each in value)
    return isinstance(value, float) and value != 0


class Watch:
    """The walk adds to the coverage's names. Attributes that are not among them are left out."""

    def __init__(self, roots: Iterable[Any], coverage: Coverage, lifts_hyperparameters: bool) -> None:
        self.roots, self._coverage, self._lifts = list(roots), coverage, lifts_hyperparameters
        self._names = names = coverage.names
        self.name_count = -1
        while self.name_count != len(names):  # code found late may mention attributes of objects found early
            self.name_count = len(names)
            self._walk()
            if self.hazard is not None:
                self.name_count = len(names)
        self.places.seal()

    def is_current(self) -> bool:
        if self.name_count != len(self._names) or not self.places.are_unchanged():
            return False
        return all(is_liftable(group[key]) for group, key in self.hyperparameters)

    def is_equivalent(self) -> bool:
        """Whether the state is as it was, even if equal values have replaced some of its parts."""
        if self.is_current():
            return True
        again = Watch(self.roots, self._coverage, self._lifts)
        return again.key == self.key and list(map(id, again.tensors)) == list(map(id, self.tensors))

    def _walk(self) -> None:
        self.places = Places()
        self.tensors: list[Any] = []
        self.generators: list[Generator] = []
        self.hyperparameters: list[tuple[dict[str, Any], str]] = []
        self.hazard: str | None = None  # why no program can stand for this step
        self.pinned: list[Any] = []  # what the key names by id, which must therefore stay alive
        self.objects: list[Any] = []  # watches with equal keys have like ones in like positions
        self.meets_library = False
        self._tokens: list[Any] = []
        self._groups: set[int] = set()
        self._strings: set[str] = set()
        self._module_members: set[str] = set()
        self._sees_all = not self._names.isdisjoint(code.REFLECTION)
        seen: dict[int, tuple[int, Any]] = {}
        pending = list(self.roots)
        while pending and self.hazard is None:  # past a hazard, there may be a whole library to search for nothing
            value = pending.pop()
            kind = type(value)
            if kind in _BY_VALUE:
                self._tokens.append((kind, value))
                if kind is str:
                    self._strings.add(value)
            elif isinstance(value, float | complex | np.generic):
                self._tokens.append((kind, repr(value)))  # tells -0.0 from 0.0, and NaN equals itself
            elif id(value) in seen and kind is not tuple:
                self._tokens.append(seen[id(value)][0])
            else:
                seen[id(value)] = len(seen), value
                self.objects.append(value)
                children = list(self._children(value))
                self._tokens.append((kind, len(children)))
                pending += children
        if self._sees_all:
            self._names |= self._strings & self._module_members
        self.key = frozenset([(self.hazard, *self._tokens)])  # a frozenset remembers its hash

    def _children(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if id(value) in self._groups:
            yield from self._parameter_group(value)
        elif kind in _PLAIN_CONTAINERS:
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
        elif kind in _WINDOWS:
            yield from gc.get_referents(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, types.ModuleType):
            yield from self._module(value)
        elif isinstance(value, Transparent):
            yield value.function
        elif isinstance(value, weakref.ref):
            yield value()
        elif isinstance(value, Generator):
            self.generators.append(value)
        elif isinstance(value, np.ndarray | bytearray | array.array):
            self.places.buffers.append(value)
            self._tokens.append((np.shape(value), np.asarray(value).dtype, digest(value)))
            if isinstance(value, np.ndarray) and value.dtype == object:
                yield from value.flat
        elif isinstance(value, RANDOM_SOURCES):
            self.places.random_sources.append(value)
        elif isinstance(value, enum.Enum):
            self._pin(value)
            yield from (kind, value._value_)
        elif isinstance(value, _BY_IDENTITY):
            self._pin(value)
        else:
            yield from self._object(value)

    def _pin(self, value: Any) -> None:
        self.pinned.append(value)
        self._tokens.append(id(value))

    def _note(self, hazard: str | None) -> None:
        self.hazard = self.hazard or hazard

    def _items(self, container: Any) -> Iterator[Any]:
        if not isinstance(container, tuple | frozenset):
            self.places.containers.append(container)
        for view in views_of(container):
            yield from view

    def _entries(self, owner: Any, namespace: Mapping[str, Any], names: Iterable[str]) -> Iterator[Any]:
        self.places.namespaces.append((owner, namespace))
        for name in names:
            self.places.entries.append((namespace, name))
            self._tokens.append(name)
            yield from _with_constructor(namespace[name])

    def _attributes(self, holder: object, *names: str) -> Iterator[Any]:
        for name in names:
            self.places.attributes.append((holder, name))
            yield getattr(holder, name, ...)

    def _mentioned(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._names or (self._sees_all and not name.startswith("__"))]

    def _parameter_group(self, group: dict[str, Any]) -> Iterator[Any]:
        lifted = [key for key, value in group.items() if is_liftable(value)]
        self.hyperparameters += [(group, key) for key in lifted]
        self._tokens.append(tuple(lifted))
        yield from self._entries(group, group, [key for key in group if key not in lifted])

    def _tensor(self, tensor: Any) -> Iterator[Any]:
        self.tensors.append(tensor)
        self.places.attributes.append((tensor, "_meta"))
        if tensor._meta is not None:
            yield from self._attributes(tensor._meta, "hooks", "post_accumulate_hooks")
        yield from self._entries(tensor, vars(tensor), self._mentioned(vars(tensor)))
        if not code.is_settled(type(tensor).__module__):
            yield type(tensor)

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        self._pin(function.__code__)
        namespace = function.__globals__
        is_covered = self._coverage.applies_to(namespace)
        if is_covered:
            self.meets_library = True
            if id(function.__code__) not in self._coverage.functions:
                return
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if _is_filled(cell):
                (value,) = self._attributes(cell, "cell_contents")
                if function.__code__ is _DECORATED_BY_CONTEXT and hasattr(value, "gen"):
                    value = value.func, value.args, value.kwds  # each call makes a generator of its own from these
                yield from (value,) if name == "__class__" else _with_constructor(value)  # that one serves `super()`
        if code.is_settled(namespace.get("__name__")):
            self._note(hazards.of_function(function))
            if function is os.getenv:
                yield os.environ
            return
        self.places.attributes.append((function, "__code__"))  # a notebook's autoreload replaces it
        yield from self._attributes(function, "__defaults__", "__kwdefaults__")
        yield from self._entries(function, vars(function), self._mentioned(vars(function)))
        if not is_covered:  # else the coverage leads to it
            yield from self._code(function.__code__, namespace)

    def _code(self, function: types.CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        found = code.references(function)
        self._names |= found.names
        self._strings |= found.strings
        yield from self._entries(None, namespace, [name for name in found.globals if name in namespace])
        yield from self._builtins(name for name in found.globals if name not in namespace)
        self._note(hazards.of_code(found))
        for name in found.imports:
            yield self._imported(name, namespace.get("__package__"))

    def _builtins(self, names: Iterable[str]) -> Iterator[Any]:
        for name in names:
            value = getattr(builtins, name, None)
            if isinstance(value, type | types.BuiltinFunctionType) or name in ("input", "open"):
                self._note(hazards.of_module(builtins, {name}))
            else:  # a program has put it there
                yield from self._attributes(builtins, name)

    def _imported(self, name: str, package: str | None) -> types.ModuleType | None:
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, package)
        if name not in sys.modules:
            self.places.missing_modules.append(name)
        return sys.modules.get(name)

    def _class(self, cls: type) -> Iterator[Any]:
        self._pin(cls)
        self._note(hazards.of_class(cls, self._names))
        if not code.is_settled(cls.__module__):
            members = vars(cls)
            special = [
                name for name in members if name.startswith("__") and callable(members[name]) and name != "__init__"
            ]
            wanted = {*self._mentioned(members), *special, *code.CALLBACKS}
            yield from self._entries(cls, members, [name for name in members if name in wanted])
            yield from cls.__bases__

    def _module(self, module: types.ModuleType) -> Iterator[Any]:
        self._pin(module)
        self._note(hazards.of_module(module, self._names))
        members = vars(module)
        if not code.is_settled(module.__name__):
            # `getattr` may read any setting. It reaches code only by a name found somewhere, or this would never end.
            settings = [name for name in self._mentioned(members) if not _is_code(members[name])]
            self._module_members.update(members)
            yield from self._entries(None, members, [name for name in members if name in self._names] + settings)
            return
        settings = [name for name in members if name in self._names and type(members[name]) in _SETTINGS]
        yield from self._attributes(module, *settings)
        operators = sys.modules.get("eagergrad._library.operators")
        if operators is not None and code.package_of(module.__name__) == "eagergrad":
            yield from operators.named_among(self._names)  # the kernels behind `ops.namespace.name` are users' code
        if module is os and not self._names.isdisjoint(("environ", "getenv")):
            yield os.environ

    def _object(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind is caches.LRU_CACHE and not code.is_settled(value.__module__):
            self.places.caches.append(value)
            if value.cache_info().maxsize != 0:
                self._coverage.note_cache(value)
            yield from caches.contents(value)
        elif kind is contextvars.ContextVar:
            self.places.variables.append(value)
            self._pin(value)
            with contextlib.suppress(LookupError):
                yield value.get()
        elif code.package_of(kind.__module__) in ("jax", "jaxlib"):
            self._pin(value)
        elif hazard := hazards.of_object(value):
            self._note(hazard)
        elif kind is types.BuiltinFunctionType:
            self._tokens.append(value.__qualname__)
            if not isinstance(value.__self__, types.ModuleType):
                yield value.__self__
        else:
            yield from self._instance(value)

    def _without_cargo(self, members: Mapping[str, Any], names: list[str]) -> list[str]:
        """A connection or a tokenizer that a module only carries is no hazard, and is known by its identity."""
        mentioned = set(self._mentioned(names))
        cargo = [name for name in names if name not in mentioned and _is_unwatchable(members[name])]
        for name in cargo:
            self.places.entries.append((members, name))
            self._pin(members[name])
        return [name for name in names if name not in cargo]

    def _instance(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if isinstance(value, Optimizer) and self._lifts:
            self._groups.update(map(id, value.param_groups))
        if isinstance(value, tuple(_PLAIN_CONTAINERS)):
            yield from self._items(value)
        elif hazards.native_bases(kind) and not isinstance(value, _RECORDS):
            self._pin(value)
        yield kind
        # Code that is not walked may read any attribute of its own classes.
        is_foreign = any(code.is_settled(base.__module__) and base not in _NEUTRAL_BASES for base in kind.__mro__)
        slots = [
            name
            for base in kind.__mro__
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
        ]
        yield from self._attributes(value, *(name for name in slots if not kind.__flags__ & hazards.IMMUTABLE_TYPE))
        if hasattr(value, "__dict__") and isinstance(vars(value), dict):
            self.places.attributes += [(value, "__dict__"), (value, "__class__")]
            members = vars(value)
            names = list(members) if is_foreign else self._mentioned(members)
            if isinstance(value, Module):
                names = self._without_cargo(members, names)
            yield from self._entries(value, members, names)


_READABLE_IN_C = (np.ndarray, np.generic, array.array, weakref.ref, *RANDOM_SOURCES)
_SETTINGS = (bool, int, float, str, list)
_RECORDS = (types.SimpleNamespace,)
_NEUTRAL_BASES = frozenset({object, types.SimpleNamespace, *argparse.Namespace.__mro__})


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, types.ModuleType)


def _is_unwatchable(value: Any) -> bool:
    if type(value) in _BY_VALUE or type(value) in _PLAIN_CONTAINERS or isinstance(value, _READABLE_IN_C):
        return False
    return isinstance(value, os.PathLike) or hazards.of_object(value) is not None


def _with_constructor(value: Any) -> tuple[Any, ...]:
    """A step may call a class that it names, whereas the class of an object that it is given has been called."""
    is_users_class = isinstance(value, type) and not code.is_settled(value.__module__)
    return (value, value.__init__) if is_users_class else (value,)


def _is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018 (reading is the test)
    except ValueError:
        return False
    return True
