"""The table that the other modules here fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad._runtime.interpreter.meter import Unsupported

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def define(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def refuse(what: str) -> Any:
    raise Unsupported(what)
