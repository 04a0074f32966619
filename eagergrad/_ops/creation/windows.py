"""Windows for spectral analysis. A periodic one is the symmetric one of the next length, less its last point."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from eagergrad._ops.creation.arguments import FactoryOptions, Request

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _window(name: str, symmetric: Callable[[int], Any], length: int, periodic: bool, options: FactoryOptions) -> Tensor:
    length, request = operator.index(length), Request(name, options)
    if length < 0:
        raise RuntimeError(f"{name} requires non-negative window_length, got window_length={length}")
    if not request.dtype._differentiable:
        raise RuntimeError(f"{name} expects floating point dtypes, got: {request.dtype}")
    return request.upload(np.ones(length) if length < 2 else symmetric(length + bool(periodic))[:length])


def bartlett_window(window_length: int, periodic: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A triangle."""
    return _window("bartlett_window", np.bartlett, window_length, periodic, options)


def blackman_window(window_length: int, periodic: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """Blackman's sum of two cosines."""
    return _window("blackman_window", np.blackman, window_length, periodic, options)


def hann_window(window_length: int, periodic: bool = True, **options: Unpack[FactoryOptions]) -> Tensor:
    """A raised cosine that reaches zero."""
    return _window("hann_window", np.hanning, window_length, periodic, options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """`alpha - beta * cos(angle)` over one turn."""

    def symmetric(length: int) -> Any:
        return alpha - beta * np.cos(np.linspace(0, 2 * np.pi, length))

    return _window("hamming_window", symmetric, window_length, periodic, options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Unpack[FactoryOptions]
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    return _window("kaiser_window", lambda length: np.kaiser(length, beta), window_length, periodic, options)
