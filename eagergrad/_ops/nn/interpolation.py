"""Resizing by nearest neighbours, by linear and cubic interpolation, and by area."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._core.geometry import Shape
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import ORDERED, REAL, Sizes, like_image, per_dim
from eagergrad._ops.nn.average_pooling import ADAPTIVE_AVG_POOL
from eagergrad._ops.nn.resampling import Taps, resample_bytes, resampling
from eagergrad._ops.nn.windows import Table

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Factors = float | Sequence[float]

_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


class Resize(NamedTuple):
    mode: str
    sizes: Shape
    factors: tuple[float | None, ...]
    align_corners: bool
    antialias: bool


class _Axis(NamedTuple):
    """One dim's resizing. Coordinates are rounded to `precision` as PyTorch's are, since that decides neighbours."""

    size: int
    length: int  # of the result
    factor: float | None
    align_corners: bool
    precision: Any

    @property
    def step(self) -> Any:
        if self.align_corners:
            return self.precision((self.size - 1) / (self.length - 1) if self.length > 1 else 0)
        return self.precision(1 / self.factor if self.factor else self.size / self.length)

    @property
    def sources(self) -> Table:
        targets = np.arange(self.length, dtype=self.precision)
        return self.step * targets if self.align_corners else self.step * (targets + 0.5) - 0.5


def cubic(distance: Any, sharpness: float = -0.75) -> tuple[Any, Any]:
    """The cubic convolution filter's pieces: for distances up to one, and from one to two."""
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
    return near, sharpness * (((distance - 5) * distance + 8) * distance - 4)


def cubic_weights(fraction: Any) -> list[Any]:
    """The weights of the four neighbours of a point that lies `fraction` past the second."""
    return [cubic(1 + fraction)[1], cubic(fraction)[0], cubic(1 - fraction)[0], cubic(2 - fraction)[1]]


