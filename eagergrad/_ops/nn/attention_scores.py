"""What the kernels of attention share: grouped heads, matrix products, and the masked scores."""

from __future__ import annotations

import math
from typing import Any

import jax

from eagergrad._backend.arrays import widened
from eagergrad._backend.namespaces import jnp


def for_each_head(shared: jax.Array, query: jax.Array, grouped: bool) -> jax.Array:
    return jnp.repeat(shared, query.shape[-3] // shared.shape[-3], -3) if grouped else shared


def sum_over_groups(grad: jax.Array, shared: jax.Array, grouped: bool) -> jax.Array:
    if not grouped:
        return grad
    heads = shared.shape[-3]
    return grad.reshape(*grad.shape[:-3], heads, grad.shape[-3] // heads, *grad.shape[-2:]).sum(-3)


def product(subscripts: str, a: jax.Array, b: jax.Array, dtype: Any) -> jax.Array:
    """A matrix product in the operands' own `dtype`, accumulated in at least float32."""
    accumulator = jnp.promote_types(dtype, jnp.float32)
    return jnp.einsum(subscripts, a.astype(dtype), b.astype(dtype), preferred_element_type=accumulator)


def scale_for(query: jax.Array, scale: Any) -> Any:
    return 1 / math.sqrt(query.shape[-1] or 1) if scale is None else jnp.asarray(scale, widened(query).dtype)


def scaled_scores(query: jax.Array, key: jax.Array, scale: Any) -> jax.Array:
    return product("...qe,...ke->...qk", query, key, query.dtype) * scale_for(query, scale)


def masked(scores: jax.Array, mask: jax.Array) -> jax.Array:
    return jnp.where(mask, scores, -jnp.inf) if mask.dtype == jnp.bool_ else scores + mask.astype(scores.dtype)
