"""Numbers of several kinds as floats alone, so that a launch on an accelerator sends them all in one transfer.

An integer is split into halves, which floats hold exactly. Reinterpreting its bits would not compile for a TPU.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


class AsFloats:
    """`count` floats stand for numbers of these kinds."""

    def __init__(self, kinds: Sequence[type]) -> None:
        self._dtypes: list[np.dtype[Any]] = list(map(np.dtype, kinds))
        self._codes = [dtype.kind for dtype in self._dtypes]
        self.count = sum(1 if code in "bf" else 2 for code in self._codes)

    def encode(self, numbers: Sequence[Any]) -> list[Any]:
        floats: list[Any] = []
        for number, code in zip(numbers, self._codes, strict=True):
            if code in "bf":
                floats.append(number)
            else:
                floats += (number.real, number.imag) if code == "c" else divmod(int(number), 2**32)
        return floats

    def decoding(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function whose last arguments are the numbers, as one that takes the floats in their place."""

        def call(*arguments: Any) -> Any:
            floats = iter(arguments[-self.count :])
            return function(*arguments[: -self.count], *(_decode(floats, dtype) for dtype in self._dtypes))

        return call


def _decode(floats: Any, dtype: np.dtype[Any]) -> jax.Array:
    if dtype.kind in "bf":
        return next(floats).astype(dtype)
    part = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    first, second = next(floats).astype(part), next(floats).astype(part)
    return jax.lax.complex(first, second) if dtype.kind == "c" else first << 32 | second
