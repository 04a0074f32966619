"""Reading an image at arbitrary points, and the grid of points of an affine map."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._core.plan import ArgumentError
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.nn.arguments import REAL
from eagergrad._ops.nn.interpolation import cubic_weights
from eagergrad._ops.nn.max_pooling import planes

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["affine_grid", "grid_sample"]

MODES, PADDING_MODES = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


def _padded(point: jax.Array, size: int, padding: str, align_corners: bool) -> jax.Array:
    """Move a coordinate into the image, unless the outside is zeros. On the border it has no gradient."""
    if padding == "zeros":
        return point
    if padding == "reflection" and size > 1:
        start, span = (0, size - 1) if align_corners else (-0.5, size)
        distance = jnp.where(point < start, start - point, point - start)
        flips = jnp.floor(distance / span)
        rest = distance - flips * span
        point = start + jnp.where(flips % 2 == 0, rest, span - rest)
    return jnp.where(point <= 0, 0, jnp.where(point >= size - 1, size - 1, point))


def _neighbours(unit: jax.Array, size: int, mode: str, padding: str, align_corners: bool) -> list[tuple[Any, Any]]:
    """Along one dim: the coordinates that a point in [-1, 1] reads, and their weights."""
    point = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
    if mode == "bicubic":
        left = jnp.floor(point)
        coordinates = [_padded(left + step, size, padding, align_corners) for step in (-1, 0, 1, 2)]
        return list(zip(coordinates, cubic_weights(point - left), strict=True))
    point = _padded(point, size, padding, align_corners)
    if mode == "nearest":
        return [(jnp.round(point), 1)]
    left = jnp.floor(point)
    return [(left, 1 - (point - left)), (left + 1, point - left)]


def _check(x: jax.Array, grid: jax.Array, mode: str) -> None:
    sizes = f"but got input with sizes {list(x.shape)} and grid with sizes {list(grid.shape)}"
    if x.shape[:1] != grid.shape[:1]:
        raise RuntimeError(f"grid_sampler(): expected grid and input to have same batch size, {sizes}")
    if grid.shape[-1:] != (x.ndim - 2,):
        raise RuntimeError(f"grid_sampler(): expected grid to have size {x.ndim - 2} in last dimension, {sizes}")
    if x.ndim not in (4, 5) or grid.ndim != x.ndim:
        raise RuntimeError(f"grid_sampler(): expected 4D or 5D input and grid with same number of dimensions, {sizes}")
    if 0 in x.shape[2:]:
        raise RuntimeError(f"grid_sampler(): expected input to have non-empty spatial dimensions, {sizes}")
    if mode == "bicubic" and x.ndim == 5:
        raise RuntimeError("grid_sampler(): bicubic interpolation only supports 4D input")


def _sample(x: jax.Array, grid: jax.Array, *, mode: str, padding: str, align_corners: bool) -> jax.Array:
    _check(x, grid, mode)
    sizes = x.shape[2:]
    points = grid.reshape(len(grid), math.prod(grid.shape[1:-1]), len(sizes))
    # A grid's last dim runs (x, y, z): the reverse of the image's dims.
    per_dim = [_neighbours(points[..., -1 - dim], size, mode, padding, align_corners) for dim, size in enumerate(sizes)]
    places, insides, weights = [], [], []
    for corner in itertools.product(*per_dim):
        place, inside = jnp.zeros((), jnp.int32), jnp.ones((), jnp.bool_)
        for (coordinate, _), size in zip(corner, sizes, strict=True):
            inside &= (coordinate >= 0) & (coordinate < size)
            place = place * size + lax.stop_gradient(coordinate).astype(jnp.int32)
        places.append(jnp.where(inside, place, 0))
        insides.append(inside)
        weights.append(jnp.broadcast_to(functools.reduce(operator.mul, (w for _, w in corner)), inside.shape))
    pixels = planes(x, len(sizes)).reshape(*x.shape[:2], math.prod(sizes)).swapaxes(1, 2)
    found = pixels[jnp.arange(len(x), dtype=jnp.int32)[:, None], jnp.stack(places)]
    shares = jnp.where(jnp.stack(insides)[..., None], found, 0) * jnp.stack(weights).astype(x.dtype)[..., None]
    return shares.sum(0).swapaxes(1, 2).reshape(*x.shape[:2], *grid.shape[1:-1])


def _base_grid(size: Shape, align_corners: bool, dtype: Any) -> jax.Array:
    """The homogeneous coordinates (x, y, ..., 1) of every pixel's centre."""
    ticks = [np.linspace(-1, 1, count) * (1 if align_corners and count > 1 else 1 - 1 / count) for count in size[2:]]
    coordinates = jnp.meshgrid(*(jnp.asarray(each, dtype) for each in ticks), indexing="ij")[::-1]
    return jnp.stack([*coordinates, jnp.ones(size[2:], dtype)], -1)


