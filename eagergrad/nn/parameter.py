"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._overrides import protocol

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


class _ParameterType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is Parameter and isinstance(instance, Tensor) and "_is_param" in instance.__dict__:
            return bool(instance.__dict__["_is_param"])
        return type.__instancecheck__(cls, instance)


class Parameter(Tensor, metaclass=_ParameterType):
    """A tensor to be trained: once it is assigned to a module's attribute, `Module.parameters` finds it.

    It is a leaf that shares the values of `data`. If the class of `data` overrides functions, the result keeps that
    class, and `isinstance` counts it as a parameter.

    Args:
        data: the starting values.
        requires_grad: False makes it frozen.

    Example:
        >>> module = nn.Module()
        >>> module.scale = nn.Parameter(torch.ones(2))
        >>> dict(module.named_parameters())
        {'scale': Parameter containing:
        tensor([1., 1.], requires_grad=True)}
    """

    __torch_function__: Any = protocol.disabled_torch_function_impl

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter(): argument 'data' must be Tensor, not {type(data).__name__}")
        if data is not None and protocol.overrides(type(data)) and not is_lazy(data):
            return _marked_as_parameter(data, requires_grad)
        return Tensor._make_subclass(cls, eagergrad.empty(0) if data is None else data, requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A new parameter of the values alone: it has no gradient and no attributes, and shares no memory."""
        return type(self)(self.data.clone(), self.requires_grad)

    def __repr__(self, *, tensor_contents: str | None = None) -> str:  # type: ignore[override]
        plain = Tensor._make_subclass(Tensor, self, self.requires_grad)
        return f"Parameter containing:\n{plain.__repr__(tensor_contents=tensor_contents)}"


def _marked_as_parameter(data: Any, requires_grad: bool) -> Any:
    leaf = data.detach()
    if type(leaf) is not type(data):
        raise RuntimeError(
            f"Creating a Parameter from an instance of type {type(data).__name__} requires that detach() returns an "
            f"instance of the same type, but return type {type(leaf).__name__} was found instead."
        )
    leaf = Tensor._make_subclass(type(data), leaf, requires_grad) if leaf._base is not None else leaf
    vars(leaf).update(vars(data), _is_param=True)
    return leaf.requires_grad_(requires_grad)


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.__dict__.get("_is_buffer", False)


class Buffer(Tensor, metaclass=_BufferType):
    """Marks a tensor, so that assigning it to a module registers it as a buffer. The result is not of this class."""

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        data = eagergrad.empty(0) if data is None else data
        buffer = Tensor._make_subclass(
            type(data) if protocol.overrides(type(data)) else Tensor, data, data.requires_grad
        )
        buffer.persistent, buffer._is_buffer = persistent, True
        return buffer


class _Uninitialized:
    """A tensor with a dtype and a device, but no shape until `materialize` gives it one."""

    cls_to_become: type

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, advice = func.__name__, "A lazy module learns its shapes from its first call, so run it on a batch first."
        if func == Tensor.shape.__get__:
            raise RuntimeError(f"Can't access the shape of an uninitialized parameter or buffer. {advice}")
        if name == "share_memory_":
            raise RuntimeError(f"Can't share memory on an uninitialized parameter or buffer. {advice}")
        if name not in _SHAPELESS:
            raise ValueError(f"Attempted to use an uninitialized parameter in {name}. {advice}")
        return protocol.disabled_torch_function_impl(func, types, args, kwargs)

    def materialize(self: Any, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary tensor of this shape. It stays the same object, which an optimiser may already hold."""
        values = eagergrad.empty(shape, device=device or self.device, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become
        self.data = values

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        return type(self)(self.requires_grad, self.device, self.dtype)

    def __repr__(self, *, tensor_contents: str | None = None) -> str:
        return f"<{type(self).__name__}>"


# What needs neither a shape nor values. Anything else would quietly act on an empty tensor.
_SHAPELESS = frozenset(
    {"__delete__", "__eq__", "__format__", "__get__", "__ne__", "__set__", "ne"}
    | {"bfloat16", "char", "copy_", "cpu", "cuda", "detach", "double", "element_size", "float", "get_device", "half"}
    | {"int", "is_complex", "is_floating_point", "long", "requires_grad_", "short", "size", "storage_offset"}
    | {"stride", "to", "type", "untyped_storage"}
)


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


_lazy.attach(globals())
