"""Rules for the primitives that move elements."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from eagergrad._runtime.padding.operand import (
    NoRule,
    Operand,
    Size,
    Step,
    is_fixed,
    masked,
    placed,
    positions,
    resized,
    taken,
    window,
    with_size,
)


def reshape(step: Step, x: Operand) -> Any:
    """Dims that the reshape keeps stay as they are. The run of dims between them is gathered by flat index."""
    if step.params.get("dimensions") is not None:
        raise NoRule
    if 0 in x.array.shape:
        return jnp.zeros(step.shapes[0], x.array.dtype)
    old, new = _long_dims(x.sizes, x.array.shape), _long_dims(step.sizes[0], step.shapes[0])
    before, after = 1, 1
    while old and new and _is_same(old[0][0], new[0][0]):
        before *= old.pop(0)[1]
        del new[0]
    while old and new and _is_same(old[-1][0], new[-1][0]):
        after *= old.pop()[1]
        del new[-1]
    flat, length = x.array.reshape(before, -1, after), math.prod(padded for _, padded in new)
    if all(is_fixed(size) for size, _ in (*old[1:], *new[1:])):  # the true elements come first, on both sides
        return resized(flat, (before, length, after)).reshape(step.shapes[0])
    true_index = _rebased(positions([length]), [padded for _, padded in new], [size for size, _ in new])
    index = _rebased(true_index, [size for size, _ in old], [padded for _, padded in old])
    return taken(flat, index, 1).reshape(step.shapes[0])


def _long_dims(sizes: Sequence[Size], shape: Sequence[int]) -> list[tuple[Size, int]]:
    return [(size, padded) for size, padded in zip(sizes, shape, strict=True) if padded != 1]


def _is_same(size: Size, other: Size) -> bool:
    return size == other if is_fixed(size) and is_fixed(other) else size is other


def _rebased(index: Any, old: Sequence[Size], new: Sequence[Size]) -> Any:
    """From an element's flat index in an array of one shape, to that of the same coordinates in another."""
    result, unit = jnp.zeros_like(index), 1
    for old_size, new_size in zip(reversed(old), reversed(new), strict=True):
        divisor = jnp.asarray(old_size, np.int32)
        result, index, unit = result + lax.rem(index, divisor) * unit, lax.div(index, divisor), unit * new_size
    return result


def _offsets(sizes: Sequence[Size]) -> Iterator[Size]:
    return itertools.accumulate(sizes[:-1], initial=0)


def concatenate(step: Step, *pieces: Operand) -> Any:
    axis, shape = step.params["dimension"], step.shapes[0]
    if not any(piece.padded([axis]) for piece in pieces):
        return resized(step.bind(*(piece.array for piece in pieces)), shape)
    result = resized(pieces[0].array, shape)
    for piece, start in list(zip(pieces, _offsets([piece.sizes[axis] for piece in pieces]), strict=True))[1:]:
        result = placed(result, piece, with_size((0,) * len(shape), axis, start))
    return result


def split(step: Step, x: Operand) -> Any:
    axis = step.params["axis"]
    starts = _offsets([sizes[axis] for sizes in step.sizes])
    return [window(x.array, axis, start, shape[axis]) for start, shape in zip(starts, step.shapes, strict=True)]


def static_slice(step: Step, x: Operand) -> Any:
    array, strides = x.array, step.params["strides"] or (1,) * len(x.sizes)
    for axis, (start, length, stride) in enumerate(zip(step.numbers, step.shapes[0], strides, strict=True)):
        array = window(array, axis, start, length, int(stride))
    return array


def _wide(indices: Any) -> Any:
    if indices.dtype == np.uint64:
        raise NoRule
    return jnp.asarray(indices).astype(np.int64)


def _clamped(starts: Sequence[Operand], sizes: Sequence[Size], lengths: Sequence[Size]) -> list[Size]:
    """As XLA would have, had it known the true sizes."""
    return [
        0 if _is_same(size, length) else jnp.clip(_wide(start.array), 0, size - length).astype(np.int32)
        for start, size, length in zip(starts, sizes, lengths, strict=True)
    ]


