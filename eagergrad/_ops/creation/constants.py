"""Tensors filled with one value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from eagergrad._autograd.primitives import FULL
from eagergrad._backend import numbers, promotion
from eagergrad._backend.numbers import Number
from eagergrad._core.geometry import Shape
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation.arguments import FactoryOptions, Request
from eagergrad._ops.forms import check_tensors, integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def _filled(request: Request, shape: Shape, value: Any, like: Tensor | None = None) -> Tensor:
    strides = request.strides(shape, like)
    return request.finish(FULL(value, shape=shape, dtype=request.dtype, device=request.device, strides=strides))


def _filled_like(name: str, input: Tensor, value: Any, options: FactoryOptions) -> Tensor:
    check_tensors(name, input=input)
    return _filled(Request(name, options, like=input), tuple(input.shape), value, input)


def zeros(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor of zeros."""
    return _filled(Request("zeros", options), integers(sizes if size is None else size), 0)


def ones(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor of ones."""
    return _filled(Request("ones", options), integers(sizes if size is None else size), 1)


def empty(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor to be filled in. JAX has no uninitialised arrays, so it holds zeros."""
    return _filled(Request("empty", options), integers(sizes if size is None else size), 0)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor with one value everywhere, whose type gives the default dtype."""
    number = numbers.normalize(fill_value.item() if isinstance(fill_value, TensorBase) else fill_value)
    if number is None:
        raise TypeError(f"full(): argument 'fill_value' must be Number, not {type(fill_value).__name__}")
    return _filled(Request("full", options, promotion.number_dtype(number[0])), integers((size,)), number[1])


def zeros_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """Zeros with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("zeros_like", input, 0, options)


def ones_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """Ones with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("ones_like", input, 1, options)


def empty_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """`empty`, with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("empty_like", input, 0, options)


def full_like(input: Tensor, fill_value: Number, **options: Unpack[FactoryOptions]) -> Tensor:
    """`full`, with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("full_like", input, fill_value, options)


def new_zeros(input: Tensor, *size: Any, **options: Unpack[FactoryOptions]) -> Tensor:
    """`zeros`, with this tensor's dtype and device."""
    return _filled(Request("new_zeros", options, like=input), integers(size), 0)


def new_ones(input: Tensor, *size: Any, **options: Unpack[FactoryOptions]) -> Tensor:
    """`ones`, with this tensor's dtype and device."""
    return _filled(Request("new_ones", options, like=input), integers(size), 1)


def new_full(input: Tensor, size: Sequence[int], fill_value: Number, **options: Unpack[FactoryOptions]) -> Tensor:
    """`full`, with this tensor's dtype and device."""
    return _filled(Request("new_full", options, like=input), integers((size,)), fill_value)


class Methods:
    new_empty = new_zeros = new_zeros
    new_full = new_full
    new_ones = new_ones
