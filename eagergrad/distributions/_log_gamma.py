"""Gamma noise that can be differentiated in its concentration (Figurnov et al., implicit reparameterisation)."""

from __future__ import annotations

from typing import Any

import jax

from eagergrad import Tensor
from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._core.random import draw
from eagergrad._ops.creation import noise


def _by_rejection(concentration: jax.Array, key: Any) -> jax.Array:
    """Marsaglia and Tsang's method, for finite concentrations of 1 or more."""
    centre, shape, dtype = concentration - 1 / 3, concentration.shape, concentration.dtype

    def attempt(state: tuple[Any, ...]) -> tuple[Any, ...]:
        stream, found = state
        normal = noise.normal(key, shape, dtype, stream)
        log_cube = 3 * jnp.log1p(normal * lax.rsqrt(9 * centre))  # NaN, and so rejected, where the cube is negative
        bound = normal * normal / 2 + centre * (log_cube - jnp.expm1(log_cube))
        accepted = -noise.exponential(key, shape, dtype, stream + 1) < bound
        return stream + 2, jnp.where(jnp.isnan(found) & accepted, log_cube, found)

    start = jnp.ones((), jnp.int32), jnp.full_like(centre, jnp.nan)
    return jnp.log(centre) + lax.while_loop(lambda state: jnp.any(jnp.isnan(state[1])), attempt, start)[1]


@custom_jvp
def _log_draws(concentration: jax.Array, key: Any) -> jax.Array:
    is_usual = (concentration > 0) & jnp.isfinite(concentration)
    usual = jnp.where(is_usual, concentration, 1)
    # A draw at a + 1, times the a-th root of a uniform one, is a draw at a.
    draws = _by_rejection(usual + 1, key) - noise.exponential(key, usual.shape, usual.dtype) / usual
    return jnp.where(is_usual, draws, jnp.log(concentration))


@_log_draws.defjvp
def _log_draws_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
    concentration, logs = primals[0], _log_draws(*primals)
    is_tiny = logs < -40  # there the distribution function is its series' first term, and a draw may underflow
    draws = jnp.exp(jnp.where(is_tiny, 0, logs))
    slope = lax.random_gamma_grad(concentration, draws) / draws
    return logs, tangents[0] * jnp.where(is_tiny, (lax.digamma(concentration + 1) - logs) / concentration, slope)


def _log_gamma_noise(concentration: jax.Array, key: Any) -> jax.Array:
    wide = cast(concentration, jnp.promote_types(concentration.dtype, jnp.float32))
    return cast(_log_draws(wide, key), concentration.dtype)


_LOG_GAMMA_NOISE = Op("standard_log_gamma", _log_gamma_noise, grads={"concentration": rules.derived})


def log_gamma_noise(concentration: Tensor) -> Tensor:
    """The logs of draws with rate one. The draws themselves underflow when the concentration is small."""
    return _LOG_GAMMA_NOISE(concentration, draw(None, concentration.device))
