"""JAX's reductions, running totals and sorts on NumPy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad._runtime.interpreter import shapes
from eagergrad._runtime.interpreter.elementwise import Array, in_total_order, is_half
from eagergrad._runtime.interpreter.shapes import Shape

# NumPy sums pairwise only along the axis that is innermost in memory. Along a longer one than this, the error
# of adding in order shows in single precision.
_MOST_ADDED_IN_ORDER = 2**10
_DOUBLED = {np.dtype(np.float32): np.dtype(np.float64), np.dtype(np.complex64): np.dtype(np.complex128)}


def reduce_sum(x: Array, *, axes: Shape) -> Array:
    dtype = x.dtype
    if is_half(dtype):
        return reduce_sum(x.astype(np.float32), axes=axes).astype(dtype)
    if len(axes) == x.ndim and x.flags.forc:
        return np.add.reduce(x, None, dtype)
    # One axis at a time keeps each run of additions short.
    for removed, axis in enumerate(sorted(axes)):
        axis -= removed
        is_long = x.shape[axis] > _MOST_ADDED_IN_ORDER and x.strides[axis] != x.itemsize
        x = np.add.reduce(x, axis, _DOUBLED.get(dtype, dtype) if is_long else x.dtype)
    return x.astype(dtype, copy=False)


def _extreme(function: np.ufunc, identity: Callable[[Any], Any]) -> Callable[..., Array]:
    def reduce(x: Array, *, axes: Shape) -> Array:
        if is_half(x.dtype):
            return reduce(x.astype(np.float32), axes=axes).astype(x.dtype)
        return function.reduce(x, tuple(axes)) if x.size else function.reduce(x, tuple(axes), initial=identity(x.dtype))

    return reduce


def _lowest(dtype: Any) -> Any:
    return False if dtype.kind == "b" else np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def _highest(dtype: Any) -> Any:
    return True if dtype.kind == "b" else np.iinfo(dtype).max if dtype.kind in "iu" else np.inf


def _running(function: np.ufunc) -> Callable[..., Array]:
    def accumulate(x: Array, *, axis: int, reverse: bool = False) -> Array:
        if reverse:
            return np.flip(accumulate(np.flip(x, axis), axis=axis), axis)
        wide = np.float64 if is_half(x.dtype) else _DOUBLED.get(x.dtype, x.dtype)
        return function.accumulate(x.astype(wide, copy=False), axis, wide).astype(x.dtype, copy=False)

    return accumulate


def _place_of(search: Callable[..., Array]) -> Callable[..., Array]:
    def place(x: Array, *, axes: Shape, index_dtype: Any) -> Array:
        return search(x.astype(np.float32) if is_half(x.dtype) else x, axes[0]).astype(index_dtype)

    return place


def sort(*operands: Array, dimension: int, num_keys: int) -> list[Array]:
    keys = [each.astype(np.float32) if is_half(each.dtype) else each for each in operands[:num_keys]]
    order = np.argsort(keys[0], dimension, stable=True) if num_keys == 1 else np.lexsort(keys[::-1], dimension)
    return [np.take_along_axis(each, order, dimension) for each in operands]


def top_k(x: Array, *, k: int, axis: int = -1) -> list[Array]:
    """Equal elements come in the order of their places."""
    places = np.argsort(~in_total_order(x), axis, stable=True).take(np.arange(k), axis)
    return [np.take_along_axis(x, places, axis), places.astype(np.int32)]


def _windowed(function: np.ufunc, identity: Callable[[Any], Any]) -> Callable[..., Array]:
    def reduce_window(
        x: Array,
        *,
        window_dimensions: Shape,
        window_strides: Shape,
        padding: Sequence[Shape],
        base_dilation: Shape,
        window_dilation: Shape,
    ) -> Array:
        dtype = x.dtype
        x = x.astype(np.float32) if is_half(dtype) else x
        margins = [(low, high, step - 1) for (low, high), step in zip(padding, base_dilation, strict=True)]
        x = shapes.pad(x, identity(x.dtype), padding_config=margins)
        for axis, (size, stride, gap) in enumerate(
            zip(window_dimensions, window_strides, window_dilation, strict=True)
        ):
            starts = max(x.shape[axis] - (size - 1) * gap, 0)
            taps = (x[(*[slice(None)] * axis, slice(n * gap, n * gap + starts, stride))] for n in range(size))
            x = functools.reduce(function, taps)
        return x.astype(dtype, copy=False)

    return reduce_window


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "argmax": _place_of(np.argmax),
    "argmin": _place_of(np.argmin),
    "cummax": _running(np.maximum),
    "cummin": _running(np.minimum),
    "cumprod": _running(np.multiply),
    "cumsum": _running(np.add),
    "reduce_and": lambda x, *, axes: np.bitwise_and.reduce(x, tuple(axes), x.dtype),
    "reduce_max": _extreme(np.maximum, _lowest),
    "reduce_min": _extreme(np.minimum, _highest),
    "reduce_or": lambda x, *, axes: np.bitwise_or.reduce(x, tuple(axes), x.dtype),
    "reduce_prod": lambda x, *, axes: np.multiply.reduce(x, tuple(axes), x.dtype),
    "reduce_sum": reduce_sum,
    "reduce_window_max": _windowed(np.maximum, _lowest),
    "reduce_window_min": _windowed(np.minimum, _highest),
    "reduce_window_sum": _windowed(np.add, lambda dtype: 0),
    "sort": sort,
    "top_k": top_k,
}
