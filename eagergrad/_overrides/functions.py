"""The public face of a function, which looks for overrides. eagergrad's own ops call the body, and skip that.

Functions always look, since Python tells nobody when a class that is not a tensor gains a `__torch_function__`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from eagergrad._overrides import protocol
from eagergrad._overrides.protocol import is_plain_sequence, plain_types, route

# They read their argument as data, whatever its class, so only modes see them.
_CONVERTERS = frozenset({"as_tensor", "asarray", "tensor"})
# No tensor op stands behind these.
_NOT_OPS = frozenset(
    {"broadcast_shapes", "from_jax", "from_numpy", "frombuffer", "is_storage", "is_tensor", "typename"}
    | {"get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"}
    | {"set_default_tensor_type", "set_printoptions"}
)
_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim", "a": "input", "x": "input", "x1": "input", "x2": "other"}

published: dict[str, list[Callable[..., Any]]] = {}  # by module


def publish(namespace: dict[str, Any], names: Iterable[str] | None = None, *, by_keyword: bool = False) -> None:
    """Make these functions of a module overridable; by default, all its public ones that are ops.

    With `by_keyword`, handlers receive every argument by its name.
    """
    if names is None:
        names = [name for name, value in namespace.items() if _is_op(name, value)]
    for name in names:
        namespace[name] = overridable(namespace[name], namespace["__name__"], name, by_keyword=by_keyword)


def overridable(body: Callable[..., Any], module: str, name: str, *, by_keyword: bool = False) -> Any:
    face = _by_keyword if by_keyword else _for_modes if name in _CONVERTERS else _checking
    public: Any = face(body)
    public.__module__, public.__name__, public.__qualname__ = module, name, name
    public.__doc__, public.__wrapped__ = body.__doc__, body
    published.setdefault(module, []).append(public)
    return public


def _is_op(name: str, value: Any) -> bool:
    if type(value) is not FunctionType or name[0] == "_" or name in _NOT_OPS:
        return False
    return value.__globals__["__name__"].startswith(("eagergrad._ops.", "eagergrad._tensor.", "eagergrad._core.tensor"))


def _checking(body: Callable[..., Any]) -> Callable[..., Any]:
    def public(*args: Any, **kwargs: Any) -> Any:
        for each in args:
            if type(each) not in plain_types and not is_plain_sequence(each):
                return route(public, body, args, kwargs)
        if not kwargs:
            return body(*args)
        for each in kwargs.values():
            if type(each) not in plain_types and not is_plain_sequence(each):
                return route(public, body, args, kwargs)
        try:
            return body(*args, **kwargs)
        except TypeError:
            respelled = _in_own_spelling(body, kwargs)
            if respelled.keys() == kwargs.keys():
                raise
        return body(*args, **respelled)

    return public


def _in_own_spelling(body: Callable[..., Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The keywords, with NumPy's names replaced where the function knows only its own."""
    known = inspect.signature(body).parameters
    respelled = dict(kwargs)
    for given, own in _NUMPY_NAMES.items():
        if given in respelled and given not in known and own in known and own not in respelled:
            respelled[own] = respelled.pop(given)
    return respelled


def _for_modes(body: Callable[..., Any]) -> Callable[..., Any]:
    def public(*args: Any, **kwargs: Any) -> Any:
        if protocol.on_first_override:  # so there has been none
            return body(*args, **kwargs)
        if protocol.is_mode_enabled():
            return protocol.answer(public, (), args, kwargs)
        with protocol.DisableTorchFunctionSubclass():
            return body(*args, **kwargs)

    return public


def _by_keyword(body: Callable[..., Any]) -> Callable[..., Any]:
    def public(*args: Any, **kwargs: Any) -> Any:
        found = protocol.overriders((*args, *kwargs.values()))
        if not found and not protocol.is_mode_enabled():
            return body(*args, **kwargs)
        bound = inspect.signature(body).bind(*args, **kwargs)
        bound.apply_defaults()
        return protocol.answer(public, found, (), bound.arguments)

    return public
