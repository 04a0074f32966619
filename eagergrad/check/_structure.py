"""Nested inputs and outputs, walked in the same order whichever framework made them."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from eagergrad.utils._pytree import open_container


def flatten(value: Any, kinds: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The instances of `kinds` inside a value, each with an expression for it. Keys are sorted, as in JAX."""
    if isinstance(value, kinds):
        yield path, value
    elif (opened := open_container(value)) is not None:
        # Only one framework may know a container's class, so its own keys are not used.
        entries: Any = enumerate(value) if isinstance(value, tuple) else opened[0]
        if isinstance(value, Mapping):
            entries = [(f"[{key!r}]", value[key]) for key in sorted(value, key=str)]
        for key, item in entries:
            yield from flatten(item, kinds, f"{path}[{key}]" if isinstance(key, int) else f"{path}{key}")


def substitute(value: Any, kinds: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of the containers, with each instance of `kinds` replaced. One that holds none is kept as it is."""
    if isinstance(value, kinds):
        return replace(value)
    opened = open_container(value)
    if opened is None or next(flatten(value, kinds, ""), None) is None:
        return value
    entries, rebuild = opened
    return rebuild([substitute(item, kinds, replace) for _, item in entries])


def global_names(function: types.FunctionType) -> list[str]:
    """The globals that a function's code, or code nested in it, may read."""
    names, pending = set[str](), [function.__code__]
    while pending:
        code = pending.pop()
        names.update(code.co_names)
        pending += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return sorted(names & function.__globals__.keys())


def _is_frameworks(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] in ("torch", "eagergrad", "jax", "numpy", "builtins")


def _members(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if isinstance(key, str | int)}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, functools.partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, types.MethodType | staticmethod | classmethod):
        return {"self": getattr(value, "__self__", None), "func": value.__func__}
    if isinstance(value, types.FunctionType) and not _is_frameworks(value):
        filled = {}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                filled[name] = cell.cell_contents
        defaults = {"defaults": (value.__defaults__, value.__kwdefaults__)}
        return {name: value.__globals__[name] for name in global_names(value)} | filled | defaults
    if isinstance(value, type):
        return {} if _is_frameworks(value) else vars(value)
    if hasattr(value, "named_buffers") or not (isinstance(value, types.ModuleType) or _is_frameworks(type(value))):
        return {**getattr(value, "__dict__", {}), "class": type(value)}
    return {}


def reachable(root: Any, kind: type) -> Iterator[tuple[str, Any]]:
    """The instances of `kind` in containers, attributes, closures and globals, each with its path."""
    seen: dict[int, Any] = {}
    pending = [("", root)]
    while pending:
        path, value = pending.pop()
        if id(value) not in seen and not isinstance(value, int | float | str):
            seen[id(value)] = value
            if isinstance(value, kind):
                yield path, value
            else:
                pending += sorted(
                    ((f"{path}/{key}", each) for key, each in _members(value).items()), key=lambda at: at[0]
                )
