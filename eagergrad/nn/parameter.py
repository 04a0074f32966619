"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Any, Self

import eagergrad
from eagergrad import Tensor, _lazy

__all__ = ["Buffer", "Parameter"]


class Parameter(Tensor):
    """A leaf that shares the values of `data`, and that `Module.parameters` finds."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter(): argument 'data' must be Tensor, not {type(data).__name__}")
        return Tensor._make_subclass(cls, eagergrad.empty(0) if data is None else data, requires_grad)

    def __repr__(self) -> str:
        plain = Tensor._make_subclass(Tensor, self, self.requires_grad)
        return f"Parameter containing:\n{plain!r}"


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.__dict__.get("_is_buffer", False)


class Buffer(Tensor, metaclass=_BufferType):
    """Marks a tensor, so that assigning it to a module registers it as a buffer. The result is a plain tensor."""

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        data = eagergrad.empty(0) if data is None else data
        buffer = Tensor._make_subclass(Tensor, data, data.requires_grad)
        buffer.persistent, buffer._is_buffer = persistent, True
        return buffer


__getattr__ = _lazy.attribute_loader(__name__)
