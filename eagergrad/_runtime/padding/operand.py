"""A padded array inside a program, and the few moves that the rules are made of."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# An `int` if it is compiled in, and else a traced int32. Sizes that are one object are equal, though others may be too.
Size = Any


class NoRule(Exception):
    """Padding is not known to be safe here, so the call is compiled for its exact sizes."""


class Operand(NamedTuple):
    array: Any
    sizes: tuple[Size, ...]  # the true ones. A dim whose size is compiled in has no pad.

    def padded(self, axes: Iterable[int]) -> list[int]:
        return [axis for axis in axes if not is_fixed(self.sizes[axis])]


class Step(NamedTuple):
    """One equation, without any of the sizes that it was traced for."""

    primitive: Any
    params: dict[str, Any]
    numbers: Sequence[Size]  # see `outline.SIZE_PARAMS`
    shapes: Sequence[tuple[int, ...]]  # of its results, with their pads
    sizes: Sequence[tuple[Size, ...]]  # and without

    def bind(self, *arrays: Any, **changes: Any) -> Any:
        return self.primitive.bind(*arrays, **{**self.params, **changes})


def is_fixed(size: Size) -> bool:
    return type(size) is int


def positions(shape: Sequence[int], axis: int = 0) -> jax.Array:
    return lax.broadcasted_iota(np.int32, tuple(shape), axis)


def masked(operand: Operand, axes: Iterable[int], fill: Any) -> Any:
    """The array, with `fill` in the pads of these axes."""
    array = operand.array
    inside = [positions(array.shape, axis) < operand.sizes[axis] for axis in operand.padded(axes)]
    if not inside:
        return array
    return lax.select(functools.reduce(lax.bitwise_and, inside), array, jnp.full(array.shape, fill, array.dtype))


def filler(dtype: Any) -> np.ndarray[Any, Any]:
    """What a new pad holds. Nothing may depend on it."""
    return np.zeros((), dtype)


def resized(array: Any, shape: Sequence[int]) -> Any:
    """Cut or extended at the end of each axis."""
    if array.shape == tuple(shape):
        return array
    array = lax.slice(array, (0,) * array.ndim, tuple(map(min, array.shape, shape)))
    return lax.pad(array, filler(array.dtype), [(0, new - old, 0) for old, new in zip(array.shape, shape, strict=True)])


def with_size(shape: Sequence[int], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def taken(array: Any, indices: Any, axis: int) -> Any:
    return jnp.take(array, indices, axis, mode="clip")


def placed(target: Any, piece: Operand, starts: Sequence[Size]) -> Any:
    """`target`, with the true elements of `piece`, which must fit, from `starts` on."""
    array, corner, inside = resized(piece.array, tuple(map(min, piece.array.shape, target.shape))), list(starts), []
    for axis in piece.padded(range(array.ndim)):
        # The pad may not fit. XLA would then move the window back, so the elements move forward within it.
        corner[axis] = jnp.minimum(starts[axis], np.int32(target.shape[axis] - array.shape[axis]))
        shift = starts[axis] - corner[axis]
        if not (is_fixed(starts[axis]) and starts[axis] == 0):
            array = taken(array, positions([array.shape[axis]]) - shift, axis)
        source = positions(array.shape, axis) - shift
        inside.append((source >= 0) & (source < piece.sizes[axis]))
    corner = [jnp.asarray(start, np.int32) for start in corner]
    if inside:
        old = lax.dynamic_slice(target, corner, array.shape, allow_negative_indices=False)
        array = lax.select(functools.reduce(lax.bitwise_and, inside), array, old)
    return lax.dynamic_update_slice(target, array, corner, allow_negative_indices=False)


def window(array: Any, axis: int, start: Size, length: int, stride: int = 1) -> Any:
    """So many elements along an axis. Those that lie past the array's end are arbitrary."""
    if not is_fixed(start):
        return taken(array, start + positions([length]) * stride, axis)
    start = min(start, array.shape[axis])
    part = lax.slice_in_dim(array, start, min(start + length * stride, array.shape[axis]), stride, axis)
    return resized(part, with_size(array.shape, axis, length))
