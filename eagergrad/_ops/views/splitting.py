"""Cut a tensor into several views."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import primitives
from eagergrad._autograd.views import MultiView
from eagergrad._backend import dtypes
from eagergrad._core import host
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._core.spec import Window
from eagergrad._core.tensor import TensorBase, new_counter
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.reductions.dims import respelled
from eagergrad._ops.shaping.joining import CAT
from eagergrad._ops.views.slicing import SLICE, selected, sliced

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "chunk", "dsplit", "hsplit", "split", "split_with_sizes", "tensor_split", "unbind", "unsafe_chunk", "unsafe_split",
    "unsafe_split_with_sizes", "vsplit",
]  # fmt: skip


def _pieces(window: Window, sizes: Shape, dim: int) -> list[Window]:
    if min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes have only non-negative entries, but got split_sizes={list(sizes)}"
        )
    if sum(sizes) != window.shape[dim]:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes to sum exactly to {window.shape[dim]} (input tensor's size at "
            f"dimension {dim}), but got split_sizes={list(sizes)}"
        )
    return [sliced(window, dim, end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)]


def _rows(window: Window, dim: int) -> list[Window]:
    return [selected(window, dim, index) for index in range(window.shape[dim])]


SPLIT = MultiView("split", _pieces, CAT, "SplitBackward0")
SPLIT_WITH_SIZES = MultiView("split_with_sizes", _pieces, CAT, "SplitWithSizesBackward0")
UNBIND = MultiView("unbind", _rows, primitives.STACK, "UnbindBackward0")


def _dim_to_split(name: str, input: Tensor, dim: int) -> int:
    check_tensors(name, input=input)
    if not input.ndim:
        raise RuntimeError(f"{name} expects at least a 1-dimensional tensor")
    return wrap_dim(dim, input.ndim)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces along a dim, of one size or of the sizes listed.

    Example:
        >>> torch.split(torch.arange(5), 3)
        (tensor([0, 1, 2]), tensor([3, 4]))
        >>> torch.split(torch.arange(5), [1, 4])
        (tensor([0]), tensor([1, 2, 3, 4]))
    """
    dim = _dim_to_split("split", tensor, dim)
    if isinstance(split_size_or_sections, Sequence):
        return SPLIT_WITH_SIZES(tensor, integers(split_size_or_sections), dim)
    size, total = operator.index(split_size_or_sections), tensor.shape[dim]
    if size < 0:
        raise RuntimeError(f"split expects split_size be non-negative, but got split_size={size}")
    if size == 0 and total:
        raise RuntimeError(f"split_size can only be 0 if dimension size is 0, but got dimension size of {total}")
    return SPLIT(tensor, tuple(min(size, total - start) for start in range(0, total or 1, size or 1)), dim)


def _split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces along a dim, of one size or of the sizes listed."""
    return split(input, split_size, dim)


def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces along a dim, of the sizes listed."""
    return split(input, list(split_sizes), dim)


