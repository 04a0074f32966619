"""Views that reorder or broadcast dims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd.views import View
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._core.spec import Window
from eagergrad._ops.forms import integers
from eagergrad._ops.views.reshaping import keep_dims

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["broadcast_to", "permute", "t", "transpose"]


def _permuted(window: Window, dims: Shape) -> Window:
    ndim = len(window.shape)
    if len(dims) != ndim:
        raise RuntimeError(
            "permute: number of dimensions in the tensor input does not match the length of the desired ordering of "
            f"dimensions i.e. input.dim() = {ndim} is not equal to len(dims) = {len(dims)}"
        )
    order = [wrap_dim(dim, ndim) for dim in dims]
    if len(set(order)) != ndim:
        raise RuntimeError("permute(): duplicate dims are not allowed.")
    return keep_dims(window, order)


def transposed(window: Window, dim0: int, dim1: int) -> Window:
    ndim = len(window.shape)
    first, second = wrap_dim(dim0, ndim), wrap_dim(dim1, ndim)
    return keep_dims(window, [{first: second, second: first}.get(dim, dim) for dim in range(ndim)])


def matrix_transposed(window: Window) -> Window:
    if len(window.shape) > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {len(window.shape)}D")
    return transposed(window, 0, -1)


def _expanded(window: Window, sizes: Shape) -> Window:
    new = len(sizes) - len(window.shape)
    if new < 0:
        raise RuntimeError(
            f"expand({list(window.shape)}, size={list(sizes)}): the number of sizes provided ({len(sizes)}) must be "
            f"greater or equal to the number of dimensions in the tensor ({len(window.shape)})"
        )
    shape, strides = [1] * new + list(window.shape), [0] * new + list(window.strides)
    for dim in reversed(range(len(sizes))):
        if dim < new and window.shape:
            strides[dim] = shape[dim + 1] * strides[dim + 1]
        if sizes[dim] < -1 or (sizes[dim] == -1 and dim < new):
            raise RuntimeError(
                f"The expanded size of the tensor ({sizes[dim]}) isn't allowed in a leading, "
                f"non-existing dimension {dim}"
            )
        if sizes[dim] not in (-1, shape[dim]):
            if shape[dim] != 1:
                raise RuntimeError(
                    f"The expanded size of the tensor ({sizes[dim]}) must match the existing size ({shape[dim]}) at "
                    f"non-singleton dimension {dim}.  Target sizes: {list(sizes)}.  Tensor sizes: {list(window.shape)}"
                )
            shape[dim], strides[dim] = sizes[dim], 0
    return window._replace(shape=tuple(shape), strides=tuple(strides))


PERMUTE = View("permute", _permuted)
TRANSPOSE = View("transpose", transposed)
T = View("t", matrix_transposed)
EXPAND = View("expand", _expanded)


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A view with the dims in this order."""
    return PERMUTE(input, integers((dims,)))


def _permute_method(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A view with the dims in this order."""
    return PERMUTE(input, integers(order if dims is None else dims))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dims swapped."""
    return TRANSPOSE(input, dim0, dim1)


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    return T(input)


def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dims of size 1, without copying. -1 keeps a size."""
    return EXPAND(input, integers(sizes if size is None else size))


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of another tensor."""
    return EXPAND(input, tuple(other.shape))


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand`, as a function."""
    return EXPAND(input, integers((size,)))


def _reversed(input: Tensor) -> Tensor:
    """A view with the dims reversed."""
    return PERMUTE(input, tuple(reversed(range(input.ndim))))


def _last_two_swapped(input: Tensor) -> Tensor:
    """A view with the last two dims swapped."""
    if input.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices. Got 1-D tensor.")
    return TRANSPOSE(input, -2, -1) if input.ndim else input


class Methods:
    T = property(_reversed)
    mT = property(_last_two_swapped)
    broadcast_to = expand = expand
    expand_as = expand_as
    permute = _permute_method
    t = t
    transpose = transpose
