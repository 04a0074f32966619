"""Gamma noise that can be differentiated in its concentration (Figurnov et al., implicit reparameterisation)."""

from __future__ import annotations

from typing import Any

import jax

from eagergrad import Tensor
from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._core.random import draw, jax_key


def _log_gamma_noise(concentration: jax.Array, key: Any) -> jax.Array:
    wide = cast(concentration, jnp.promote_types(concentration.dtype, jnp.float32))
    return cast(jax.random.loggamma(jax_key(key), wide, dtype=wide.dtype), concentration.dtype)


_LOG_GAMMA_NOISE = Op("standard_log_gamma", _log_gamma_noise, grads={"concentration": rules.derived})


def log_gamma_noise(concentration: Tensor) -> Tensor:
    """The logs of draws with rate one. The draws themselves underflow when the concentration is small."""
    return _LOG_GAMMA_NOISE(concentration, draw())
