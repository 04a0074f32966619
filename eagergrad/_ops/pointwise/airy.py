"""Airy's function. As in PyTorch, it has no gradient."""

from __future__ import annotations

import math

import jax
import numpy as np

from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.forms import unary

_SERIES_FROM, _SERIES_TO = -7, 2  # beyond these, the terms of the series cancel too much


def _series(x: jax.Array) -> jax.Array:
    even = odd = jnp.ones_like(x)
    for power in range(90, 0, -3):
        even, odd = 1 + even * x**3 / (power * (power - 1)), 1 + odd * x**3 / (power * (power + 1))
    return even / (3 ** (2 / 3) * math.gamma(2 / 3)) - x * odd / (3 ** (1 / 3) * math.gamma(1 / 3))


def _decaying(x: jax.Array) -> jax.Array:
    """The integral along the path of steepest descent, by the midpoint rule."""
    step, scale = 0.2, x**-0.25
    nodes = step * (np.arange(32) + 0.5)
    integral = (np.exp(-(nodes**2)) * jnp.cos((scale[..., None] * nodes) ** 3 / 3)).sum(-1) * step * scale
    return jnp.exp(-2 / 3 * x**1.5) * integral / math.pi


def _oscillating(depth: jax.Array) -> jax.Array:
    """The asymptotic expansion at `-depth`."""
    angle, terms = 2 / 3 * depth**1.5, [jnp.ones_like(depth)]
    for k in range(1, 22):
        terms.append(terms[-1] * ((-1) ** (k + 1) * (6 * k - 5) * (6 * k - 1) / (72 * k)) / angle)
    wave = jnp.cos(angle - math.pi / 4) * sum(terms[::2]) + jnp.sin(angle - math.pi / 4) * sum(terms[1::2])
    return wave / (math.sqrt(math.pi) * depth**0.25)


def _airy_ai(narrow: jax.Array) -> jax.Array:
    x = narrow.astype(jnp.float64)
    result = jnp.where(x < _SERIES_FROM, _oscillating(-x), jnp.where(x > _SERIES_TO, _decaying(x), _series(x)))
    return jnp.where(jnp.isinf(x), jnp.nan, result).astype(narrow.dtype)


airy_ai = unary("airy_ai", "Airy's function of the first kind.", _airy_ai, promote=promotion.real_floating)