def dynamic_slice(step: Step, x: Operand, *starts: Operand) -> Any:
    array, shape = x.array, step.shapes[0]
    for axis, start in enumerate(_clamped(starts, x.sizes, step.sizes[0])):
        if is_fixed(step.sizes[0][axis]) and not is_fixed(start):
            array = lax.dynamic_slice_in_dim(array, start, shape[axis], axis)
        else:
            array = window(array, axis, start, shape[axis])
    return array


def dynamic_update_slice(step: Step, x: Operand, update: Operand, *starts: Operand) -> Any:
    return placed(x.array, update, _clamped(starts, x.sizes, update.sizes))


def pad(step: Step, x: Operand, fill: Operand) -> Any:
    if 0 in x.array.shape:
        return jnp.full(step.shapes[0], fill.array)
    array = x.array
    for axis, (low, gap) in enumerate(zip(step.numbers[::2], step.numbers[1::2], strict=True)):
        if _is_same(low, 0) and _is_same(gap, 0) and _is_same(x.sizes[axis], step.sizes[0][axis]):
            continue
        distance = positions([step.shapes[0][axis]]) - low
        source = distance // (gap + 1)
        is_element = (distance >= 0) & (source * (gap + 1) == distance) & (source < x.sizes[axis])
        array = taken(array, source, axis)
        array = lax.select(
            lax.broadcast_in_dim(is_element, array.shape, [axis]), array, jnp.full(array.shape, fill.array)
        )
    return array


def reverse(step: Step, x: Operand) -> Any:
    array = x.array
    for axis in step.params["dimensions"]:
        array = taken(array, x.sizes[axis] - 1 - positions([array.shape[axis]]), axis)
    return array


def _bounded(x: Operand, indices: Operand, axes: Sequence[int], lengths: Sequence[Size], clips: bool) -> Any:
    """Starts of windows that never reach into the pad of `x`. Unless it `clips`, those out of bounds become -1."""
    if not axes or not all(is_fixed(lengths[axis]) for axis in axes):
        raise NoRule
    starts = _wide(indices.array)
    last = jnp.stack([jnp.asarray(x.sizes[axis] - lengths[axis], np.int64) for axis in axes])
    last = jnp.broadcast_to(last, starts.shape)
    return jnp.clip(starts, 0, last) if clips else jnp.where(starts > last, -1, starts)


def _window_lengths(rank: int, absent: Sequence[int], lengths: Sequence[Size]) -> list[Size]:
    """For each dim of the indexed array. A window has no dim for those that are `absent`."""
    supply = iter(lengths)
    return [1 if axis in absent else next(supply) for axis in range(rank)]


_NO_PROMISES = {"unique_indices": False, "indices_are_sorted": False}  # the pad of the indices would break them


def gather(step: Step, x: Operand, indices: Operand) -> Any:
    dims, mode = step.params["dimension_numbers"], step.params["mode"]
    if 0 in x.array.shape or mode == lax.GatherScatterMode.ONE_HOT:
        raise NoRule
    spread = functools.partial(_window_lengths, len(x.sizes), (*dims.collapsed_slice_dims, *dims.operand_batching_dims))
    lengths, padded = (spread([each[axis] for axis in dims.offset_dims]) for each in (step.sizes[0], step.shapes[0]))
    starts = _bounded(x, indices, dims.start_index_map, lengths, mode != lax.GatherScatterMode.FILL_OR_DROP)
    return step.bind(x.array, starts, slice_sizes=tuple(padded), **_NO_PROMISES)


def scatter(step: Step, x: Operand, indices: Operand, updates: Operand) -> Any:
    dims, mode = step.params["dimension_numbers"], step.params["mode"]
    absent = (*dims.inserted_window_dims, *dims.operand_batching_dims)
    lengths = _window_lengths(len(x.sizes), absent, [updates.sizes[axis] for axis in dims.update_window_dims])
    # The pad of a window must land in the pad of `x`.
    if not all(is_fixed(length) or length is size for length, size in zip(lengths, x.sizes, strict=True)):
        raise NoRule
    starts = _bounded(x, indices, dims.scatter_dims_to_operand_dims, lengths, mode == lax.GatherScatterMode.CLIP)
    starts = masked(Operand(starts, indices.sizes), range(starts.ndim), -1)
    return step.bind(x.array, starts, updates.array, mode=lax.GatherScatterMode.FILL_OR_DROP, **_NO_PROMISES)