def chunk(input: Tensor, chunks: int, dim: int = 0, *, axis: int | None = None) -> tuple[Tensor, ...]:
    """Views of at most `chunks` equal pieces along a dim; the last may be smaller.

    Example:
        >>> query, key, value = torch.chunk(torch.ones(2, 12), 3, dim=-1)
        >>> query.shape
        torch.Size([2, 4])
    """
    if axis is not None:
        dim = respelled("chunk", {"axis": axis}, dim, 0)
    dim = _dim_to_split("chunk", input, dim)
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    return split(input, -(-input.shape[dim] // chunks) or [0] * chunks, dim)


def _untied(pieces: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    for piece in pieces:
        if piece._autograd_meta is not None:
            piece._autograd_meta.base = None
        if piece._counter is not None:
            piece._counter = new_counter()
    return pieces


def unsafe_split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    """`split`, but the tape takes the pieces for separate tensors. Write to them or to the input, never to both."""
    return _untied(split(input, split_size, dim))


def unsafe_split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """`split_with_sizes`, with pieces like those of `unsafe_split`."""
    return _untied(split_with_sizes(input, split_sizes, dim))


def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """`chunk`, with pieces like those of `unsafe_split`."""
    return _untied(chunk(input, chunks, dim))


def unbind(input: Tensor, dim: int = 0, *, axis: int | None = None) -> tuple[Tensor, ...]:
    """A view of each position along a dim."""
    if axis is not None:
        dim = respelled("unbind", {"axis": axis}, dim, 0)
    check_tensors("unbind", input=input)
    return UNBIND(input, input._existing_dim(dim))


def _cuts_from_tensor(given: Tensor) -> int | list[int]:
    expected = "tensor_split expected tensor_indices_or_sections to"
    if given.dtype is not dtypes.int64:
        raise RuntimeError(f"{expected} have dtype of long, but got {given.dtype._label}")
    if given.ndim > 1:
        raise RuntimeError(
            f"{expected} be a zero-dimensional or one-dimensional tensor, but got a tensor with {given.ndim} dims"
        )
    return host.download(given).tolist()


def _one_of(name: str, *spellings: Any) -> Any:
    """PyTorch names this argument after its type."""
    given = [value for value in spellings if value is not None]
    if len(given) != 1:
        raise TypeError(f"{name}() received an invalid combination of arguments: give either sections or indices")
    return given[0]


def tensor_split(
    input: Tensor,
    tensor_indices_or_sections: int | Sequence[int] | Tensor | None = None,
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Views of a number of nearly equal pieces along a dim, or of the pieces between some indices."""
    check_tensors("tensor_split", input=input)
    if not input.ndim:
        raise RuntimeError("tensor_split expected at least a 1-dimensional tensor, but got a tensor with 0 dims")
    dim = wrap_dim(dim, input.ndim)
    cuts = _one_of("tensor_split", tensor_indices_or_sections, sections, indices)
    if isinstance(cuts, TensorBase):
        cuts = _cuts_from_tensor(cuts)  # type: ignore[arg-type]
    if not isinstance(cuts, Sequence):
        count = operator.index(cuts)
        if count <= 0:
            raise RuntimeError(f"number of sections must be larger than 0, got {count}")
        size, longer = divmod(input.shape[dim], count)
        cuts = [piece * size + min(piece, longer) for piece in range(1, count)]
    bounds = itertools.pairwise((0, *integers(cuts), None))
    return tuple(SLICE(input, dim, start, stop, 1) for start, stop in bounds)


def _even_split(name: str, dim: int, least_ndim: int) -> Callable[..., tuple[Tensor, ...]]:
    def function(
        input: Tensor, sections: int | Sequence[int] | None = None, *, indices: Sequence[int] | None = None
    ) -> tuple[Tensor, ...]:
        check_tensors(name, input=input)
        if input.ndim < least_ndim:
            raise RuntimeError(
                f"torch.{name} requires a tensor with at least {least_ndim} dimension, "
                f"but got a tensor with {input.ndim} dimensions!"
            )
        cuts, along = _one_of(name, sections, indices), min(dim, input.ndim - 1)
        if isinstance(cuts, str):
            raise TypeError(f"{name}() received an invalid combination of arguments: got a str")
        if not isinstance(cuts, Sequence) and (operator.index(cuts) == 0 or input.shape[along] % cuts):
            raise RuntimeError(
                f"torch.{name} attempted to split along dimension {along}, but the size of the dimension "
                f"{input.shape[along]} is not divisible by the split_size {cuts}!"
            )
        return tensor_split(input, cuts, along)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`tensor_split` along dim {dim}, where a number of sections must divide it evenly."
    return function


vsplit, hsplit, dsplit = _even_split("vsplit", 0, 2), _even_split("hsplit", 1, 1), _even_split("dsplit", 2, 3)


class Methods:
    chunk = chunk
    dsplit = dsplit
    hsplit = hsplit
    split = _split_method
    split_with_sizes = split_with_sizes
    tensor_split = tensor_split
    unbind = unbind
    unsafe_chunk = unsafe_chunk
    unsafe_split = unsafe_split
    unsafe_split_with_sizes = unsafe_split_with_sizes
    vsplit = vsplit
