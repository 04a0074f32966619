"""Process-wide settings that change what a kernel computes."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from eagergrad._backend import dtypes

JAX_PRECISION = {"highest": "highest", "high": "tensorfloat32", "medium": "bfloat16"}


@dataclass(frozen=True, eq=False)
class Settings:
    """Part of every kernel's cache key, and interned so that it hashes by identity."""

    default_dtype: dtypes.dtype
    matmul_precision: str


_interned = functools.cache(Settings)
current = _interned(dtypes.float32, "highest")


def get_default_dtype() -> dtypes.dtype:
    """The dtype of Python floats, and of factories that are given none."""
    return current.default_dtype


def set_default_dtype(d: dtypes.dtype, /) -> None:
    """Choose the dtype of Python floats, and of factories that are given none."""
    global current
    if not isinstance(d, dtypes.dtype) or not d.is_floating_point:
        raise TypeError("only floating-point types are supported as the default type")
    if d in dtypes.FLOAT8:
        raise TypeError(f"{d} cannot be the default type, since most ops do not take it")
    current = _interned(d, current.matmul_precision)


def get_float32_matmul_precision() -> str:
    """One of "highest", "high" and "medium"."""
    return current.matmul_precision


def set_float32_matmul_precision(precision: str) -> None:
    """Let accelerators multiply float32 matrices in TF32 ("high") or bfloat16 ("medium")."""
    global current
    if precision not in JAX_PRECISION:
        raise ValueError(f"precision must be one of {', '.join(JAX_PRECISION)}, but got {precision!r}")
    current = _interned(current.default_dtype, precision)
