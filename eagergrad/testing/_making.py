"""Random tensors for tests."""

from __future__ import annotations

import math
from typing import Any

import eagergrad
from eagergrad._backend import dtypes
from eagergrad._ops.forms import integers
from eagergrad._tensor import Tensor


def make_tensor(
    *shape: Any,
    dtype: dtypes.dtype,
    device: Any,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """A tensor of values drawn uniformly from `[low, high)`, which is about -9 to 9 by default."""
    sizes = integers(shape)
    if noncontiguous and memory_format is not None:
        raise ValueError("The parameters `noncontiguous` and `memory_format` are mutually exclusive.")
    if requires_grad and not dtype._differentiable:
        raise ValueError(f"`requires_grad=True` is not supported for boolean and integral dtypes, but got {dtype=}")
    low, high = _bounds(dtype, low, high)
    if not dtype._differentiable:
        result = eagergrad.randint(math.ceil(low), math.ceil(high), sizes, device=device).to(dtype)
    else:
        parts = [_uniform(sizes, low, high, dtype.to_real(), device) for _ in range(1 + dtype.is_complex)]
        result = eagergrad.complex(*parts) if dtype.is_complex else parts[0]
    if exclude_zero:
        result = result.masked_fill(result == 0, dtypes.finfo(dtype).tiny if dtype._differentiable else 1)
    if noncontiguous and result.numel() > 1:
        result = result.new_zeros((*sizes[:-1], 2 * sizes[-1]))[..., 1::2].copy_(result)
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return Tensor._make_subclass(Tensor, result, requires_grad)


def _bounds(dtype: dtypes.dtype, low: float | None, high: float | None) -> tuple[float, float]:
    limits: tuple[float, float]
    if dtype is dtypes.bool_:
        limits = 0, 2
    elif dtype._differentiable:
        limits = dtypes.finfo(dtype).min, dtypes.finfo(dtype).max
    else:
        limits = dtypes.iinfo(dtype).min, min(dtypes.iinfo(dtype).max + 1, 2**63 - 1)
    low = max(-9, limits[0]) if low is None else low
    high = min(9 if dtype._differentiable else 10, limits[1]) if high is None else high
    if math.isnan(low) or math.isnan(high):
        raise ValueError(f"`low` and `high` cannot be NaN, but got {low=} and {high=}")
    if low > high or (low == high and not dtype._differentiable):
        raise ValueError(f"`low` must be less than `high`, but got {low} >= {high}")
    if high < limits[0] or low > limits[1]:
        raise ValueError(f"The value interval specified by `low` and `high` lies outside the range of {dtype}")
    return max(low, limits[0]), min(high, limits[1])


def _uniform(sizes: tuple[int, ...], low: float, high: float, dtype: dtypes.dtype, device: Any) -> Tensor:
    share = eagergrad.rand(sizes, dtype=dtype, device=device)
    return low * (1 - share) + high * share  # `high - low` could overflow
