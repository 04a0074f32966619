"""Python numbers as run-time arguments of kernels, so that a new value never compiles anything."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

Number = bool | int | float | complex
KINDS = frozenset((bool, int, float, complex))
_KIND_OF_CODE = {"b": bool, "i": int, "u": int, "f": float, "V": float, "c": complex}


def normalize(value: object) -> tuple[type, Any] | None:
    """The Python type and value of something that acts as a number, or None.

    A 0-dim JAX array counts, so that a traced program can take a learning rate as an input.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, jax.Array):
        return (_KIND_OF_CODE[value.dtype.kind], value) if value.ndim == 0 else None
    kinds: tuple[Any, ...] = (bool, int, float, complex)
    return next(((kind, kind(value)) for kind in kinds if isinstance(value, kind)), None)
