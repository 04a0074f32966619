"""Copies of a tensor, in the same or another dtype, device or memory format; and overwriting one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jax.sharding import Sharding

from eagergrad._autograd import primitives
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._backend import devices, dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.numbers import Number
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import geometry, layouts
from eagergrad._core.layouts import memory_format as Format
from eagergrad._core.tensor import TensorBase
from eagergrad._ops import transfers
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.scalars import check_fits
from eagergrad._ops.resharding import to_sharding

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["clone", "fill", "fill_", "zero_"]


def clone(input: Tensor, *, memory_format: Format | None = None) -> Tensor:
    """A differentiable copy with its own storage.

    Example:
        >>> x = torch.zeros(2)
        >>> x.clone().add_(1), x
        (tensor([1., 1.]), tensor([0., 0.]))
    """
    check_tensors("clone", input=input)
    if memory_format is None or memory_format is Format.preserve_format:
        return primitives.clone(input)
    if type(memory_format) is not Format:
        raise _not_a_format("clone", memory_format)
    return primitives.clone(input, layouts.format_strides(input.shape, memory_format))


def contiguous(input: Tensor, memory_format: Format = Format.contiguous_format) -> Tensor:
    """The tensor itself if it is in this memory format, and else a copy that is.

    Example:
        >>> transposed = torch.ones(2, 3).T
        >>> transposed.stride(), transposed.contiguous().stride()
        ((1, 3), (2, 1))
    """
    if type(memory_format) is not Format:
        raise _not_a_format("contiguous", memory_format)
    if layouts.has_format(input._spec, memory_format):
        return input
    if memory_format is Format.preserve_format:
        raise RuntimeError("preserve memory format is unsupported by the contiguous operator")
    return clone(input, memory_format=memory_format)


def _warn_if_lossy(source: dtypes.dtype, target: dtypes.dtype) -> None:
    if source.is_complex and not target.is_complex and target is not dtypes.bool_:
        warn_once("Casting complex values to real discards the imaginary part", stacklevel=caller_level())


def _not_a_format(name: str, given: object) -> TypeError:
    return TypeError(f"{name}(): argument 'memory_format' must be torch.memory_format, not {type(given).__name__}")


def to(
    input: Tensor,
    *args: Any,
    device: Any = None,
    dtype: dtypes.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Format | None = None,
) -> Tensor:
    """The tensor in another dtype, on another device, or like another tensor. It is copied only if it must be.

    Args:
        *args: a dtype, a device, a device and a dtype, or a tensor that has both.
        non_blocking: a hint that changes nothing.
        copy: make a new tensor even if nothing changes.
        memory_format: the result's layout, such as `channels_last`.

    Example:
        >>> torch.tensor([1, 2]).to("cpu", torch.float32)
        tensor([1., 2.])
    """
    flags = []
    for argument in args:
        if isinstance(argument, bool):
            flags.append(argument)
        elif isinstance(argument, TensorBase):
            device, dtype = argument.device, argument.dtype
        elif isinstance(argument, dtypes.dtype | type):
            dtype = dtypes.checked(argument)
        elif isinstance(argument, devices.device | str | int | Sharding):
            device = argument
        elif argument is not None:
            raise TypeError(f"to() received an invalid combination of arguments - got {type(argument).__name__}")
    non_blocking, copy = (*flags, *(non_blocking, copy)[len(flags) :])[:2]
    dtype = input.dtype if dtype is None else dtypes.checked(dtype)
    if isinstance(device, Sharding):
        return to_sharding(to(input, dtype=dtype, copy=copy, memory_format=memory_format), device)
    device = input.device if device is None else devices.resolve(device)
    format = Format.preserve_format if memory_format is None else memory_format
    if type(format) is not Format:
        raise _not_a_format("to", format)
    in_format = format is Format.preserve_format or layouts.has_format(input._spec, format)
    if dtype is input.dtype and device is input.device and in_format and not copy:
        return input
    _warn_if_lossy(input.dtype, dtype)
    strides = None if input.is_sparse else layouts.preserved_strides(input._spec, format)
    if device is not input.device:
        return transfers.moved(input, dtype, device, strides, non_blocking)
    return primitives.CONVERT(input, dtype=dtype, device=device, strides=strides)


def _caster(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def cast(input: Tensor, memory_format: Format | None = None) -> Tensor:
        return to(input, dtype=dtype, memory_format=memory_format)

    cast.__doc__ = f"The tensor as {dtype}."
    return cast


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor with the dtype and device of another."""
    if not isinstance(other, TensorBase):
        check_tensors("type_as", other=other)
    return to(input, other)


def cpu(input: Tensor, memory_format: Format | None = None) -> Tensor:
    """The tensor on the CPU."""
    return to(input, device="cpu", memory_format=memory_format)


def cuda(input: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Format | None = None) -> Tensor:
    """The tensor on a GPU, by default the current one."""
    if device is None or isinstance(device, int):
        device = devices.device("cuda", device)
    return to(input, device=device, memory_format=memory_format)


def copy_(input: Tensor, src: Tensor | Number, non_blocking: bool = False) -> Tensor:
    """Overwrite the tensor with `src`, which is broadcast, cast and moved as needed."""
    if isinstance(src, TensorBase):
        if src.shape != input.shape and not geometry.is_expandable(src.shape, input.shape):
            shape = geometry.broadcast_shapes(input.shape, src.shape)
            raise RuntimeError(f"output with shape {list(input.shape)} doesn't match the broadcast shape {list(shape)}")
        if src._spec.dtype is not input._spec.dtype:
            _warn_if_lossy(src.dtype, input.dtype)
        if src.device is not input.device:
            return transfers.copy_into(input, src, non_blocking)
    return primitives.COPY(input, src, out=IN_PLACE)


def _fill_value(input: Tensor, value: Tensor | Number) -> Tensor | Number:
    check_tensors("fill", input=input)
    if not isinstance(value, TensorBase):
        check_fits(value, input.dtype)
    elif value.ndim:
        raise RuntimeError(f"fill_ only supports 0-dimension value tensor but got tensor with {value.ndim} dimensions.")
    return value


def fill(input: Tensor, value: Tensor | Number) -> Tensor:
    """A tensor like `input`, with one value everywhere."""
    return primitives.FILL(input, _fill_value(input, value))


def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    """Set every element to one value."""
    return primitives.FILL(input, _fill_value(input, value), out=IN_PLACE)


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    if input._spec.dtype is dtypes.float8_e8m0fnu:  # which has no zero: JAX gives NaN, and PyTorch the least value
        return fill_(input, 0)
    return primitives.ZERO(input, out=IN_PLACE)


class Methods:
    clone = clone
    contiguous = contiguous
    copy_ = copy_
    cpu = cpu
    cuda = cuda
    fill_ = fill_
    to = to
    type_as = type_as
    zero_ = zero_

    bfloat16 = _caster(dtypes.bfloat16)
    bool = _caster(dtypes.bool_)
    byte = _caster(dtypes.uint8)
    cdouble = _caster(dtypes.complex128)
    cfloat = _caster(dtypes.complex64)
    char = _caster(dtypes.int8)
    double = _caster(dtypes.float64)
    float = _caster(dtypes.float32)
    half = _caster(dtypes.float16)
    int = _caster(dtypes.int32)
    long = _caster(dtypes.int64)
    short = _caster(dtypes.int16)
