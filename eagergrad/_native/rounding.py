"""Rounding as quantisation would, for training. The gradient passes straight through, unless a value is clamped."""

from __future__ import annotations

from typing import Any

import eagergrad
from eagergrad import Tensor, _native


def fake_quantize_per_tensor_affine(
    input: Tensor, scale: float | Tensor, zero_point: int | Tensor, quant_min: int, quant_max: int
) -> Tensor:
    """Round to the nearest `(level - zero_point) * scale`, for the levels from `quant_min` to `quant_max`."""
    factor = eagergrad.as_tensor(scale, dtype=eagergrad.float32, device=input.device)
    return _rounded(input, factor, zero_point, quant_min, quant_max)


def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """`fake_quantize_per_tensor_affine`, with a scale and a zero point for each index along `axis`."""
    if zero_point.is_floating_point():
        raise NotImplementedError("eagergrad lacks fake quantisation with floating-point zero points")
    if not scale.shape == zero_point.shape == (input.size(axis),):
        raise RuntimeError("dimensions of scale and zero-point are not consistent with input tensor")
    shape = [-1 if dim == axis % input.ndim else 1 for dim in range(input.ndim)]
    return _rounded(input, scale.view(shape), zero_point.view(shape), quant_min, quant_max)


def _rounded(input: Tensor, scale: Tensor, zero_point: Any, low: int, high: int) -> Tensor:
    if low > high:
        raise RuntimeError("`quant_min` should be less than or equal to `quant_max`.")
    if eagergrad.as_tensor((zero_point < low) | (zero_point > high)).any():
        raise RuntimeError("`zero_point` must be between `quant_min` and `quant_max`.")
    values, scale = input.detach(), scale.detach()
    levels = (values.to(eagergrad.promote_types(values.dtype, scale.dtype)) * scale.reciprocal()).round() + zero_point
    clamped = levels.clamp(low, high)
    return ((clamped - zero_point) * scale).to(input.dtype) + eagergrad.where(clamped == levels, input - values, 0)


_native.publish(globals())
