"""The part of a walk that visits code: functions, classes and modules."""

from __future__ import annotations

import builtins
import contextlib
import importlib.util
import os
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from eagergrad._compile import code, hazards
from eagergrad._compile.walk import Walk, with_constructor

_DECORATED_BY_CONTEXT = contextlib.ContextDecorator()(len).__code__
_SETTINGS = (bool, int, float, str, list)


class CodeWalk(Walk):
    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        self._key_by_identity(function.__code__)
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
                yield from (value,) if name == "__class__" else with_constructor(value)  # only `super()` uses that
        if code.is_trusted(namespace.get("__name__")):
            self._note_hazard(hazards.of_function(function))
            if function is os.getenv:
                yield os.environ
            return
        self.places.attributes.append((function, "__code__"))  # a notebook's autoreload replaces it
        yield from self._attributes(function, "__defaults__", "__kwdefaults__")
        yield from self._entries(function, vars(function), self._mentioned(vars(function)))
        if not is_covered:  # else the walk reaches this code through the coverage
            yield from self._code(function.__code__, namespace)

    def _code(self, function: types.CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        found = code.references(function)
        self._names |= found.names
        self._strings |= found.strings
        yield from self._entries(None, namespace, [name for name in found.globals if name in namespace])
        yield from self._builtins(name for name in found.globals if name not in namespace)
        self._note_hazard(hazards.of_code(found))
        for name in found.imports:
            yield self._imported(name, namespace.get("__package__"))

    def _builtins(self, names: Iterable[str]) -> Iterator[Any]:
        for name in names:
            value = getattr(builtins, name, None)
            if isinstance(value, type | types.BuiltinFunctionType) or name in ("input", "open"):
                self._note_hazard(hazards.of_module(builtins, {name}))
            else:  # the user's program has added or replaced this builtin
                yield from self._attributes(builtins, name)

    def _imported(self, name: str, package: str | None) -> types.ModuleType | None:
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, package)
        if name not in sys.modules:
            self.places.missing_modules.append(name)
        return sys.modules.get(name)

    def _class(self, cls: type) -> Iterator[Any]:
        self._key_by_identity(cls)
        self._note_hazard(hazards.of_class(cls, self._names))
        if not code.is_trusted(cls.__module__):
            members = vars(cls)
            special = [
                name for name in members if name.startswith("__") and callable(members[name]) and name != "__init__"
            ]
            wanted = {*self._mentioned(members), *special, *code.CALLBACKS}
            yield from self._entries(cls, members, [name for name in members if name in wanted])
            yield from cls.__bases__

    def _module(self, module: types.ModuleType) -> Iterator[Any]:
        self._key_by_identity(module)
        self._note_hazard(hazards.of_module(module, self._names))
        members = vars(module)
        if not code.is_trusted(module.__name__):
            # Under `getattr`, watch every value but code. Follow code only by a known name, or the walk would not end.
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


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, types.ModuleType)


def _is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018 (reading is the test)
    except ValueError:
        return False
    return True
