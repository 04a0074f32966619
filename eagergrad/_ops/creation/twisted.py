"""The arrays that PyTorch's CPU makes from a Mersenne Twister's words, for `EAGERGRAD_RNG=pytorch`.

Each function takes the twister, the shape, the strides (None if contiguous), the NumPy dtype and the distribution's
parameters. Which words an element gets depends on all of these, and so does how many words are used up.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np

from eagergrad._core import geometry
from eagergrad._core.geometry import Shape

if TYPE_CHECKING:
    from eagergrad._core.twister import Twister

Array = np.ndarray[Any, Any]
_BLOCK = 16  # normal samples are made this many at a time, if there are enough of them in one piece
_ONE_WORD_RANGE = 2**28  # a wider range of integers takes two words for each


def _in_memory_order(flat: Array, shape: Shape, strides: Shape | None) -> Array:
    if strides is None:
        return flat.reshape(shape)
    order = geometry.memory_order(strides)
    return flat.reshape([shape[dim] for dim in order]).transpose(np.argsort(order).astype(int))


def _elementwise(sample: Callable[..., Array]) -> Callable[..., Array]:
    """From `sample(twister, count, dtype, *parameters)`, which makes one element after another."""

    @functools.wraps(sample)
    def shaped(twister: Twister, shape: Shape, strides: Shape | None, dtype: Any, *parameters: Any) -> Array:
        return _in_memory_order(sample(twister, math.prod(shape), dtype, *parameters), shape, strides)

    return shaped


def _fractions(twister: Twister, count: int, dtype: Any) -> Array:
    """Uniform on [0, 1), in float64 for that dtype and otherwise in float32."""
    if dtype == np.float64:
        return (twister.double_words(count) & np.uint64(2**53 - 1)) * 2.0**-53
    return (twister.words(count) & np.uint32(2**24 - 1)).astype(np.float32) * np.float32(2.0**-24)


def _parts(count: int, dtype: Any) -> tuple[int, Any]:
    """How many real numbers make up this many elements, and their dtype."""
    return count * (2 if dtype.kind == "c" else 1), np.dtype(ml_dtypes.finfo(dtype).dtype)


@_elementwise
def uniform(twister: Twister, count: int, dtype: Any, low: float, high: float) -> Array:
    count, real = _parts(count, dtype)
    fractions = _fractions(twister, count, real)
    start, end = np.array([low, high], fractions.dtype)
    # In double precision, so that the sum is rounded once, as a fused multiply-add rounds it.
    values = (fractions * np.float64(end - start) + start).astype(fractions.dtype).astype(real)
    values[values == end.astype(real)] = start
    return values.view(dtype)


def _normal_blocks(fractions: Array) -> Array:
    first, second = fractions.reshape(-1, 2, _BLOCK // 2).transpose(1, 0, 2)
    radius, angle = np.sqrt(-2 * np.log(1 - first)), 2 * math.pi * second
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()


def _normal_by_blocks(twister: Twister, count: int, dtype: Any) -> Array:
    whole = count - count % _BLOCK
    fractions = _fractions(twister, whole if dtype.itemsize == 2 else count, dtype)  # wider types waste the rest
    values = np.empty(count, fractions.dtype)
    values[:whole] = _normal_blocks(fractions[:whole])
    if whole < count:
        values[-_BLOCK:] = _normal_blocks(_fractions(twister, _BLOCK, dtype))
    return values


def _normal_by_pairs(twister: Twister, count: int) -> Array:
    spare = [] if twister.spare_normal is None else [twister.spare_normal]
    first, second = _fractions(twister, (count - len(spare) + 1) // 2 * 2, np.float64).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log1p(-second)), 2 * math.pi * first
    values = np.concatenate([spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()])
    twister.spare_normal = float(values[-1]) if len(values) > count else None
    return values[:count]


def normal(twister: Twister, shape: Shape, strides: Shape | None, dtype: Any, mean: float, std: float) -> Array:
    count, real = _parts(math.prod(shape), dtype)
    if count >= _BLOCK and (
        strides is None or geometry.same_strides(shape, strides, geometry.contiguous_strides(shape))
    ):
        standard = _normal_by_blocks(twister, count, real)
    else:
        standard = _normal_by_pairs(twister, count)
    values = standard * (std if real == dtype else std / math.sqrt(2)) + mean
    return _in_memory_order(values.astype(real, copy=False).view(dtype), shape, strides)


@_elementwise
def between(twister: Twister, count: int, dtype: Any, first: int, last: int) -> Array:
    span = last - first + 1
    if span == 2**64:
        return twister.double_words(count).view(np.int64).astype(dtype)
    words = twister.words(count) if span < _ONE_WORD_RANGE else twister.double_words(count)
    return ((words % np.uint64(span)).view(np.int64) + first).astype(dtype)


@_elementwise
def natural(twister: Twister, count: int, dtype: Any, first: int, last: int) -> Array:
    """For `random_()` without bounds, where the dtype decides the number of words."""
    words = twister.double_words(count) if dtype.itemsize == 8 else twister.words(count)
    return (words % np.uint64(last + 1)).astype(dtype)


@_elementwise
def permutation(twister: Twister, count: int, dtype: Any) -> Array:
    order = list(range(count))
    distances = twister.words(max(count - 1, 0)) % np.arange(count, 1, -1)
    for place, distance in enumerate(distances.tolist()):
        order[place], order[place + distance] = order[place + distance], order[place]
    return np.array(order, np.int64).astype(dtype)


@_elementwise
def exponential(twister: Twister, count: int, dtype: Any, rate: float) -> Array:
    return (-np.log1p(-_fractions(twister, count, np.float64)) / rate).astype(dtype)


@_elementwise
def log_normal(twister: Twister, count: int, dtype: Any, mean: float, std: float) -> Array:
    return np.exp(_normal_by_pairs(twister, count) * std + mean).astype(dtype)


@_elementwise
def cauchy(twister: Twister, count: int, dtype: Any, median: float, sigma: float) -> Array:
    return (median + sigma * np.tan(math.pi * (_fractions(twister, count, np.float64) - 0.5))).astype(dtype)


@_elementwise
def geometric(twister: Twister, count: int, dtype: Any, p: float) -> Array:
    return np.ceil(np.log(_fractions(twister, count, np.float64)) / math.log1p(-p)).astype(dtype)


@_elementwise
def coin(twister: Twister, count: int, dtype: Any, p: float) -> Array:
    return (_fractions(twister, count, np.float64) < p).astype(dtype)
