"""The transforms that are running their function, and what they ask of a custom Function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from eagergrad._autograd.function import Function, FunctionCall
from eagergrad._autograd.modes import state


def is_active() -> bool:
    """Whether this thread is inside a function that a transform has called."""
    return bool(state.transforms)


@contextlib.contextmanager
def stacked(levels: tuple[Level, ...]) -> Iterator[None]:
    outer, state.transforms = state.transforms, levels
    try:
        yield
    finally:
        state.transforms = outer


class Level:
    """One transform on the stack. This class serves those that differentiate, and `_vmap_rules` has that of `vmap`."""

    maps = False

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return stacked((*state.transforms, self))

    def apply(self, call: FunctionCall, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`Function.apply`, while this is the innermost transform."""
        function, mapping = call.function, tuple(level for level in state.transforms if level.maps)
        if not function.__module__.startswith("eagergrad."):  # ours stand for built-in ops, and suit any transform
            _check_support(function, is_mapped=bool(mapping))
        if mapping and function.vmap is not Function.vmap:
            return mapping[-1].apply_rule(call, args, kwargs)
        return forwarded(call, args, kwargs)


def forwarded(call: FunctionCall, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A Function's `forward` is not differentiated, so only the levels that map still see it."""
    with stacked(tuple(level for level in state.transforms if level.maps)):
        return call(*args, **kwargs)


def _check_support(function: type[Function], is_mapped: bool) -> None:
    if function.setup_context is Function.setup_context:
        raise RuntimeError(
            "In order to use an autograd.Function with functorch transforms (vmap, grad, jvp, jacrev, ...), it must "
            f"override the setup_context staticmethod, which {function.__name__} does not."
        )
    has_rule = function.vmap is not Function.vmap
    if is_mapped and has_rule and function.generate_vmap_rule:
        raise RuntimeError(
            f"You tried to vmap over {function.__name__}, but it has both generate_vmap_rule=True and an overridden "
            "vmap staticmethod. Keep one of them."
        )
    if is_mapped and not has_rule and not function.generate_vmap_rule:
        raise RuntimeError(
            f"You tried to vmap over {function.__name__}, but it does not have vmap support. "
            "Give it a vmap staticmethod, or set generate_vmap_rule=True."
        )
