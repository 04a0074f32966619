"""Checks of the arguments that PyTorch takes as numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from eagergrad._autograd.meta import requires_grad
from eagergrad._backend import dtypes
from eagergrad._core.tensor import TensorBase

_C_NAMES = {"float16": "c10::Half", "bfloat16": "c10::BFloat16", "float32": "float", "int32": "int"}


@functools.cache
def _range_of(dtype: dtypes.dtype) -> tuple[Any, Any]:
    limits = dtypes.finfo(dtype) if dtype._differentiable else dtypes.iinfo(dtype)
    return limits.min, limits.max


def _fits(value: Any, dtype: dtypes.dtype) -> bool:
    if isinstance(value, complex):
        return _fits(value.real, dtype) and (_fits(value.imag, dtype) if dtype.is_complex else value.imag == 0)
    low, high = _range_of(dtype)
    if low <= value <= high:
        return True
    if dtype._differentiable:
        return not math.isfinite(value)
    return low == 0 and isinstance(value, int) and -high <= value < 0  # as -1 stands for 255


def check_fits(value: object, dtype: dtypes.dtype) -> None:
    """Refuse a number that `dtype` cannot hold. Tensors, None and traced numbers pass."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float | complex) and dtype is not dtypes.bool_ and not _fits(value, dtype):
        name = _C_NAMES.get(dtype._name, f"{dtype._name}_t" if dtype._category == dtypes.INTEGER else dtype._name)
        raise RuntimeError(f"value cannot be converted to type {name} without overflow: {value}")


def constant(value: Any, name: str, argument: str) -> Any:
    """An argument that gets no gradient. A 0-dim tensor will do for a number, unless it expects one."""
    if isinstance(value, TensorBase) and (value.ndim or requires_grad(value)):
        raise TypeError(f"{name}(): argument '{argument}' must be Number, not Tensor")
    return value
