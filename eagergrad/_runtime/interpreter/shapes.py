"""JAX's primitives that move elements about, on NumPy. Each gives a view where it can."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eagergrad._runtime.interpreter.elementwise import Array
from eagergrad._runtime.interpreter.meter import Unsupported

Shape = Sequence[int]


def broadcast_in_dim(x: Array, *, shape: Shape, broadcast_dimensions: Shape) -> Array:
    sizes = [1] * len(shape)
    for size, dim in zip(x.shape, broadcast_dimensions, strict=True):
        sizes[dim] = size
    x = x.reshape(sizes)
    return x if x.shape == shape else np.broadcast_to(x, shape)


def iota(*, dtype: Any, shape: Shape, dimension: int) -> Array:
    counted = np.arange(shape[dimension], dtype=dtype if dtype.kind in "iu" else np.int64).astype(dtype, copy=False)
    return broadcast_in_dim(counted, shape=shape, broadcast_dimensions=(dimension,))


def reshape(x: Array, *, new_sizes: Shape, dimensions: Shape | None = None) -> Array:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


def bitcast_convert_type(x: Array, *, new_dtype: Any) -> Array:
    if x.dtype.itemsize == new_dtype.itemsize:
        return x.view(new_dtype)
    if x.dtype.itemsize > new_dtype.itemsize:
        return np.ravel(x).view(new_dtype).reshape(*x.shape, x.dtype.itemsize // new_dtype.itemsize)
    return np.ravel(x).view(new_dtype).reshape(x.shape[:-1])


def strided_slice(x: Array, *, start_indices: Shape, limit_indices: Shape, strides: Shape | None = None) -> Array:
    return x[tuple(map(slice, start_indices, limit_indices, strides or itertools.repeat(1)))]


def _window(x: Array, starts: Sequence[Array], sizes: Shape) -> tuple[slice, ...]:
    """A window that would stick out is moved inside."""
    firsts = [min(max(int(start), 0), full - size) for start, size, full in zip(starts, sizes, x.shape, strict=True)]
    return tuple([slice(first, first + size) for first, size in zip(firsts, sizes, strict=True)])


def dynamic_slice(x: Array, *starts: Array, slice_sizes: Shape) -> Array:
    return x[_window(x, starts, slice_sizes)]


def dynamic_update_slice(x: Array, update: Array, *starts: Array) -> Array:
    result = np.array(x, order="C")
    result[_window(x, starts, update.shape)] = update
    return result


def pad(x: Array, value: Array, *, padding_config: Sequence[Shape]) -> Array:
    shape, inside, kept = [], [], []
    for size, (low, high, gap) in zip(x.shape, padding_config, strict=True):
        start, extent = max(low, 0), max((size - 1) * (gap + 1) + 1, 0)
        shape.append(start + extent + max(high, 0))
        inside.append(slice(start, start + extent, gap + 1))
        kept.append(slice(start - low, start + extent + high))
    if tuple(shape) != x.shape:
        padded = np.full(shape, value, x.dtype)
        padded[tuple(inside)] = x
        x = padded
    return x[tuple(kept)]


def split(x: Array, *, sizes: Shape, axis: int) -> list[Array]:
    ends = itertools.accumulate(sizes)
    return [x[(*[slice(None)] * axis, slice(end - size, end))] for size, end in zip(sizes, ends, strict=True)]


def _starts(
    shape: Shape, indices: Array, sizes: Shape, indexed: Shape, batched: Shape, index_batches: Shape
) -> tuple[list[Array], Array]:
    """Where each window starts in each dim, moved inside; and whether it was inside to begin with."""
    batch = indices.shape[:-1]
    starts, is_inside = [np.zeros(batch, np.intp)] * len(shape), np.ones(batch, bool)
    for number, dim in enumerate(indexed):
        given = indices[..., number].astype(np.intp)
        starts[dim] = given.clip(0, shape[dim] - sizes[dim])
        is_inside &= starts[dim] == given
    for dim, axis in zip(batched, index_batches, strict=True):
        starts[dim] = iota(dtype=np.dtype(np.intp), shape=batch, dimension=axis)
    return starts, is_inside


def gather(
    x: Array, indices: Array, *, dimension_numbers: Any, slice_sizes: Shape, mode: Any, fill_value: Any
) -> Array:
    if not x.size or not x.ndim:
        raise Unsupported("a gather from no elements, or from a scalar")
    dims = dimension_numbers
    batched = dims.operand_batching_dims
    starts, is_inside = _starts(
        x.shape, indices, slice_sizes, dims.start_index_map, batched, dims.start_indices_batching_dims
    )
    kept = [size for dim, size in enumerate(slice_sizes) if dim not in (*dims.collapsed_slice_dims, *batched)]
    result = sliding_window_view(x, tuple(slice_sizes))[tuple(starts)].reshape((*is_inside.shape, *kept))
    if mode.name == "FILL_OR_DROP" and not is_inside.all():
        result = np.where(is_inside.reshape(is_inside.shape + (1,) * len(kept)), result, x.dtype.type(fill_value))
    return np.moveaxis(result, range(is_inside.ndim, result.ndim), dims.offset_dims)


def scatter_flat(x: Array, positions: Array, updates: Array, combine: np.ufunc | None) -> Array:
    """A copy of `x` with the updates at these flat positions. Without `combine`, the last one at each wins."""
    result = np.array(x, order="C")
    if combine is None:
        result.reshape(-1)[np.ravel(positions)] = np.ravel(updates)
    else:
        combine.at(result.reshape(-1), np.ravel(positions), np.ravel(updates))  # fast only in one dim
    return result


def _scatter(combine: np.ufunc | None) -> Callable[..., Array]:
    def scatter(x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any) -> Array:
        if not x.size or not updates.size:
            return x
        dims, batch = dimension_numbers, indices.shape[:-1]
        updates = np.moveaxis(updates, dims.update_window_dims, range(len(batch), updates.ndim))
        window, batched = iter(updates.shape[len(batch) :]), dims.operand_batching_dims
        sizes = [1 if dim in (*dims.inserted_window_dims, *batched) else next(window) for dim in range(x.ndim)]
        starts, is_inside = _starts(
            x.shape, indices, sizes, dims.scatter_dims_to_operand_dims, batched, dims.scatter_indices_batching_dims
        )
        first, offsets = np.zeros(batch, np.intp), np.zeros((), np.intp)
        for dim, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            stride = math.prod(x.shape[dim + 1 :])
            first, offsets = first + start * stride, np.add.outer(offsets, np.arange(size) * stride)
        positions, updates = np.add.outer(np.ravel(first), offsets.ravel()), updates.reshape(is_inside.size, -1)
        if mode.name != "CLIP" and not is_inside.all():
            positions, updates = positions[np.ravel(is_inside)], updates[np.ravel(is_inside)]
        return scatter_flat(x, positions, updates, combine)

    return scatter


# They return views, at no cost per element.
VIEWS: dict[str, Callable[..., Any]] = {
    "bitcast_convert_type": bitcast_convert_type,
    "broadcast_in_dim": broadcast_in_dim,
    "dynamic_slice": dynamic_slice,
    "optimization_barrier": lambda *xs: xs,
    "reshape": reshape,
    "rev": lambda x, *, dimensions: np.flip(x, dimensions),
    "slice": strided_slice,
    "split": split,
    "squeeze": lambda x, *, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, *, permutation: x.transpose(permutation),
    "unstack": lambda x, *, axis: list(np.moveaxis(x, axis, 0)),
}
COPIES: dict[str, Callable[..., Any]] = {
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "dynamic_update_slice": dynamic_update_slice,
    "gather": gather,
    "iota": iota,
    "pad": pad,
    "scatter": _scatter(None),
    "scatter-add": _scatter(np.add),
    "scatter-max": _scatter(np.maximum),
    "scatter-min": _scatter(np.minimum),
    "scatter-mul": _scatter(np.multiply),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "tile": lambda x, *, reps: np.tile(x, reps),
}
