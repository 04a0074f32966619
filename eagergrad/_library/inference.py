"""A schema from a function's type annotations."""

from __future__ import annotations

import collections.abc
import inspect
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

import eagergrad

_NAMES: dict[Any, str] = {
    eagergrad.Tensor: "Tensor",
    int: "SymInt",
    float: "float",
    bool: "bool",
    str: "str",
    eagergrad.dtype: "ScalarType",
    eagergrad.device: "Device",
}
_RETURNABLE = ("Tensor", "Tensor[]", "SymInt", "float", "bool", "Scalar")


def infer_schema(prototype_function: Callable[..., Any], /, *, mutates_args: Any, op_name: str | None = None) -> str:
    """The schema of an annotated function. `mutates_args` names the arguments that it writes to, or is "unknown"."""
    signature = inspect.signature(prototype_function)

    def refuse(problem: str) -> ValueError:
        return ValueError(f"infer_schema(func): {problem} Got func with signature {signature}")

    def evaluated(annotation: Any) -> Any:
        if not isinstance(annotation, str):
            return annotation
        scope = getattr(inspect.unwrap(prototype_function), "__globals__", {})
        try:
            return eval(annotation, {**vars(typing), "torch": eagergrad, "Tensor": eagergrad.Tensor, **scope})
        except Exception:
            raise refuse(f"Unsupported type annotation {annotation}. It is not a type.") from None

    if isinstance(mutates_args, str) and mutates_args != "unknown":
        raise ValueError("mutates_args must either be a sequence of the names of the arguments or the string 'unknown'")
    mutated: Iterable[str] = () if mutates_args == "unknown" else set(mutates_args)
    if unknown := set(mutated) - set(signature.parameters):
        raise refuse(f"{unknown} in mutates_args were not found in the custom op's signature.")
    entries: list[str] = []
    for place, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise refuse("We do not support positional-only args, varargs, or varkwargs.")
        if parameter.annotation is parameter.empty:
            raise refuse(f"Parameter {name} must have a type annotation.")
        kind = _schema_type(evaluated(parameter.annotation))
        if kind is None:
            raise refuse(f"Parameter {name} has unsupported type {parameter.annotation}.")
        if name in mutated and not kind.startswith("Tensor"):
            raise refuse(f"Parameter {name} is in mutable_args but only Tensors or collections of them can be mutated.")
        if name in mutated or mutates_args == "unknown":
            kind = kind.replace("Tensor", f"Tensor(a{place}!)")
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in entries:
            entries.append("*")
        default = "" if parameter.default is parameter.empty else _default_text(parameter.default)
        if default is None:
            raise refuse(f"Parameter {name} has an unsupported default value type {type(parameter.default)}.")
        entries.append(f"{kind} {name}{default and '='}{default}")
    if signature.return_annotation is signature.empty:
        raise refuse("No return type annotation was provided. Please add one.")
    returns = _returns_text(evaluated(signature.return_annotation))
    if returns is None:
        raise refuse(f"Return has unsupported type {signature.return_annotation}.")
    return f"{op_name or ''}({', '.join(entries)}) -> {returns}"


def _schema_type(annotation: Any) -> str | None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        options = set(parts) - {type(None)}
        kind = _schema_type(*options) if len(options) == 1 else "Scalar" if options == {int, float, bool} else None
        return kind and kind + "?" * (type(None) in parts)
    if origin in (list, collections.abc.Sequence) and parts:
        kind = _schema_type(parts[0])
        return kind and f"{kind}[]"
    return _NAMES.get(annotation)


def _default_text(value: Any) -> str | None:
    if value is None or isinstance(value, int | float):
        return str(value)
    if isinstance(value, str | eagergrad.device):
        return f'"{value}"'
    return str(value).rpartition(".")[2] if isinstance(value, eagergrad.dtype) else None


def _returns_text(annotation: Any) -> str | None:
    if annotation in (None, type(None)):
        return "()"
    is_tuple = typing.get_origin(annotation) is tuple
    kinds: list[Any] = [_schema_type(each) for each in (typing.get_args(annotation) if is_tuple else (annotation,))]
    if not all(kind in _RETURNABLE for kind in kinds):
        return None
    return f"({', '.join(kinds)})" if is_tuple else kinds[0]
