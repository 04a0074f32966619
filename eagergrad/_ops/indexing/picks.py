"""Read and write by index tensors and masks, once a key's ints and slices have been dealt with."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import inplace, primitives
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._backend import devices, dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._core import geometry, host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.indexing.advanced import INDEX, INDEX_PUT, MASK_PUT
from eagergrad._ops.transfers import to_device
from eagergrad._ops.views.slicing import as_strided

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["index_put"]

# Index tensors and masks, each by the first dim that it applies to.
Picks = dict[int, Any]
_MASK_DTYPES = (dtypes.bool_, dtypes.uint8)


def is_mask(item: Any) -> bool:
    return isinstance(item, TensorBase) and item._spec.dtype in _MASK_DTYPES


def _checked(x: Tensor, picks: Picks) -> Picks:
    """The picks, on the tensor's device."""
    for dim, index in picks.items():
        if index.dtype not in (dtypes.int64, dtypes.int32, *_MASK_DTYPES):
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
        if index.device is not x.device and index.device is not devices.CPU:
            raise RuntimeError(
                f"indices should be either on cpu or on the same device as the indexed tensor ({x.device})"
            )
        if index.dtype is dtypes.uint8 and index.ndim:
            warnings.warn(
                "indexing with dtype torch.uint8 is now deprecated, please use torch.bool.", stacklevel=caller_level()
            )
        for axis, size in enumerate(index.shape) if is_mask(index) else ():
            if size != x.shape[dim + axis]:
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} at index {axis} does not match the shape of the "
                    f"indexed tensor {list(x.shape)} at index {dim + axis}"
                )
    return {dim: to_device(index, x.device) for dim, index in picks.items()}


def _without_masks(picks: Picks) -> Picks:
    """A mask becomes the positions of its true elements. Their number is a shape, so the host has to read it."""
    indices = {}
    for dim, index in picks.items():
        if is_mask(index):
            for axis, positions in enumerate(np.atleast_1d(host.download(index)).nonzero()):
                indices[dim + axis] = host.upload(positions.astype(np.int64), index.device)
        else:
            indices[dim] = index
    return indices


def take(x: Tensor, picks: Picks) -> Tensor:
    indices = _without_masks(_checked(x, picks))
    return INDEX(x, *indices.values(), dims=tuple(indices))


def put(x: Tensor, picks: Picks, values: Any, accumulate: bool) -> None:
    """`values` is a tensor, or a number that fits the dtype."""
    picks = _checked(x, picks)
    is_tensor = isinstance(values, TensorBase)
    if is_tensor and values.device is not x.device and values.numel() == 1:
        values = primitives.convert(values, values.dtype, x.device)
    (dim, first), *others = picks.items()
    fills_mask = not others and is_mask(first) and (not is_tensor or values.numel() == 1)
    if is_tensor and values.dtype is not x.dtype and (accumulate or not fills_mask):
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {x.dtype._label} for the destination "
            f"and {values.dtype._label} for the source."
        )
    tracked = is_recording() and (requires_grad(x) or requires_grad(values))
    inplace.check_writable(x, tracked)
    if not fills_mask:
        inplace.check_disjoint(x, (values, *picks.values()), allow_same=False)
    if not tracked and inplace.overlaps_itself(x._spec):
        _put_through_storage(x, picks, values, accumulate)
    elif fills_mask:
        MASK_PUT(x, values, first, dim=dim, accumulate=accumulate, out=IN_PLACE)
    else:
        indices = _without_masks(picks)
        INDEX_PUT(x, values, *indices.values(), dims=tuple(indices), accumulate=accumulate, out=IN_PLACE)


def _put_through_storage(x: Tensor, picks: Picks, values: Any, accumulate: bool) -> None:
    """Writing back a window that shows an element twice could undo the write, so address the storage instead."""
    warnings.warn(
        "Use of index_put_ on expanded tensors is deprecated. Please clone() the tensor first.",
        stacklevel=caller_level(),
    )
    indices = _without_masks(picks)
    every_position = host.upload(inplace.positions_in_storage(x._spec), x.device)
    positions = INDEX(every_position, *indices.values(), dims=tuple(indices))
    span = as_strided(x, (geometry.extent(x.shape, x._spec.strides),), (1,))
    INDEX_PUT(span, values, positions, dims=(0,), accumulate=accumulate, out=IN_PLACE)


def _leading_picks(name: str, input: Tensor, indices: Sequence[Tensor]) -> Picks:
    if not isinstance(indices, list | tuple):
        raise TypeError(f"{name}(): argument 'indices' must be tuple of Tensors, not {type(indices).__name__}")
    if not indices:
        raise RuntimeError(f"{name}(): at least one index must be provided")
    picks, dim = {}, 0
    for position, index in enumerate(indices):
        if not isinstance(index, TensorBase):
            raise TypeError(f"expected Tensor as element {position} in argument 0, but got {type(index).__name__}")
        picks[dim] = index
        dim += (index.ndim or 1) if is_mask(index) else 1
    if dim > input.ndim:
        raise IndexError(f"too many indices for tensor of dimension {input.ndim} (got {dim})")
    return picks


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`. With `accumulate` the values are added, once for each time that an index occurs."""
    check_tensors("index_put_", input=input, values=values)
    put(input, _leading_picks("index_put_", input, indices), values, bool(accumulate))
    return input


@as_one_op("index_put")
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`index_put_` on a copy."""
    check_tensors("index_put", input=input, values=values)
    return index_put_(primitives.clone(input), indices, values, accumulate)


class Methods:
    index_put = index_put
    index_put_ = index_put_
