"""Windows of `M` points. One that is not `sym` is periodic: the symmetric one of the next length, less its last."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from eagergrad._backend import dtypes
from eagergrad._core.layouts import layout
from eagergrad._ops.creation.arguments import FactoryOptions, Request

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine", "general_hamming", "hamming", "hann",
    "kaiser", "nuttall",
]  # fmt: skip


def _window(name: str, length: int, sym: bool, options: FactoryOptions, height: Callable[[Any, float], Any]) -> Tensor:
    """`height` takes the points' offsets from the middle, and the offset of an end."""
    if operator.index(length) < 0:
        raise ValueError(f"{name} requires non-negative window length, got M={length}")
    if options.get("layout") not in (None, layout.strided):
        raise ValueError(f"{name} is implemented for strided tensors only, got: {options['layout']}")
    request = Request(name, options)
    if request.dtype not in (dtypes.float32, dtypes.float64):
        raise ValueError(f"{name} expects float32 or float64 dtypes, got: {request.dtype}")
    half = (length - bool(sym)) / 2 if length > 1 else 0
    return request.upload(height(np.arange(length) - half, half))


def bartlett(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A triangle."""
    return _window("bartlett", M, sym, options, lambda offsets, half: 1 - abs(offsets) / (half or 1))


def cosine(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Half a turn of a sine."""
    return _window("cosine", M, sym, options, lambda offsets, half: np.cos(np.pi * offsets / (2 * half + 1)))


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Unpack[FactoryOptions]
) -> Tensor:
    """A peak at `center`, by default the middle, that falls by a factor of e every `tau` points."""
    if tau <= 0:
        raise ValueError(f"Tau must be positive, got: {tau} instead.")
    if sym and center is not None:
        raise ValueError("Center must be None for symmetric windows")

    def height(offsets: Any, half: float) -> Any:
        return np.exp(-abs(offsets if center is None else offsets + half - center) / tau)

    return _window("exponential", M, sym, options, height)


def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A bell with a standard deviation of `std` points."""
    if std <= 0:
        raise ValueError(f"Standard deviation must be positive, got: {std} instead.")
    return _window("gaussian", M, sym, options, lambda offsets, half: np.exp(-((offsets / std) ** 2) / 2))


def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    if beta < 0:
        raise ValueError(f"beta must be non-negative, got: {beta} instead.")

    def height(offsets: Any, half: float) -> Any:
        return np.i0(beta * np.sqrt(1 - (offsets / (half or 1)) ** 2)) / np.i0(beta)

    return _window("kaiser", M, sym, options, height)


def general_cosine(M: int, *, a: Iterable[float], sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A sum of harmonics about the middle, with the weights `a`."""
    if not isinstance(a, Iterable):
        raise TypeError("Coefficients must be a list/tuple")
    weights = list(map(float, a))
    if not weights:
        raise ValueError("Coefficients cannot be empty")

    def height(offsets: Any, half: float) -> Any:
        if not half:
            return np.ones_like(offsets)
        return sum(weight * np.cos(np.pi * order * offsets / half) for order, weight in enumerate(weights))

    return _window("general_cosine", M, sym, options, height)


def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A cosine about the level `alpha`, with a peak of 1."""
    return general_cosine(M, a=(alpha, 1 - alpha), sym=sym, **options)


def hamming(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Hamming's raised cosine."""
    return general_hamming(M, sym=sym, **options)


def hann(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A raised cosine that reaches zero."""
    return general_hamming(M, alpha=0.5, sym=sym, **options)


def blackman(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Blackman's sum of two cosines."""
    return general_cosine(M, a=(0.42, 0.5, 0.08), sym=sym, **options)


def nuttall(M: int, *, sym: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Nuttall's sum of three cosines, which has the lowest side lobes."""
    return general_cosine(M, a=(0.3635819, 0.4891775, 0.1365995, 0.0106411), sym=sym, **options)
