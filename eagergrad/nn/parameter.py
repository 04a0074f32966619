"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Any, Self

import eagergrad
from eagergrad import Tensor, _lazy

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


class Parameter(Tensor):
    """A leaf that shares the values of `data`, and that `Module.parameters` finds."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter(): argument 'data' must be Tensor, not {type(data).__name__}")
        return Tensor._make_subclass(cls, eagergrad.empty(0) if data is None else data, requires_grad)

    def __repr__(self, *, tensor_contents: str | None = None) -> str:  # type: ignore[override]
        plain = Tensor._make_subclass(Tensor, self, self.requires_grad)
        return f"Parameter containing:\n{plain.__repr__(tensor_contents=tensor_contents)}"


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


class _Uninitialized:
    """A tensor with a dtype and a device, but no shape until `materialize` gives it one."""

    cls_to_become: type

    def materialize(self: Any, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary tensor of this shape. It stays the same object, which an optimiser may already hold."""
        values = eagergrad.empty(shape, device=device or self.device, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become
        self.data = values

    def __repr__(self, *, tensor_contents: str | None = None) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(_Uninitialized, Parameter):  # type: ignore[misc]
    """A lazy module's parameter."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        return Tensor._make_subclass(cls, eagergrad.empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(_Uninitialized, Tensor):  # type: ignore[misc]
    """A lazy module's buffer."""

    cls_to_become = Tensor

    def __new__(cls, requires_grad: bool = False, device: Any = None, dtype: Any = None) -> Self:
        return Tensor._make_subclass(cls, eagergrad.empty(0, device=device, dtype=dtype), requires_grad)


def is_lazy(param: object) -> bool:
    """Whether a parameter or buffer still waits for its shape."""
    return isinstance(param, _Uninitialized)


__getattr__ = _lazy.attribute_loader(__name__)
