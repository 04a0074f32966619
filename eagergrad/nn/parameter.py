"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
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

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A new parameter of the values alone: it has no gradient and no attributes, and shares no memory."""
        return type(self)(self.data.clone(), self.requires_grad)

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

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        return type(self)(self.requires_grad, self.device, self.dtype)

    def __repr__(self, *, tensor_contents: str | None = None) -> str:
        return f"<{type(self).__name__}>"


def _refusal(name: str) -> Callable[..., Any]:
    def refuse(self: Any, *args: Any, **kwargs: Any) -> Any:
        raise ValueError(
            f"Attempted to use an uninitialized parameter in {name}. A lazy module learns its shapes from its "
            "first call, so run it on a batch first."
        )

    return refuse


# What needs neither a shape nor values. Anything else would quietly act on an empty tensor.
_SHAPELESS_METHODS = frozenset(
    {"__eq__", "__ne__", "as_subclass", "bfloat16", "char", "copy_", "cpu", "cuda", "detach", "double"}
    | {"element_size", "float", "get_device", "half", "int", "is_complex", "is_floating_point", "long"}
    | {"requires_grad_", "short", "size", "storage_offset", "stride", "to", "type", "untyped_storage"}
)


def _needs_values(name: str) -> bool:
    is_operator = name in vars(operator) or name.replace("__r", "__", 1) in vars(operator)
    return name not in _SHAPELESS_METHODS and (is_operator or not name.startswith("_"))


for _name in filter(_needs_values, dir(Tensor)):
    if inspect.isfunction(inspect.getattr_static(Tensor, _name)):
        setattr(_Uninitialized, _name, _refusal(_name))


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