def _nearest(axis: _Axis, exact: bool) -> Taps:
    targets = np.arange(axis.length)
    if not exact and axis.length in (axis.size, 2 * axis.size):
        return Taps(targets // (axis.length // axis.size))
    sources = ((targets + 0.5 * exact) * np.float32(axis.step)).astype(np.float32)
    return Taps(np.minimum(sources.astype(int), axis.size - 1))


def _linear(axis: _Axis) -> Taps:
    if axis.length == axis.size:
        return Taps(np.arange(axis.size))
    sources = axis.sources.clip(0)
    left = np.minimum(sources.astype(int), axis.size - 1)
    fraction = (sources - left).clip(0, 1)
    return Taps(np.minimum(left[:, None] + (0, 1), axis.size - 1), np.stack([1 - fraction, fraction], 1))


def _cubic(axis: _Axis) -> Taps:
    left = np.floor(axis.sources)
    positions = (left.astype(int)[:, None] + (-1, 0, 1, 2)).clip(0, axis.size - 1)
    return Taps(positions, np.stack(cubic_weights(axis.sources - left), 1))


# Each low-pass filter's radius, and its value at a distance within that.
_FILTERS: dict[str, tuple[int, Callable[[Table], Table]]] = {
    "bilinear": (1, lambda distance: 1 - distance),
    "bicubic": (2, lambda distance: np.where(distance < 1, *cubic(distance, -0.5))),
    "lanczos": (3, lambda distance: np.sinc(distance) * np.sinc(distance / 3)),
}


def _antialiased(axis: _Axis, mode: str) -> Taps:
    if axis.length == axis.size:
        return Taps(np.arange(axis.size))
    (radius, response), stretch = _FILTERS[mode], max(float(axis.step), 1)
    centers = float(axis.step) * (np.arange(axis.length)[:, None] + 0.5)
    positions = (centers - radius * stretch + 0.5).astype(int).clip(0) + np.arange(2 * math.ceil(radius * stretch) + 1)
    distances = abs(positions + 0.5 - centers) / stretch
    used = (distances < radius) & (positions < axis.size)
    weights = np.where(used, response(distances), 0)
    totals = weights.sum(1, keepdims=True)
    return Taps(np.where(used, positions, axis.size), weights / np.where(totals == 0, 1, totals))


def _taps(x: Any, how: Resize) -> list[Taps]:
    if not x.shape[1]:
        raise RuntimeError(f"Non-empty {x.ndim}D data tensor expected but got a tensor with sizes {list(x.shape)}")
    if min(*x.shape[1:], *how.sizes) < 1:
        raise RuntimeError(
            f"Input and output sizes should be greater than 0, but got input {list(x.shape)} "
            f"and output size {list(how.sizes)}"
        )
    precision = np.float64 if x.dtype in (np.float64, np.uint8) else np.float32
    dims = zip(x.shape[2:], how.sizes, how.factors, strict=True)
    axes = [_Axis(size, count, factor, how.align_corners, precision) for size, count, factor in dims]
    if how.mode.startswith("nearest"):
        return [_nearest(axis, how.mode == "nearest-exact") for axis in axes]
    if how.antialias:
        return [_antialiased(axis, how.mode) for axis in axes]
    return list(map(_cubic if how.mode == "bicubic" else _linear, axes))


def _node(signature: Any) -> str:
    how = dict(signature.options)["how"]
    return f"Upsample{how.mode.title().replace('-', '')}{len(how.sizes)}D{'Aa' * how.antialias}Backward0"


NEAREST = resampling("upsample_nearest", _taps, promote=ORDERED, node=_node)
INTERPOLATE = resampling("interpolate", _taps, promote=REAL, node=_node)
INTERPOLATE_BYTES = Op("interpolate", lambda x, *, how: resample_bytes(x, _taps(x, how)), layout=like_image)


def _target(input: Tensor, size: Any, scale_factor: Any, recompute: bool | None) -> tuple[Shape, tuple[Any, ...]]:
    """The result's spatial size, and the factors that place its samples if the sizes alone do not."""
    rank = input.ndim - 2
    if (size is None) == (scale_factor is None):
        raise ValueError(f"{'either' if size is None else 'only one of'} size or scale_factor should be defined")
    given = scale_factor if size is None else size
    if isinstance(given, Sequence) and len(given) != rank:
        raise ValueError(
            f"Input and {'scale_factor' if size is None else 'output'} must have the same number of spatial "
            f"dimensions, but got input with spatial dimensions of {list(input.shape[2:])} and {list(given)}"
        )
    if size is not None:
        if recompute:
            raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
        return per_dim(size, rank, "size"), (None,) * rank
    factors = tuple(map(float, given if isinstance(given, Sequence) else (given,) * rank))
    sizes = tuple(int(each * factor) for each, factor in zip(input.shape[2:], factors, strict=True))
    return sizes, (None,) * rank if recompute else factors


def _check_mode(mode: str, rank: int, align_corners: bool | None, antialias: bool) -> None:
    if mode in ("nearest", "nearest-exact", "area"):
        if align_corners is not None:
            raise ValueError(f"align_corners option can only be set with the interpolating modes: {' | '.join(_RANKS)}")
    elif mode not in _RANKS:
        raise NotImplementedError(f"Input Error: interpolate has no mode '{mode}'")
    if antialias and (mode not in _FILTERS or rank != 2):
        raise ValueError(f"Anti-alias option is restricted to 4-D input and the modes {' | '.join(_FILTERS)}")
    if rank not in (1, 2, 3):
        raise NotImplementedError(f"Input Error: Only 3D, 4D and 5D input Tensors supported (got {rank + 2}D)")
    if _RANKS.get(mode, rank) != rank:
        raise NotImplementedError(f"Got {rank + 2}D input, but {mode} mode needs {_RANKS[mode] + 2}D input")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("Lanczos mode requires antialias=True, and does not support align_corners=True")


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the one to three spatial dims of (batch, channels, ...), to a size or by a factor.

    Args:
        size, scale_factor: give one of them, as a number or as one for each spatial dim.
        mode: "nearest", "nearest-exact" or "area"; "linear" for one dim, "bilinear" or "bicubic" for two, and
            "trilinear" for three.
        align_corners: in the linear and cubic modes, line up the centres of the corner pixels, not their outer edges.
        recompute_scale_factor: use the ratio of the rounded sizes, in place of `scale_factor` itself.
        antialias: smooth while shrinking, in the modes "bilinear" and "bicubic".

    Example:
        >>> F.interpolate(torch.tensor([[[0., 4.]]]), size=4, mode="linear")
        tensor([[[0., 1., 3., 4.]]])
    """
    check_tensors("interpolate", input=input)
    sizes, factors = _target(input, size, scale_factor, recompute_scale_factor)
    _check_mode(mode, input.ndim - 2, align_corners, antialias)
    if mode == "area":
        return ADAPTIVE_AVG_POOL(input, counts=sizes)
    how = Resize(mode, sizes, factors, bool(align_corners), bool(antialias))
    if mode.startswith("nearest"):
        return NEAREST(input, how=how)
    if input.dtype is dtypes.uint8:
        return INTERPOLATE_BYTES(input, how=how)
    return INTERPOLATE(input, how=how)


def _warn_deprecated(name: str) -> None:
    warnings.warn(
        f"`nn.functional.{name}` is deprecated. Use `nn.functional.interpolate` instead.", stacklevel=caller_level()
    )


def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """A deprecated name for `interpolate`."""
    _warn_deprecated("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Sizes | None = None, scale_factor: Factors | None = None) -> Tensor:
    """A deprecated name for `interpolate` in its default mode."""
    _warn_deprecated("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Sizes | None = None, scale_factor: Factors | None = None) -> Tensor:
    """A deprecated name for bilinear `interpolate` with aligned corners."""
    _warn_deprecated("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", True)
