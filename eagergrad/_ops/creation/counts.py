"""Poisson and binomial counts, for use inside kernels: by inversion if the mean is small, and else by rejection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.creation import noise

_LARGE_MEAN = 10


def _by_inversion(key: Any, first: jax.Array, ratio: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """`first` is the probability of 0, and `ratio(k)` that of k over that of k - 1."""

    def add_term(state: tuple[Any, ...]) -> tuple[Any, ...]:
        step, term, left, count = state
        term = term * ratio(step)
        return step + 1, term, left - term, count + ((left > 0) & (term > 0))

    left = noise.uniform(key, first.shape, first.dtype) - first
    start = jnp.ones((), first.dtype), first, left, jnp.zeros_like(first)
    # Rounding may keep the terms from ever adding up to the uniform sample.
    return lax.while_loop(lambda state: jnp.any(state[2] > 0) & (state[0] < 10 * _LARGE_MEAN), add_term, start)[3]


def _by_rejection(
    key: Any, a: jax.Array, b: jax.Array, centre: jax.Array, sure: jax.Array, log_mass: Callable[..., jax.Array]
) -> jax.Array:
    """Hörmann's transformed rejection. `log_mass` is scaled to the hat, and heights below `sure` need no test."""

    def attempt(state: tuple[Any, ...]) -> tuple[Any, ...]:
        number, found = state
        u, v = noise.open_uniform(key, (2, *centre.shape), centre.dtype, number)
        margin = 0.5 - jnp.abs(u - 0.5)
        count = jnp.floor((2 * a / margin + b) * (u - 0.5) + centre)
        accepted = ((margin >= 0.07) & (v <= sure)) | (jnp.log(v / (a / margin**2 + b)) <= log_mass(count))
        return number + 1, jnp.where((found < 0) & accepted, count, found)

    return lax.while_loop(
        lambda state: jnp.any(state[1] < 0), attempt, (jnp.ones((), jnp.int32), jnp.full_like(centre, -1))
    )[1]


def _large_poisson(key: Any, rate: jax.Array) -> jax.Array:
    b = 0.931 + 2.53 * jnp.sqrt(rate)

    def log_mass(count: jax.Array) -> jax.Array:
        return count * jnp.log(rate) - rate - lax.lgamma(count + 1) - jnp.log(1.1239 + 1.1328 / (b - 3.4))

    return _by_rejection(key, -0.059 + 0.02483 * b, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2), log_mass)


def _large_binomial(key: Any, n: jax.Array, p: jax.Array) -> jax.Array:
    deviation, mode = jnp.sqrt(n * p * (1 - p)), jnp.floor((n + 1) * p)
    b = 1.15 + 2.53 * deviation

    def log_weight(count: jax.Array) -> jax.Array:
        return count * jnp.log(p / (1 - p)) - lax.lgamma(count + 1) - lax.lgamma(n - count + 1)

    def log_mass(count: jax.Array) -> jax.Array:
        return log_weight(count) - log_weight(mode) - jnp.log((2.83 + 5.1 / b) * deviation)

    return _by_rejection(key, -0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, 0.92 - 4.2 / b, log_mass)


def poisson(key: Any, rate: jax.Array) -> jax.Array:
    """`rate` is in double precision. One that is not finite is its own count."""
    is_small, is_large = rate < _LARGE_MEAN, (rate >= _LARGE_MEAN) & jnp.isfinite(rate)
    low = jnp.where(is_small, rate, 0)
    small = _by_inversion(key, jnp.exp(-low), lambda count: low / count)
    large = _large_poisson(key, jnp.where(is_large, rate, _LARGE_MEAN))
    return jnp.where(is_large, large, jnp.where(is_small, small, rate))


def binomial(key: Any, n: jax.Array, p: jax.Array) -> jax.Array:
    """`n` and `p` are in double precision. Whichever of successes and failures is rarer is counted."""
    n, p = jnp.broadcast_arrays(jnp.maximum(n, 0), jnp.clip(p, 0, 1))
    rare = jnp.minimum(p, 1 - p)
    is_small, is_large = n * rare < _LARGE_MEAN, (n * rare >= _LARGE_MEAN) & jnp.isfinite(n)
    few = jnp.where(is_small, n, 0)
    small = _by_inversion(key, jnp.exp(few * jnp.log1p(-rare)), lambda k: (few - k + 1) / k * rare / (1 - rare))
    large = _large_binomial(key, jnp.where(is_large, n, 2 * _LARGE_MEAN), jnp.where(is_large, rare, 0.5))
    count = jnp.where(is_large, large, jnp.where(is_small, small, jnp.nan))
    return jnp.where(p > 0.5, n - count, count)
