"""The older way to name and make tensors: `FloatTensor(2, 3)`, `Tensor([1, 2])`, `x.new(...)` and `x.type()`."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from eagergrad._backend import devices, dtypes, settings
from eagergrad._backend.callers import caller_level
from eagergrad._core import layouts
from eagergrad._core.geometry import Size
from eagergrad._core.tensor import TensorBase
from eagergrad._ops import copying
from eagergrad._ops.creation import constants, from_data
from eagergrad._ops.creation.sequences import is_sequence
from eagergrad._ops.views import reshaping
from eagergrad._tensor.storages import is_storage

if TYPE_CHECKING:
    import builtins

    from eagergrad._tensor import Tensor

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "HalfTensor",
    "IntTensor", "LongTensor", "ShortTensor", "set_default_tensor_type", "typename",
]  # fmt: skip


def construct(args: tuple[Any, ...], dtype: dtypes.dtype, device: Any, size: Sequence[int] | None = None) -> Tensor:
    """Sizes give an empty tensor, a tensor or a storage is shared, and any other sequence is data."""
    if device is None and not (len(args) == 1 and isinstance(args[0], TensorBase)):
        device = devices.legacy_default()
    if size is not None:
        if args:
            raise TypeError("new() received an invalid combination of arguments: give either data or a size")
        return constants.empty(size, dtype=dtype, device=device)
    if len(args) != 1 or isinstance(args[0], Size | np.integer) or type(args[0]) is int:
        return constants.empty(*(args or (0,)), dtype=dtype, device=device)
    (data,) = args
    if is_storage(data):
        return constants.empty(0, dtype=dtype, device=device).set_(data)
    if isinstance(data, TensorBase):
        if data.dtype is not dtype or (device is not None and devices.resolve(device) is not data.device):
            raise TypeError(f"expected a tensor of {dtype} on {device or data.device} (got {_name_of(data)})")
        return reshaping.ALIAS(data)
    if not is_sequence(data):
        raise TypeError(f"new(): data must be a sequence (got {type(data).__name__})")
    return from_data.tensor(data, dtype=dtype, device=device)


class tensortype(type):
    """A dtype and a kind of device, as a class that makes and recognises such tensors."""

    dtype: dtypes.dtype
    is_cuda: bool
    is_sparse, layout = False, layouts.layout.strided

    def __call__(cls, *args: Any, size: Sequence[int] | None = None, device: Any = None) -> Tensor:
        if device is not None and devices.device(device).type != cls._device_type:
            raise RuntimeError(f"legacy constructor expects device type: {cls._device_type} but got: {device}")
        return construct(args, cls.dtype, device or cls._device_type, size)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TensorBase) and _name_of(instance) == cls._name

    def __repr__(cls) -> str:
        return f"<class '{cls._name}'>"

    @property
    def _device_type(cls) -> str:
        return "cuda" if cls.is_cuda else "cpu"

    @property
    def _name(cls) -> str:
        return f"torch{'.cuda' * cls.is_cuda}.{cls.__name__}"


@functools.cache
def class_of(dtype: dtypes.dtype, is_cuda: bool = False) -> tensortype:
    members = {"dtype": dtype, "is_cuda": is_cuda, "__module__": f"eagergrad{'.cuda' * is_cuda}"}
    return tensortype(f"{dtype._label}Tensor", (), members)


if TYPE_CHECKING:  # programs write these in annotations, where they say no more than `Tensor`
    BFloat16Tensor = Tensor
    HalfTensor = Tensor
    FloatTensor = Tensor
    DoubleTensor = Tensor
    BoolTensor = Tensor
    ByteTensor = Tensor
    CharTensor = Tensor
    ShortTensor = Tensor
    IntTensor = Tensor
    LongTensor = Tensor
else:
    BFloat16Tensor, HalfTensor = class_of(dtypes.bfloat16), class_of(dtypes.float16)
    FloatTensor, DoubleTensor = class_of(dtypes.float32), class_of(dtypes.float64)
    BoolTensor, ByteTensor, CharTensor = class_of(dtypes.bool_), class_of(dtypes.uint8), class_of(dtypes.int8)
    ShortTensor, IntTensor, LongTensor = class_of(dtypes.int16), class_of(dtypes.int32), class_of(dtypes.int64)


def _name_of(tensor: TensorBase) -> str:
    place = "" if tensor.device.type == "cpu" else f".{tensor.device.type}"
    return f"torch{place}{'.sparse' * tensor.is_sparse}.{tensor.dtype._label}Tensor"


def _parse(named: Any) -> tuple[dtypes.dtype, str]:
    """The dtype and device type that a class of tensors, or its name, stands for."""
    if isinstance(named, tensortype):
        return named.dtype, named._device_type
    if named == "torch.Tensor" or (isinstance(named, type) and issubclass(named, TensorBase)):
        return settings.current.default_dtype, devices.legacy_default().type
    if not isinstance(named, str):
        raise TypeError(f"dtype must be a type, str, or dtype object, not {type(named).__name__}")
    parts = re.fullmatch(r"torch(?:\.(cuda|tpu))?\.(\w+)Tensor", named)
    for dtype in dtypes.ALL:
        if parts is not None and dtype._label == parts[2]:
            return dtype, parts[1] or "cpu"
    raise ValueError(f"invalid type: '{named}'")


def set_default_tensor_type(t: Any, /) -> None:
    """`set_default_dtype` and `set_default_device`, from a class such as `DoubleTensor` or its name."""
    dtype, device_type = _parse(t)
    device = devices.resolve(device_type)
    settings.set_default_dtype(dtype)
    devices.set_default_device(device)


def typename(obj: Any, /) -> str:
    """A tensor's `type()`, and for anything else the qualified name of it or of its class."""
    if isinstance(obj, TensorBase):
        return _name_of(obj)
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


class LegacyMethods(TensorBase):
    def new(self, *args: Any, size: Sequence[int] | None = None, device: Any = None) -> Tensor:
        """`Tensor(...)`, with this tensor's dtype and device."""
        if self.is_sparse:
            raise NotImplementedError("eagergrad lacks new() of a sparse tensor. Use sparse_coo_tensor.")
        return construct(args, self.dtype, self.device if device is None else device, size)

    @overload
    def type(self, dtype: None = None, non_blocking: bool = False) -> str: ...
    @overload
    def type(self, dtype: dtypes.dtype | builtins.type | str, non_blocking: bool = False, **options: Any) -> Tensor: ...
    def type(self: Any, dtype: Any = None, non_blocking: bool = False, **options: Any) -> Any:
        """A name such as "torch.FloatTensor"; or the tensor cast to a dtype, to such a class, or to such a name."""
        if dtype is None:
            return _name_of(self)
        dtype, device_type = (dtype, self.device.type) if isinstance(dtype, dtypes.dtype) else _parse(dtype)
        return copying.to(self, self.device if device_type == self.device.type else device_type, dtype, **options)

    def resize(self: Any, *sizes: Any) -> Tensor:
        """`reshape`, under a deprecated name."""
        warnings.warn("non-inplace resize is deprecated", stacklevel=caller_level())
        return self.contiguous().view(*sizes)

    def resize_as(self: Any, tensor: Tensor) -> Tensor:
        """`reshape_as`, under a deprecated name."""
        warnings.warn("non-inplace resize_as is deprecated", stacklevel=caller_level())
        return self.contiguous().view(tensor.shape)
