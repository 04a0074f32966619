"""Views of a part of a tensor."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from eagergrad._autograd import rebinding
from eagergrad._autograd.views import StorageView, View
from eagergrad._backend import dtypes
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._core.spec import Window
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.views.reshaping import keep_dims

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["as_strided", "diagonal", "narrow", "select"]


def replaced(values: Sequence[int], dim: int, value: int) -> Shape:
    return (*values[:dim], value, *values[dim + 1 :])


def selected(window: Window, dim: int, index: int) -> Window:
    if not window.shape:
        raise IndexError("select() cannot be applied to a 0-dim tensor.")
    dim = wrap_dim(dim, len(window.shape))
    size = window.shape[dim]
    if not -size <= index < size:
        raise IndexError(
            f"select(): index {index} out of range for tensor of size {list(window.shape)} at dimension {dim}"
        )
    rest = keep_dims(window, [other for other in range(len(window.shape)) if other != dim])
    return rest._replace(offset=window.offset + index % size * window.strides[dim])


def sliced(window: Window, dim: int, start: int | None, stop: int | None, step: int | None = None) -> Window:
    if step is not None and step <= 0:
        raise ValueError("slice step cannot be zero" if step == 0 else "step must be greater than zero")
    taken, stride = range(window.shape[dim])[start:stop:step], window.strides[dim]
    return window._replace(
        shape=replaced(window.shape, dim, len(taken)),
        strides=replaced(window.strides, dim, stride * taken.step),
        offset=window.offset + taken.start * stride,
    )


def _narrowed(window: Window, dim: int, start: int, length: int) -> Window:
    if not window.shape:
        raise RuntimeError("narrow() cannot be applied to a 0-dim tensor.")
    if length < 0:
        raise RuntimeError("narrow(): length must be non-negative.")
    dim = wrap_dim(dim, len(window.shape))
    size = window.shape[dim]
    if not -size <= start <= size:
        raise IndexError(f"start out of range (expected to be in range of [{-size}, {size}], but got {start})")
    start += size * (start < 0)
    if start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return sliced(window, dim, start, start + length)


def _diagonal(window: Window, offset: int, dim1: int, dim2: int) -> Window:
    shape, strides, ndim = window.shape, window.strides, len(window.shape)
    rows, columns = wrap_dim(dim1, ndim), wrap_dim(dim2, ndim)
    if rows == columns:
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    first_row, first_column = max(-offset, 0), max(offset, 0)
    length = max(min(shape[rows] - first_row, shape[columns] - first_column), 0)
    start = first_row * strides[rows] + first_column * strides[columns] if length else 0
    rest = keep_dims(window, [dim for dim in range(ndim) if dim not in (rows, columns)])
    return rest._replace(
        shape=(*rest.shape, length),
        strides=(*rest.strides, strides[rows] + strides[columns]),
        offset=window.offset + start,
    )


def _unfolded(window: Window, dimension: int, size: int, step: int) -> Window:
    shape, strides = window.shape, window.strides
    dim = wrap_dim(dimension, len(shape))
    available = shape[dim] if shape else 1
    if size < 0:
        raise RuntimeError(f"size is {size} but must be >= 0")
    if size > available:
        raise RuntimeError(f"maximum size for tensor at dimension {dim} is {available} but size is {size}")
    if step <= 0:
        raise RuntimeError(f"step is {step} but must be > 0")
    if not shape:
        return window._replace(shape=(size,), strides=(1,))
    return window._replace(
        shape=(*replaced(shape, dim, (available - size) // step + 1), size),
        strides=(*replaced(strides, dim, strides[dim] * step), strides[dim]),
    )


def _slice_of_dim(window: Window, dim: int, start: int | None, stop: int | None, step: int) -> Window:
    if not window.shape:
        raise IndexError("slice() cannot be applied to a 0-dim tensor.")
    if step <= 0:
        raise RuntimeError("slice step must be positive")
    return sliced(window, wrap_dim(dim, len(window.shape)), start, stop, step)


def placed(window: Window, shape: Shape, strides: Shape, offset: int) -> Window:
    return window._replace(shape=shape, strides=strides, offset=offset)


SELECT = View("select", selected)
NARROW = View("narrow", _narrowed, "SliceBackward0")
SLICE = View("slice", _slice_of_dim)
DIAGONAL = View("diagonal", _diagonal)
UNFOLD = View("unfold", _unfolded)
AS_STRIDED = StorageView("as_strided", placed)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one position along a dim, without that dim."""
    return SELECT(input, dim, operator.index(index))


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` positions along a dim."""
    if isinstance(start, TensorBase) and (start.ndim or start.dtype._category != dtypes.INTEGER):
        raise RuntimeError("start must be an 0-dim integral Tensor.")
    return NARROW(input, dim, operator.index(start), operator.index(length))


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal of two dims, as a new last dim. A positive offset lies above the main diagonal."""
    return DIAGONAL(input, operator.index(offset), dim1, dim2)


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of sliding windows of `size` elements, `step` apart, each along a new last dim."""
    return UNFOLD(input, dimension, operator.index(size), operator.index(step))


def storage_geometry(
    input: Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None
) -> tuple[Shape, Shape, int]:
    """The arguments of `placed`, once they are known to lie within the tensor's storage."""
    check_tensors("as_strided", input=input)
    shape, strides = integers((size,)), integers((stride,))
    offset = input._offset if offset is None else operator.index(offset)
    if len(shape) != len(strides):
        raise RuntimeError("mismatch in length of strides and shape")
    if min(strides, default=0) < 0:
        raise RuntimeError(
            f"as_strided: Negative strides are not supported at the moment, got strides: {list(strides)}"
        )
    rebinding.check_geometry(shape, offset)
    needed = rebinding.bytes_reached(placed(input._window, shape, strides, offset))
    available = rebinding.catch_up_with_storage(input)
    if needed > available:
        raise RuntimeError(
            f"setStorage: sizes {list(shape)}, strides {list(strides)}, storage offset {offset}, and itemsize "
            f"{input.dtype.itemsize} requiring a storage size of {needed} are out of bounds for storage of "
            f"size {available}"
        )
    return shape, strides, offset


def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """Any window on the tensor's storage. The offset counts from the storage's start, and defaults to the tensor's."""
    return AS_STRIDED(input, *storage_geometry(input, size, stride, storage_offset))


class Methods:
    as_strided = as_strided
    diagonal = diagonal
    narrow = narrow
    select = select
    unfold = unfold
