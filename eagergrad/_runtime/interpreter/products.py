"""Matrix products, convolutions and Fourier transforms on NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from eagergrad._runtime.interpreter import shapes
from eagergrad._runtime.interpreter.elementwise import Array, is_half
from eagergrad._runtime.interpreter.shapes import Shape

_MOST_PATCH_ELEMENTS = 2**19  # a convolution takes a few images at a time, so that their patches stay in the cache


def matmul(a: Array, b: Array, dtype: Any) -> Array:
    """`a @ b` as `dtype`. Half precision accumulates in float32."""
    wide = np.float32 if is_half(dtype) else dtype
    return np.matmul(a.astype(wide, copy=False), b.astype(wide, copy=False)).astype(dtype, copy=False)


def dot_general(a: Array, b: Array, *, dimension_numbers: Any, preferred_element_type: Any = None) -> Array:
    (a_inner, b_inner), (a_batch, b_batch) = dimension_numbers
    a_free = [dim for dim in range(a.ndim) if dim not in a_inner and dim not in a_batch]
    b_free = [dim for dim in range(b.ndim) if dim not in b_inner and dim not in b_batch]
    batch, inner = [a.shape[dim] for dim in a_batch], [a.shape[dim] for dim in a_inner]
    if batch != [b.shape[dim] for dim in b_batch] or inner != [b.shape[dim] for dim in b_inner]:
        raise TypeError("dot_general: the sizes do not match")
    rows, columns = [a.shape[dim] for dim in a_free], [b.shape[dim] for dim in b_free]
    left = a.transpose((*a_batch, *a_free, *a_inner)).reshape(*batch, math.prod(rows), math.prod(inner))
    right = b.transpose((*b_batch, *b_inner, *b_free)).reshape(*batch, math.prod(inner), math.prod(columns))
    return matmul(left, right, np.dtype(preferred_element_type or a.dtype)).reshape((*batch, *rows, *columns))


def conv_general_dilated(
    image: Array,
    filters: Array,
    *,
    window_strides: Shape,
    padding: Sequence[Shape],
    lhs_dilation: Shape,
    rhs_dilation: Shape,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any = None,
) -> Array:
    (batch, channel, *spatial), (output, input, *taps), (out_batch, out_channel, *out_spatial) = dimension_numbers
    image, filters = image.transpose(batch, *spatial, channel), filters.transpose(*taps, input, output)
    dtype, groups = np.dtype(preferred_element_type or image.dtype), feature_group_count * batch_group_count
    margins = [(low, high, step - 1) for (low, high), step in zip(padding, lhs_dilation, strict=True)]
    image = shapes.pad(image, 0, padding_config=[(0, 0, 0), *margins, (0, 0, 0)])
    if image.strides[-1] != image.itemsize:
        image = np.ascontiguousarray(image)

    # A view of every window, as (group, image, *position, *tap, channel).
    *sizes, channels, outputs = filters.shape
    count, (by_image, *by_place, by_channel) = len(image) // batch_group_count, image.strides
    sides = zip(image.shape[1:-1], sizes, window_strides, rhs_dilation, strict=True)
    positions = [max((side - (size - 1) * gap - 1) // stride + 1, 0) for side, size, stride, gap in sides]
    by_group = by_image * count if batch_group_count > 1 else by_channel * channels
    steps = (by_group, by_image, *np.multiply(by_place, window_strides), *np.multiply(by_place, rhs_dilation))
    windows = as_strided(image, (groups, count, *positions, *sizes, channels), (*steps, by_channel), writeable=False)

    patch, per_image = math.prod(sizes) * channels, math.prod(positions)
    weights = np.ascontiguousarray(filters.reshape(patch, groups, outputs // groups).swapaxes(0, 1))
    result = np.empty((count * per_image, groups, outputs // groups), dtype)
    # Each product reads all the weights, so large ones are given at least as many rows as they have columns.
    at_once = max(max(_MOST_PATCH_ELEMENTS, weights.size) // max(groups * per_image * patch, 1), 1)
    for start in range(0, count, at_once):
        some = windows[:, start : start + at_once]
        rows = some.shape[1] * per_image
        product = matmul(some.reshape(groups, rows, patch), weights, dtype)
        result[start * per_image :][:rows] = product.swapaxes(0, 1)
    return result.reshape(count, *positions, outputs).transpose(np.argsort([out_batch, *out_spatial, out_channel]))


def fft(x: Array, *, fft_type: Any, fft_lengths: Shape) -> Array:
    transform = getattr(np.fft, f"{fft_type.name.lower()}n")
    return transform(x, fft_lengths, range(-len(fft_lengths), 0))


PRODUCTS: dict[str, Callable[..., Array]] = {
    "conv_general_dilated": conv_general_dilated,
    "dot_general": dot_general,
    "fft": fft,
}
