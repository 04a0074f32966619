"""Checks of the arguments that PyTorch takes as numbers."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from eagergrad._autograd.meta import requires_grad
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.numbers import KINDS
from eagergrad._core.signature import participant
from eagergrad._core.tensor import TensorBase

_C_NAMES = {"float16": "c10::Half", "bfloat16": "c10::BFloat16", "float32": "float", "int32": "int"}


@functools.cache
def _range_of(dtype: dtypes.dtype) -> tuple[Any, Any]:
    limits = dtypes.finfo(dtype) if dtype._differentiable else dtypes.iinfo(dtype)
    return limits.min, limits.max


def _fits(value: Any, dtype: dtypes.dtype) -> bool:
    if dtype in dtypes.FLOAT8:  # PyTorch checks no range for these
        return True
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


def check_number(value: Any, *operands: Any, widens: bool = False) -> None:
    """Refuse a number that does not fit the dtype in which an op computes on these operands.

    Halves are computed in float32 if the op `widens`, as every op does on an accelerator.
    """
    if (type(value) is float or type(value) is int) and -128 < value < 128:  # every dtype takes these
        return
    tensors = [each._spec.type for each in operands if isinstance(each, TensorBase)]
    if tensors:
        numbers = [participant(type(each)) for each in operands if type(each) in KINDS]
        dtype = promotion.result_dtype([*map(participant, tensors), *numbers])
        is_wide = dtype in dtypes.HALVES and (widens or any(each.device.type != "cpu" for each in tensors))
        check_fits(value, dtypes.float32 if is_wide else dtype)


def integer(value: Any, name: str, argument: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name}(): argument '{argument}' must be int, not {type(value).__name__}") from None


def constant(value: Any, name: str, argument: str) -> Any:
    """An argument that gets no gradient. A 0-dim tensor will do for a number, unless it expects one."""
    if isinstance(value, TensorBase) and (value.ndim or requires_grad(value)):
        raise TypeError(f"{name}(): argument '{argument}' must be Number, not Tensor")
    return value
