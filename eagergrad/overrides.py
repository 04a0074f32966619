"""Tools for `__torch_function__`, by which a class or a mode takes over eagergrad's functions."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from eagergrad import Tensor, _lazy
from eagergrad._library.operators import OpOverload, OpOverloadPacket
from eagergrad._naming import own_name
from eagergrad._overrides import functions, methods, protocol
from eagergrad._tensor import subclasses

__all__ = [
    "TorchFunctionMode",
    "enable_reentrant_dispatch",
    "get_default_nowrap_functions",
    "get_ignored_functions",
    "get_overridable_functions",
    "get_testing_overrides",
    "handle_torch_function",
    "has_torch_function",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]

_NAMESPACES = ("", ".nn.functional", ".nn.init", ".linalg", ".fft", ".special")


class TorchFunctionMode:
    """Inside `with mode:`, this thread's calls go to `mode.__torch_function__`, which runs with the mode off."""

    def __torch_function__(self, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")

    def __enter__(self) -> Self:
        if isinstance(inspect.getattr_static(self, "__torch_function__"), classmethod):
            raise RuntimeError(
                "Defining your mode's `__torch_function__` as a classmethod is not supported: make it a plain method"
            )
        protocol.push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        protocol.pop_mode()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(self, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def has_torch_function(relevant_args: Iterable[Any], /) -> bool:
    """Whether a mode, or the class of one of these arguments, would take over a call."""
    return bool(protocol.overriders(relevant_args, depth=0)) or protocol.is_mode_enabled()


def has_torch_function_variadic(*relevant_args: Any) -> bool:
    """`has_torch_function`, with the arguments given one by one."""
    return has_torch_function(relevant_args)


def has_torch_function_unary(argument: Any, /) -> bool:
    """`has_torch_function` of one argument."""
    return has_torch_function((argument,))


def handle_torch_function(public_api: Any, relevant_args: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    """Hand the call `public_api(*args, **kwargs)` to the mode, or to those of `relevant_args` that override it."""
    return protocol.answer(public_api, protocol.overriders(relevant_args, depth=0), args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Any], Any]:
    """A decorator that makes a function overridable. From its arguments, `dispatcher` picks those that may override."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(public, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return public

    return decorate


def is_tensor_like(inp: Any) -> bool:
    """Whether this is a tensor, or its class has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def get_default_nowrap_functions() -> set[Callable[..., Any]]:
    """The getters, such as that of `.grad`, whose results are not converted to a subclass."""
    return subclasses.field_getters()


@functools.cache
def get_overridable_functions() -> dict[Any, list[Callable[..., Any]]]:
    """What can be overridden, by its module, by `Tensor`, or for a getter by its property."""
    modules = [importlib.import_module(f"eagergrad{suffix}") for suffix in _NAMESPACES]
    table: dict[Any, list[Any]] = {
        module: list(functions.published.get(own_name(module.__name__), ())) for module in modules
    }
    table[Tensor] = [each for each in methods.members.values() if not isinstance(each, property)]
    return table | {each: [each.__get__] for each in methods.members.values() if isinstance(each, property)}


@functools.cache
def get_ignored_functions() -> set[Callable[..., Any]]:
    """The public functions that no `__torch_function__` is told of."""
    table = get_overridable_functions()
    owners = [owner for owner in table if not isinstance(owner, property)]
    public = {getattr(owner, name) for owner in owners for name in dir(owner) if _is_function(owner, name)}
    return public.difference(*table.values())


def _is_function(owner: Any, name: str) -> bool:
    return not name.startswith("_") and inspect.isfunction(getattr(owner, name))


@functools.cache
def get_testing_overrides() -> dict[Callable[..., Any], Callable[..., int]]:
    """For each overridable function, one of the same signature that returns -1."""

    def stand_in(function: Any) -> Callable[..., int]:
        def override(*args: Any, **kwargs: Any) -> int:
            return -1

        is_getter = not inspect.isfunction(function)
        override.__signature__ = inspect.signature((lambda self: -1) if is_getter else function)  # type: ignore[attr-defined]
        return override

    return {each: stand_in(each) for group in get_overridable_functions().values() for each in group}


@functools.cache
def _member_names() -> dict[Any, str]:
    names: dict[Any, str] = {}
    for name, member in reversed(methods.members.items()):
        if isinstance(member, property):
            names |= {getattr(member, each): f"torch.Tensor.{name}.{each}" for each in ("__get__", "__set__")}
        else:
            names[member] = f"torch.Tensor.{name}"
    return names


def resolve_name(f: Any) -> str | None:
    """A name such as "torch.Tensor.add" for the `func` that a handler is given, or None."""
    if isinstance(f, OpOverload | OpOverloadPacket):
        return str(f)
    module = own_name(getattr(f, "__module__", None) or "")
    if f in functions.published.get(module, ()):
        return f"torch{module.removeprefix('eagergrad')}.{f.__name__}"
    return _member_names().get(f)


def is_tensor_method_or_property(func: Any) -> bool:
    """Whether `func` belongs to `Tensor`, so that its first argument is `self`."""
    return func in _member_names() and func.__name__ != "__set__"


@contextlib.contextmanager
def enable_reentrant_dispatch() -> Iterator[None]:
    """Nothing needs enabling: ops that are called inside a handler always dispatch in full."""
    yield


def _get_current_function_mode_stack() -> list[Any]:
    return list(protocol.state.modes)


def _get_current_function_mode() -> Any:
    return protocol.state.modes[-1] if protocol.state.modes else None


_is_torch_function_mode_enabled = protocol.is_mode_enabled

_lazy.attach(globals())
