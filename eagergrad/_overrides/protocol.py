"""Who overrides a call, and in which order they are asked.

A handler runs with its own mode off the stack, and `Tensor`'s handler switches subclasses off. So by the time that a
function's body runs nobody is left to ask, and only the outermost public call dispatches.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from eagergrad._core.geometry import Size
from eagergrad._naming import own_name

_IMMUTABLE_TYPE = 1 << 8  # in `type.__flags__`
_DEPTH = 2  # as in `x[[i, j], :]`

_never_override: set[type] = {Size}
# Arguments of these types need no second look. It is empty while any thread has a mode, which must see every call.
plain_types: set[type] = set(_never_override)
_lock = threading.RLock()
_mode_count = 0
# What the first override in the process calls, and empties.
on_first_override: list[Callable[[], None]] = []


class _State(threading.local):
    modes: tuple[Any, ...] = ()
    subclasses_enabled = True
    enabled = True


state = _State()


class DisableTorchFunctionSubclass:
    """In this block, the arguments' classes override nothing. Modes still do."""

    _flag = "subclasses_enabled"

    def __enter__(self) -> None:
        self._previous = getattr(state, self._flag)
        setattr(state, self._flag, False)

    def __exit__(self, *exception: object) -> None:
        setattr(state, self._flag, self._previous)


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """In this block, neither classes nor modes override anything."""

    _flag = "enabled"


class _OptOut:
    """As a class's `__torch_function__`, this makes its instances act as plain tensors. It never binds."""

    def __call__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        with DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))


disabled_torch_function_impl = _OptOut()


def are_subclasses_enabled() -> bool:
    return state.enabled and state.subclasses_enabled


def is_mode_enabled() -> bool:
    return state.enabled and bool(state.modes)


def is_all_disabled() -> bool:
    return not state.enabled


def notice_override() -> None:
    if on_first_override:
        with _lock:
            for callback in on_first_override:
                callback()
            on_first_override.clear()


def declare_plain(kind: type) -> None:
    with _lock:
        _never_override.add(kind)
        if not _mode_count:
            plain_types.add(kind)


def push_mode(mode: Any) -> None:
    global _mode_count
    notice_override()
    with _lock:
        _mode_count += 1
        plain_types.clear()
    state.modes += (mode,)


def pop_mode() -> Any:
    global _mode_count
    if not state.modes:
        raise RuntimeError("trying to pop from empty mode stack")
    mode, state.modes = state.modes[-1], state.modes[:-1]
    with _lock:
        _mode_count -= 1
        if not _mode_count:
            plain_types.update(_never_override)
    return mode


def overrides(kind: type) -> bool:
    """Whether instances of this class take over the functions that they are passed to."""
    if kind in _never_override:
        return False
    if getattr(kind, "__torch_function__", disabled_torch_function_impl) is not disabled_torch_function_impl:
        return True
    is_fixed = kind.__flags__ & _IMMUTABLE_TYPE or own_name(str(kind.__module__)).startswith("eagergrad")
    if is_fixed and not issubclass(kind, list | tuple):
        declare_plain(kind)
    return False


def is_plain_sequence(value: Any) -> bool:
    """The quick answer for the usual lists and tuples: of sizes, of slices, or of plain tensors."""
    return type(value) in (tuple, list) and plain_types.issuperset(map(type, value or (None,)))


def overriders(values: Iterable[Any], depth: int = _DEPTH) -> list[Any]:
    """One argument of each overriding class, from left to right, but a subclass before its bases."""
    found: list[Any] = []
    if state.subclasses_enabled and state.enabled:
        _collect(values, depth, found)
    return found


def _collect(values: Iterable[Any], depth: int, found: list[Any]) -> None:
    for value in values:
        kind = type(value)
        if kind in _never_override:
            continue
        if kind is not tuple and kind is not list and overrides(kind):
            if not any(type(each) is kind for each in found):
                bases = (place for place, each in enumerate(found) if issubclass(kind, type(each)))
                found.insert(next(bases, len(found)), value)
        elif depth and issubclass(kind, (list, tuple)) and not _never_override.issuperset(map(type, value)):
            _collect(value, depth - 1, found)


def ask(func: Any, found: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The first answer, from the innermost mode and then from the arguments; or `NotImplemented`."""
    notice_override()
    types = tuple(map(type, found))
    given = (func, types, args, kwargs) if kwargs else (func, types, args)
    if is_mode_enabled():
        modes = state.modes
        state.modes = modes[:-1]
        try:
            result = modes[-1].__torch_function__(*given)
        finally:
            state.modes = modes
        if result is not NotImplemented:
            return result
    for value in found:
        result = value.__torch_function__(*given)
        if result is not NotImplemented:
            return result
    return NotImplemented


def answer(func: Any, found: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = ask(func, found, args, kwargs)
    if result is NotImplemented:
        name = f"{getattr(func, '__module__', 'torch.Tensor')}.{getattr(func, '__name__', func)}"
        asked = [*state.modes[-1:], *map(type, found)]
        raise TypeError(
            f"Multiple dispatch failed for '{name.replace('eagergrad', 'torch', 1)}': no implementation found, "
            f"since all __torch_function__ handlers returned NotImplemented: {asked}"
        )
    return result


def route(func: Any, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call whoever overrides `func` for these arguments, or else its `body`."""
    found = overriders((*args, *kwargs.values()) if kwargs else args)
    if found or (state.modes and state.enabled):
        return answer(func, found, args, kwargs)
    return body(*args, **kwargs)
