"""Views with the same elements in the same order, under another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import primitives
from eagergrad._autograd.op import Op
from eagergrad._autograd.views import View
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape, wrap_dim, wrap_dims
from eagergrad._core.spec import Window
from eagergrad._ops.forms import check_tensors, integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["flatten", "reshape", "squeeze", "unsqueeze"]


def _viewed(window: Window, shape: Shape) -> Window:
    shape = geometry.infer_shape(shape, math.prod(window.shape))
    strides = geometry.view_strides(window.shape, window.strides, shape)
    if strides is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension spans across "
            "two contiguous subspaces). Use .reshape(...) instead."
        )
    return window._replace(shape=shape, strides=strides)


def keep_dims(window: Window, dims: Sequence[int]) -> Window:
    return window._replace(shape=tuple(window.shape[d] for d in dims), strides=tuple(window.strides[d] for d in dims))


def squeezed(window: Window, dim: int | Shape | None) -> Window:
    ndim = len(window.shape)
    chosen = range(ndim) if dim is None else wrap_dims(dim, ndim)
    return keep_dims(window, [d for d in range(ndim) if d not in chosen or window.shape[d] != 1])


def unsqueezed(window: Window, dim: int) -> Window:
    shape, strides = window.shape, window.strides
    dim = wrap_dim(dim, len(shape) + 1)
    stride = shape[dim] * strides[dim] if dim < len(shape) else 1
    return window._replace(shape=(*shape[:dim], 1, *shape[dim:]), strides=(*strides[:dim], stride, *strides[dim:]))


VIEW = View("view", _viewed)
SQUEEZE = View("squeeze", squeezed, lambda dim: f"SqueezeBackward{0 if dim is None else 1 + isinstance(dim, tuple)}")
UNSQUEEZE = View("unsqueeze", unsqueezed)
RESHAPE_COPY = Op(
    "reshape",
    lambda x, *, shape: x.reshape(shape),
    grads={"x": lambda grad, x_like: grad.reshape(x_like.shape)},
    node="UnsafeViewBackward0",
)


def view(input: Tensor, *size: Any) -> Tensor:
    """The same storage under another shape. One size may be -1."""
    return VIEW(input, integers(size))


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """A view with the shape of another tensor."""
    return VIEW(input, tuple(other.shape))


def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """A view with this shape if the strides allow one, and else a copy."""
    check_tensors("reshape", input=input)
    spec, sizes = input._spec, integers((shape,))
    if not spec.contiguous:
        sizes = geometry.infer_shape(sizes, spec.numel)
        if geometry.view_strides(spec.shape, spec.strides, sizes) is None:
            return RESHAPE_COPY(primitives.dense(input), shape=sizes)
    return VIEW(input, sizes)


def _reshape_method(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """A view with this shape if the strides allow one, and else a copy."""
    return reshape(input, integers(sizes) if shape is None else shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of another tensor."""
    return reshape(input, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a range of dims into one."""
    shape = tuple(input.shape)
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if shape and start == end:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the dims of size 1, or only those named."""
    return SQUEEZE(input, tuple(dim) if isinstance(dim, list) else dim)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dim of size 1."""
    return UNSQUEEZE(input, dim)


class Methods:
    flatten = flatten
    reshape = _reshape_method
    reshape_as = reshape_as
    squeeze = squeeze
    unsqueeze = unsqueeze
    view = view
    view_as = view_as
