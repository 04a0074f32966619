"""Linear maps that treat each of the last dims on its own: padding by copies, interpolation, adaptive means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.nn.arguments import along, like_image
from eagergrad._ops.nn.windows import Table

_MOST_UNROLLED = 4
_MOST_BITS = 22  # of a fixed-point weight: a byte times it, with overshoot, still fits in int32


class Taps(NamedTuple):
    """Result i is the sum over j of `x[positions[i, j]] * weights[i, j]`. Positions past the end count as zero.

    Without weights, result i is `x[positions[i]]`.
    """

    positions: Table
    weights: Table | None = None


def _read(x: jax.Array, positions: Table, axis: int) -> jax.Array:
    return jnp.take(x, positions.astype(np.int32), axis, mode="fill", fill_value=x.dtype.type(0).item())


def _weights(taps: Taps, x: jax.Array, axis: int) -> Any:
    assert taps.weights is not None
    return taps.weights.astype(x.dtype).reshape(*taps.weights.shape, *(1,) * (x.ndim - axis - 1))


def _apply(x: jax.Array, taps: Taps, axis: int) -> jax.Array:
    if taps.weights is None:
        return _read(x, taps.positions, axis)
    if taps.weights.shape[1] > _MOST_UNROLLED:
        return (_read(x, taps.positions, axis) * _weights(taps, x, axis)).sum(axis + 1)
    columns = zip(taps.positions.T, taps.weights.T.astype(x.dtype), strict=True)
    first, *others = (_read(x, positions, axis) * along(weights, axis, x.ndim) for positions, weights in columns)
    return sum(others, first)


def _apply_transposed(grad: jax.Array, taps: Taps, axis: int, size: int) -> jax.Array:
    total = jnp.zeros((*grad.shape[:axis], size, *grad.shape[axis + 1 :]), grad.dtype)
    shares = grad if taps.weights is None else jnp.expand_dims(grad, axis + 1) * _weights(taps, grad, axis)
    return total.at[(slice(None),) * axis + (taps.positions.astype(np.int32),)].add(shares, mode="drop")


def resample(x: jax.Array, taps: Sequence[Taps]) -> jax.Array:
    for axis, each in enumerate(taps, x.ndim - len(taps)):
        x = _apply(x, each, axis)
    return x


def _in_fixed_point(taps: Taps) -> tuple[Taps, int]:
    """The weights as 16-bit integers, and how many of their bits lie after the point."""
    assert taps.weights is not None
    # Taps that the border sends to one pixel are rounded as one weight, which the first of them takes.
    weights = taps.weights.copy()
    for column in range(weights.shape[1] - 1, 0, -1):
        repeated = taps.positions[:, column] == taps.positions[:, column - 1]
        weights[repeated, column - 1] += weights[repeated, column]
        weights[repeated, column] = 0
    bits = next((bits for bits in range(_MOST_BITS) if weights.max() * 2 ** (bits + 1) + 0.5 >= 2**15), _MOST_BITS)
    return Taps(taps.positions, np.trunc(weights * 2**bits + np.copysign(0.5, weights))), bits


def resample_bytes(x: jax.Array, taps: Sequence[Taps]) -> jax.Array:
    """`resample` as image libraries do it: in integers, last dim first, and back to bytes after each dim."""
    for axis, each in reversed(list(enumerate(taps, x.ndim - len(taps)))):
        if len(each.positions) != x.shape[axis]:  # a dim that keeps its size is left alone, whatever its factor
            fixed, bits = _in_fixed_point(each)
            total = _apply(x.astype(jnp.int32), fixed, axis)
            x = jnp.clip((total + 2**bits // 2) >> bits, 0, 255).astype(jnp.uint8)
    return x


def resample_grad(grad: jax.Array, taps: Sequence[Taps], x_like: Any) -> jax.Array:
    for axis, each in enumerate(taps, grad.ndim - len(taps)):
        grad = _apply_transposed(grad, each, axis, x_like.shape[axis])
    return grad


def resampling(name: str, taps_of: Callable[[Any, Any], Sequence[Taps]], **declaration: Any) -> Op:
    """Declare an op from `taps_of(x, how)`, which checks the input's shape and gives the taps of its last dims."""
    return Op(
        name,
        lambda x, *, how: resample(x, taps_of(x, how)),
        grads={"x": lambda grad, x_like, how: resample_grad(grad, taps_of(x_like, how), x_like)},
        **{"layout": like_image, **declaration},
    )