def _affine_grid(theta: jax.Array, *, size: Shape, align_corners: bool) -> jax.Array:
    rank = len(size) - 2
    if rank not in (2, 3):
        raise NotImplementedError(f"affine_grid only supports 4D and 5D sizes. Got size {list(size)}.")
    if theta.shape[1:] != (rank, rank + 1):
        raise ArgumentError(
            f"Expected a batch of {rank}D affine matrices of shape Nx{rank}x{rank + 1} for size {list(size)}. "
            f"Got {list(theta.shape)}."
        )
    if min(size) <= 0:
        raise ArgumentError(f"Expected non-zero, positive output size. Got {list(size)}")
    if len(theta) != size[0]:
        raise RuntimeError(f"Expected {size[0]} affine matrices for size {list(size)}, but got {len(theta)}")
    return jnp.einsum("...j,nij->n...i", _base_grid(size, align_corners, theta.dtype), theta)


def _affine_grid_grad(grad: jax.Array, size: Shape, align_corners: bool) -> jax.Array:
    base = _base_grid(size, align_corners, grad.dtype).reshape(-1, len(size) - 1)
    return jnp.einsum("npi,pj->nij", grad.reshape(size[0], len(base), -1), base)


GRID_SAMPLE = Op(
    "grid_sampler",
    _sample,
    grads={"x": rules.derived, "grid": rules.derived},
    promote=REAL,
    node=lambda signature: f"GridSampler{len(signature.operands[0].shape) - 2}DBackward0",  # type: ignore[union-attr]
)
AFFINE_GRID = Op("affine_grid_generator", _affine_grid, grads={"theta": _affine_grid_grad}, promote=REAL)


def _corners(align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn(
            "Default grid_sample and affine_grid behavior has changed to align_corners=False. "
            "Pass align_corners to choose.",
            stacklevel=caller_level(),
        )
    return bool(align_corners)


def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Interpolate (N, C, ...) at the points in `grid`, whose coordinates run from -1 to 1, the width's first."""
    check_tensors("grid_sample", input=input, grid=grid)
    for name, value, choices in (("mode", mode, MODES), ("padding_mode", padding_mode, PADDING_MODES)):
        if value not in choices:
            raise ValueError(f"nn.functional.grid_sample(): expected {name} to be one of {choices}, but got: '{value}'")
    return GRID_SAMPLE(input, grid, mode=mode, padding=padding_mode, align_corners=_corners(align_corners))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies a batch of affine maps, for a result of this size."""
    check_tensors("affine_grid", theta=theta)
    if not theta.dtype.is_floating_point:
        raise ValueError(f"Expected theta to have floating point type, but got {theta.dtype}")
    sizes = integers((size,))
    if align_corners and 1 in sizes[2:]:
        warnings.warn(
            "affine_grid behavior has changed for unit-size grids when align_corners=True: a single pixel has no two "
            "corners to align, so it lies at the centre.",
            stacklevel=caller_level(),
        )
    return AFFINE_GRID(theta, size=sizes, align_corners=_corners(align_corners))
