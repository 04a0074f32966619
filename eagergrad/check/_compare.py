"""When two arrays count as equal, and where they differ most."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from eagergrad._backend import dtypes

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]

_RTOL = {dtypes.float64: 1e-7, dtypes.float32: 1e-5, dtypes.float16: 4e-3, dtypes.bfloat16: 3e-2}
# A gradient that is zero in theory is rounding noise in practice: this many epsilons of the values around it.
_NOISE_IN_EPSILONS = 100
_OUTLIER_RATIO = 1000


def widened(values: Any) -> Array:
    array = np.asarray(values)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def magnitude(arrays: Iterable[Array]) -> float:
    """The largest finite absolute value."""
    sizes = (np.abs(widened(array)) for array in arrays)
    return max((float(size[np.isfinite(size)].max(initial=0)) for size in sizes), default=0.0)


def _usual_size(array: Array) -> float:
    """The largest size, unless that is an outlier such as a mask of -1e9, which would excuse any error beside it."""
    sizes = np.abs(widened(array))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    largest = float(sizes.max(initial=0))
    return largest and min(largest, max(_OUTLIER_RATIO * float(np.quantile(sizes, 0.25)), largest / _OUTLIER_RATIO**2))


def all_finite(arrays: Iterable[Array]) -> bool:
    return all(np.isfinite(widened(array)).all() for array in arrays)


def coarsest(elements: Iterable[dtypes.dtype]) -> dtypes.dtype:
    """The floating dtype with the fewest digits."""
    floating = (element.to_real() for element in elements if element._differentiable)
    return max(floating, key=_RTOL.__getitem__, default=dtypes.float64)


def distance(ours: Array, theirs: Array) -> Array:
    """Zero between equal infinities or two NaNs, and infinite where only one side is finite."""
    ours, theirs = widened(ours), widened(theirs)
    with np.errstate(all="ignore"):
        gap = np.abs(ours - theirs)
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


@dataclasses.dataclass(frozen=True)
class Difference:
    """The worst element. Without an index, the shapes differ."""

    index: tuple[int, ...] | None


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """`|a - b| <= atol + rtol * |b|`. By default `rtol` follows the dtype, and `atol` the largest element of `b`."""

    rtol: float | None = None
    atol: float | None = None
    dtype: dtypes.dtype = dtypes.float64
    floor: float = 0.0  # added to the default `atol`, for rounding noise

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not value >= 0:
                raise ValueError(f"{name} must be zero or more, but got {value}")

    def at(self, dtype: dtypes.dtype, scale: float, noise_of: dtypes.dtype = dtypes.float64) -> Tolerance:
        """For results computed in `dtype`, from values as large as `scale`."""
        return dataclasses.replace(self, dtype=dtype, floor=_NOISE_IN_EPSILONS * dtypes.finfo(noise_of).eps * scale)

    def before_float64_retry(self, dtype: dtypes.dtype, scale: float) -> Tolerance:
        """As `at`, but with no allowance for noise if a mismatch is retried in float64: a gradient may be tiny."""
        tight = self.at(dtype, scale)
        return tight if tight.excuses_rounding else self.at(dtype, scale, dtype)

    def loosened(self) -> Tolerance:
        """For when float64 cannot tell whether a difference is rounding."""
        return dataclasses.replace(self, rtol=max(self.relative, min(100 * _RTOL[self.dtype], 0.1)))

    @property
    def relative(self) -> float:
        return _RTOL[self.dtype] if self.rtol is None else self.rtol

    @property
    def excuses_rounding(self) -> bool:
        """Whether to try again in float64. A user who asks for an exact bound gets that bound."""
        return self.dtype is not dtypes.float64 and self.atol is None and self.relative >= _RTOL[self.dtype]

    def allowed(self, theirs: Array) -> Array:
        absolute = self.relative * _usual_size(theirs) + self.floor if self.atol is None else self.atol
        size = np.abs(widened(theirs))
        return absolute + self.relative * np.where(np.isfinite(size), size, 0)

    def difference(self, ours: Array, theirs: Array) -> Difference | None:
        if ours.shape != theirs.shape:
            return Difference(None)
        gap = distance(ours, theirs)
        wrong = ours != theirs if ours.dtype.kind in "biu" else gap > self.allowed(theirs)
        if not wrong.any():
            return None
        worst = np.unravel_index(np.argmax(np.where(wrong, gap, -1)), ours.shape)
        return Difference(tuple(map(int, worst)))

    def differences(self, ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> dict[str, Difference]:
        found = {name: self.difference(array, theirs[name]) for name, array in ours.items()}
        return {name: difference for name, difference in found.items() if difference is not None}


def pattern(ours: Array, theirs: Array) -> str | None:
    """How the wrong gradient relates to the right one, if it does so simply."""
    ours, theirs = widened(ours), widened(theirs)
    if ours.shape != theirs.shape or not all_finite([ours, theirs]) or not theirs.any():
        return None

    def resembles(guess: Array) -> bool:
        return bool(np.linalg.norm(ours - guess) <= 1e-4 * np.linalg.norm(ours))

    if not ours.any():
        return "is zero everywhere"
    if resembles(-theirs):
        return "has the opposite sign"
    if np.iscomplexobj(ours) and resembles(theirs.conj()):
        return "is the complex conjugate"
    if ours.ndim > 1 and ours.shape[-1] == ours.shape[-2] and resembles(theirs.swapaxes(-1, -2)):
        return "is transposed"
    factor = np.vdot(theirs, ours).real / np.vdot(theirs, theirs).real
    if np.count_nonzero(theirs) > 1 and abs(factor - 1) > 1e-3 and resembles(factor * theirs):
        return f"is off by a factor of {factor:.4g} in every element"
    return None
