"""The error function and the normal distribution's integrals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax

from eagergrad._autograd.rules import Rule
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import Unary, in_place, unary

__all__ = ["erf", "erfc", "erfinv"]

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_ROOT_HALF, _ROOT_TWO_PI = math.sqrt(0.5), math.sqrt(2 * math.pi)


def _real(name: str, doc: str, forward: Callable[[jax.Array], Any], rule: Rule, node: str | None = None) -> Unary:
    return unary(name, doc, forward, rule, promote=promotion.real_floating, node=node)


def _erfcx(x: jax.Array) -> jax.Array:
    # `exp(x * x)` magnifies the rounding of its argument and then overflows, so a continued fraction takes over.
    is_far = x > 5
    near, far = jnp.where(is_far, 0, x), jnp.where(is_far, x, 5)
    fraction = far
    for term in range(20 if x.dtype == jnp.float64 else 8, 0, -1):
        fraction = far + (term / 2) / fraction
    return jnp.where(is_far, (_ERF_SLOPE / 2) / fraction, jnp.exp(near * near) * lax.erfc(near))


def _log_ndtr(x: jax.Array) -> jax.Array:
    is_tail = x < -1
    tail, body = jnp.where(is_tail, -x * _ROOT_HALF, 1), jnp.where(is_tail, 0, x * _ROOT_HALF)
    return jnp.where(is_tail, jnp.log(_erfcx(tail) / 2) - tail * tail, jnp.log1p(-lax.erfc(body) / 2))


def _ndtri(x: jax.Array) -> jax.Array:
    from jax.scipy.special import ndtri

    return jnp.where((x < 0) | (x > 1), jnp.nan, ndtri(x))


erf = _real("erf", "The error function.", lax.erf, lambda grad, x: grad * _ERF_SLOPE * jnp.exp(-x * x))
erfc = _real("erfc", "`1 - erf(input)`.", lax.erfc, lambda grad, x: -grad * _ERF_SLOPE * jnp.exp(-x * x))
erfinv = _real(
    "erfinv", "The inverse of `erf`.", lax.erf_inv, lambda grad, x: grad / _ERF_SLOPE * jnp.exp(lax.erf_inv(x) ** 2)
)
erfcx = _real(
    "erfcx",
    "`exp(input ** 2) * erfc(input)`, without overflow.",
    _erfcx,
    lambda grad, x, out: grad * (2 * x * out - _ERF_SLOPE),
    "SpecialErfcxBackward0",
)
ndtr = _real(
    "ndtr",
    "The standard normal distribution function.",
    lambda x: lax.erfc(-x * _ROOT_HALF) / 2,
    lambda grad, x: grad * jnp.exp(-x * x / 2) / _ROOT_TWO_PI,
)
ndtri = _real(
    "ndtri",
    "The inverse of `ndtr`.",
    _ndtri,
    lambda grad, out: grad * _ROOT_TWO_PI * jnp.exp(out * out / 2),
    "SpecialNdtriBackward0",
)
log_ndtr = _real(
    "log_ndtr",
    "`log(ndtr(input))`, accurate in both tails.",
    _log_ndtr,
    lambda grad, x, out: grad * jnp.exp(-(out + x * x / 2)) / _ROOT_TWO_PI,
    "SpecialLogNdtrBackward0",
)


class Methods:
    erf, erf_ = erf, in_place(erf)
    erfc, erfc_ = erfc, in_place(erfc)
    erfinv, erfinv_ = erfinv, in_place(erfinv)
