"""The `dim` and `keepdim` arguments that reductions share."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from eagergrad._core.geometry import Shape, wrap_dims

Dims = int | Sequence[int] | None


def hashable(dim: Dims) -> int | Shape | None:
    return tuple(dim) if isinstance(dim, list) else dim  # type: ignore[return-value]


def axes(dim: Dims, ndim: int) -> Shape:
    """The axes to reduce. None and an empty list both mean all."""
    wrapped = () if dim is None else wrap_dims(dim, ndim)
    return tuple(sorted(wrapped)) if wrapped and ndim else tuple(range(ndim))


def restore(reduced: jax.Array, dim: Dims, keepdim: bool, ndim: int) -> jax.Array:
    """Put the reduced axes back with size 1, so that the result broadcasts against the input."""
    return reduced if keepdim else jnp.expand_dims(reduced, axes(dim, ndim))
