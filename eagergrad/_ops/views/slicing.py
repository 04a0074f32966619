"""Views of a part of a tensor."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import primitives
from eagergrad._autograd.views import MultiView, View
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._core.spec import TensorType, Window, tensor_type
from eagergrad._ops.forms import integers
from eagergrad._ops.shaping.joining import CAT
from eagergrad._ops.views.reshaping import keep_dims

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["chunk", "narrow", "select", "split", "unbind"]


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


def _pieces(window: Window, sizes: Shape, dim: int) -> list[Window]:
    if min(sizes, default=0) < 0 or sum(sizes) != window.shape[dim]:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes to sum exactly to {window.shape[dim]} (input tensor's size at "
            f"dimension {dim}) and to be non-negative, but got split_sizes={list(sizes)}"
        )
    return [sliced(window, dim, end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)]


def _or_zeros(grad: Any, source: TensorType, shape: Shape) -> Any:
    return primitives.full(tensor_type(shape, source.dtype, source.device), 0) if grad is None else grad


def _join_pieces(grads: Sequence[Any], source: TensorType, sizes: Shape, dim: int) -> Any:
    shapes = [replaced(source.shape, dim, size) for size in sizes]
    return CAT(*(_or_zeros(grad, source, shape) for grad, shape in zip(grads, shapes, strict=True)), dim=dim)


def _rows(window: Window, dim: int) -> list[Window]:
    return [selected(window, dim, index) for index in range(window.shape[dim])]


def _join_rows(grads: Sequence[Any], source: TensorType, dim: int) -> Any:
    shape = (*source.shape[:dim], *source.shape[dim + 1 :])
    return primitives.STACK(*(_or_zeros(grad, source, shape) for grad in grads), dim=dim)


SELECT = View("select", selected)
NARROW = View("narrow", _narrowed, "SliceBackward0")
SPLIT = MultiView("split", _pieces, _join_pieces, "SplitBackward0")
SPLIT_WITH_SIZES = MultiView("split_with_sizes", _pieces, _join_pieces, "SplitWithSizesBackward0")
UNBIND = MultiView("unbind", _rows, _join_rows, "UnbindBackward0")


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one position along a dim, without that dim."""
    return SELECT(input, dim, operator.index(index))


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` positions along a dim."""
    return NARROW(input, dim, operator.index(start), operator.index(length))


def _dim_to_split(name: str, input: Tensor, dim: int) -> int:
    if not input.ndim:
        raise RuntimeError(f"{name} expects at least a 1-dimensional tensor")
    return wrap_dim(dim, input.ndim)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces along a dim, of one size or of the sizes listed."""
    dim = _dim_to_split("split", tensor, dim)
    if isinstance(split_size_or_sections, Sequence):
        return SPLIT_WITH_SIZES(tensor, integers(split_size_or_sections), dim)
    size, total = operator.index(split_size_or_sections), tensor.shape[dim]
    if size < 0:
        raise RuntimeError(f"split expects split_size be non-negative, but got split_size={size}")
    if size == 0 and total:
        raise RuntimeError(f"split_size can only be 0 if dimension size is 0, but got dimension size of {total}")
    return SPLIT(tensor, tuple(min(size, total - start) for start in range(0, total or 1, size or 1)), dim)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` equal pieces along a dim; the last may be smaller."""
    dim = _dim_to_split("chunk", input, dim)
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    return split(input, -(-input.shape[dim] // chunks) or [0] * chunks, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each position along a dim."""
    return UNBIND(input, input._existing_dim(dim))


class Methods:
    chunk = chunk
    narrow = narrow
    select = select
    split = split
    unbind = unbind
