"""Join tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from eagergrad._autograd import joins
from eagergrad._autograd.primitives import STACK
from eagergrad._backend.promotion import can_cast
from eagergrad._core import layouts
from eagergrad._core.geometry import Shape, contiguous_strides
from eagergrad._core.spec import Spec
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.reductions.dims import Axis, respelled

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cat", "column_stack", "concat", "concatenate", "dstack", "hstack", "row_stack", "stack", "vstack"]


def _has_channels_inside(spec: Spec) -> bool:
    """Whether the strides grow in channels-last order. The tensor may be a slice; a tie means contiguous."""
    reach = 0
    for dim in (1, *range(spec.ndim - 1, 1, -1), 0):
        if spec.strides[dim] < reach or (dim == 0 and reach == spec.strides[1]):
            return False
        reach = spec.strides[dim] * spec.shape[dim]
    return spec.numel > 0 and spec.strides[1] > 0


def _cat_layout(operands: Sequence[Spec], shape: Shape, options: Any) -> Shape:
    for format, rank in layouts.CHANNELS_LAST_RANK.items():
        if all(spec.ndim == rank and _has_channels_inside(spec) for spec in operands):
            return layouts.format_strides(shape, format)
    return contiguous_strides(shape)


CAT = joins.Join("cat", joins.concatenated, joins.pieces, layout=_cat_layout)


def tensor_list(name: str, tensors: Any) -> Sequence[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}")
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, TensorBase):
            raise TypeError(f"expected Tensor as element {position} in argument 0, but got {type(tensor).__name__}")
    return tensors


def some_tensors(name: str, tensors: Any) -> Sequence[Tensor]:
    if not tensor_list(name, tensors):
        raise RuntimeError(f"{name} expects a non-empty TensorList")
    return tensors


def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None, **numpy: Unpack[Axis]) -> Tensor:
    """Join tensors along a dim that they have.

    Args:
        tensors: a sequence of tensors, whose shapes may differ only in `dim`.

    Example:
        >>> torch.cat([torch.ones(2, 3), torch.ones(2, 5)], dim=1).shape
        torch.Size([2, 8])
    """
    if not tensor_list("cat", tensors):
        raise ValueError("torch.cat(): expected a non-empty list of Tensors")
    if out is not None and isinstance(out, TensorBase) and not all(can_cast(t.dtype, out.dtype) for t in tensors):
        raise TypeError(f"torch.cat(): input types can't be cast to the desired output type {out.dtype._label}")
    return CAT(*tensors, dim=respelled("cat", numpy, dim, 0) if numpy else dim, out=out)


def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None, **numpy: Unpack[Axis]) -> Tensor:
    """Join tensors of one shape along a new dim.

    Args:
        tensors: a sequence of tensors.
        dim: where the new dim goes in the result.

    Example:
        >>> torch.stack([torch.ones(3, 4), torch.zeros(3, 4)], dim=1).shape
        torch.Size([3, 2, 4])
    """
    some_tensors("stack", tensors)
    return STACK(*tensors, dim=respelled("stack", numpy, dim, 0) if numpy else dim, out=out)


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim >= 2 else tensor.reshape(1, tensor.numel())


def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 1, or end to end if the tensors are vectors."""
    parts = [each if each.ndim else each.reshape(1) for each in some_tensors("hstack", tensors)]
    return CAT(*parts, dim=0 if parts[0].ndim == 1 else 1, out=out)


def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 0. Vectors count as rows."""
    return CAT(*map(_as_matrix, some_tensors("vstack", tensors)), dim=0, out=out)


def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 2. Rows and matrices count as one layer."""
    parts = [each if each.ndim > 2 else _as_matrix(each).unsqueeze(2) for each in some_tensors("dstack", tensors)]
    return CAT(*parts, dim=2, out=out)


def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 1. Vectors count as columns."""
    parts = [each if each.ndim > 1 else each.reshape(each.numel(), 1) for each in some_tensors("column_stack", tensors)]
    return CAT(*parts, dim=1, out=out)


concat = concatenate = cat
row_stack = vstack
