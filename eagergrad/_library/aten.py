"""`ops.aten`: the operators that take the same arguments as a public function or method.

Libraries keep other operators in tables from the time that they are imported, so those raise only when called.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad._library.operators import OpOverload, OpOverloadPacket
from eagergrad._overrides import functions, methods

_IN_FUNCTIONAL = frozenset(
    {"adaptive_avg_pool2d", "adaptive_avg_pool3d", "avg_pool2d", "avg_pool3d", "gelu", "glu", "hardsigmoid"}
    | {"hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "linear", "mish", "one_hot", "relu6"}
    | {"scaled_dot_product_attention", "silu", "softplus", "softshrink"}
)
# The public function of this name takes other arguments, or gives other results.
_DIFFERENT = frozenset({"cdist", "istft", "lu", "norm", "stft", "tensordot", "unique", "unique_consecutive"})


def _public_function(name: str) -> Callable[..., Any] | None:
    module, _, rest = name.partition("_")
    if module in ("fft", "linalg", "special"):
        return getattr(importlib.import_module(f"eagergrad.{module}"), rest, None)
    if name in _IN_FUNCTIONAL:
        return getattr(eagergrad.nn.functional, name)
    if name in _DIFFERENT:
        return None
    if vars(eagergrad).get(name) in functions.published["eagergrad"] or name.startswith("_foreach_"):
        return getattr(eagergrad, name, None)
    method = methods.members.get(name)
    return method if callable(method) else None


def _call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    function = _public_function(name)
    if function is None:
        raise NotImplementedError(f"eagergrad lacks torch.ops.aten.{name}. Use the public function for it.")
    if "self" in kwargs:
        args = (kwargs.pop("self"), *args)
    return function(*args, **kwargs)


class _Overload(OpOverload):
    def __init__(self, packet: _Packet, name: str) -> None:
        self.overloadpacket, self.namespace, self._opname, self._overloadname = packet, "aten", packet.__name__, name
        self.__name__ = f"{self._opname}.{name}"

    def name(self) -> str:
        return f"aten::{self.__name__.removesuffix('.default')}"

    def _bind_and_run(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self._opname, args, kwargs)


class _Packet(OpOverloadPacket):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"eagergrad lacks the attribute '{name}' of torch.ops.aten's operators")
        return self._overloads.setdefault(name, _Overload(self, name))

    def _bind_and_run(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self.__name__, args, kwargs)


class _Namespace:
    def __getattr__(self, name: str) -> _Packet:
        if name.startswith("__") and name not in methods.members:
            raise AttributeError(name)
        return vars(self).setdefault(name, _Packet("aten", name))


aten = _Namespace()
