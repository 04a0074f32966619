"""An operator's schema, such as `scale(Tensor(a!) x, float by=2.0) -> ()`: reading it, and fitting a call to it."""

from __future__ import annotations

import ast
import dataclasses
import numbers
import re
from typing import Any

import numpy as np

import eagergrad
from eagergrad import Tensor

REQUIRED: Any = object()
_SCHEMA = re.compile(r"\s*(?:(\w+)::)?(\w+)(?:\.(\w+))?\s*\((.*)\)\s*->\s*(.+?)\s*", re.DOTALL)
_ARGUMENT = re.compile(r"([\w.]+)(?:\(([^)]*)\))?((?:\?|\[\d*\])*)(?:\(([^)]*)\))?\s*(\w*)\s*(?:=\s*(.+))?", re.DOTALL)
_INTEGERS = (numbers.Integral, Tensor)
_CLASSES: dict[str, Any] = {
    "Tensor": Tensor,
    "int": _INTEGERS,
    "SymInt": _INTEGERS,
    "float": (numbers.Real, Tensor),
    "complex": (numbers.Complex, Tensor),
    "Scalar": (numbers.Number, Tensor),
    "bool": (numbers.Real, np.bool_, Tensor),
    "SymBool": (numbers.Real, np.bool_, Tensor),
    "str": str,
    "ScalarType": eagergrad.dtype,
    "Device": (eagergrad.device, str),
    "Layout": eagergrad.layout,
    "MemoryFormat": eagergrad.memory_format,
    "Generator": eagergrad.Generator,
    "Any": object,
}
_CONVERSIONS = {"int": int, "SymInt": int, "float": float, "bool": bool, "SymBool": bool, "Device": eagergrad.device}


@dataclasses.dataclass(frozen=True)
class Argument:
    name: str
    type: str  # without its alias set, as in "Tensor?[]"
    alias: str = ""
    default_value: Any = REQUIRED
    kwarg_only: bool = False

    @property
    def is_write(self) -> bool:
        return "!" in self.alias

    def has_default_value(self) -> bool:
        return self.default_value is not REQUIRED


class Schema:
    def __init__(self, namespace: str, text: str) -> None:
        parts = _SCHEMA.fullmatch(text)
        if parts is None:
            raise RuntimeError(f"expected a schema such as 'name(Tensor x) -> Tensor', but found {text!r}")
        if parts[1] not in (None, namespace):
            raise RuntimeError(f"Explicitly provided namespace ({parts[1]}) does not match the library's ({namespace})")
        self.name, self.overload_name = f"{namespace}::{parts[2]}", parts[3] or ""
        self._text = f"{namespace}::{text[parts.start(2) :].strip()}"
        entries = _split(parts[4])
        star = entries.index("*") if "*" in entries else len(entries)
        self.arguments = [_argument(each, place > star) for place, each in enumerate(entries) if place != star]
        returned = parts[5][1:-1] if parts[5].startswith("(") else parts[5]
        self.returns = [_argument(each, False) for each in _split(returned)]
        self.is_mutable = any(each.is_write for each in self.arguments)

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Every argument, checked and converted: by position unless the schema says keyword only."""
        positional = [each.name for each in self.arguments if not each.kwarg_only]
        if len(args) > len(positional):
            raise self._mismatch(f"expected at most {len(positional)} argument(s) but received {len(args)} argument(s)")
        given = dict(zip(positional, args, strict=False))
        for name in kwargs:
            if name in given:
                raise self._mismatch(f"got argument '{name}' specified both as positional and keyword argument")
            if not any(each.name == name for each in self.arguments):
                raise self._mismatch(f"got the unknown keyword argument '{name}'")
        given |= kwargs
        bound = {}
        for argument in self.arguments:
            value = given.get(argument.name, argument.default_value)
            if value is REQUIRED:
                raise self._mismatch(f"is missing value for argument '{argument.name}'")
            try:
                bound[argument.name] = _converted(value, argument.type)
            except TypeError:
                raise self._mismatch(
                    f"Expected a value of type '{argument.type}' for argument '{argument.name}' "
                    f"but instead found type '{type(value).__name__}'"
                ) from None
        return tuple(bound.pop(name) for name in positional), bound

    def checked_result(self, result: Any) -> Any:
        if not self.returns:
            if result is not None:
                raise ValueError(f"Expected {self.name} to return None, but it returned a {type(result).__name__}")
            return None
        try:
            if len(self.returns) == 1:
                return _converted(result, self.returns[0].type)
            return tuple(_converted(each, wanted.type) for each, wanted in zip(result, self.returns, strict=True))
        except (TypeError, ValueError):
            raise RuntimeError(f"Unable to cast the {type(result).__name__} that was returned to fit {self}") from None

    def _mismatch(self, problem: str) -> RuntimeError:
        return RuntimeError(f"{self.name}() {problem}. Declaration: {self}")


def _converted(value: Any, kind: str) -> Any:
    if kind.endswith("?"):
        return None if value is None else _converted(value, kind[:-1])
    if kind.endswith("]"):
        item, _, length = kind[:-1].rpartition("[")
        items = [value] * int(length) if length and isinstance(value, int) else value
        if not isinstance(items, list | tuple):
            raise TypeError
        return [_converted(each, item) for each in items]
    if not isinstance(value, _CLASSES[kind]) and not (kind == "Tensor" and value is None):
        raise TypeError
    return _CONVERSIONS[kind](value) if kind in _CONVERSIONS else value


def _split(text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    entries = re.findall(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|\[[^\]]*\]|[^,])+""", text)
    return [each.strip() for each in entries if each.strip()]


def _argument(text: str, kwarg_only: bool) -> Argument:
    parts = _ARGUMENT.fullmatch(text)
    if parts is None or parts[1] not in _CLASSES:
        raise RuntimeError(f"unknown type specifier in {text!r}: a schema can use {', '.join(_CLASSES)}")
    default = REQUIRED if parts[6] is None else _default(parts[6])
    return Argument(parts[5], parts[1] + parts[3], parts[2] or parts[4] or "", default, kwarg_only)


def _default(text: str) -> Any:
    if text in ("inf", "-inf", "nan"):
        return float(text)
    if isinstance(vars(eagergrad).get(text), eagergrad.dtype | eagergrad.layout | eagergrad.memory_format):
        return getattr(eagergrad, text)
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise RuntimeError(f"invalid default value in a schema: {text}") from None
