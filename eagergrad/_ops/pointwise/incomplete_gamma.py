"""The regularised incomplete gamma functions. JAX's own fail to lower in double precision under a 32-bit `jax.jit`."""

from __future__ import annotations

import functools
from typing import Any

import jax

from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import Binary, binary, in_place
from eagergrad._ops.pointwise.declaring import already_floating, no_derivative, of_tensors, varies_with_second

__all__ = ["igamma", "igammac"]

_PRECISION = 2.0**-52


def _lower_series(a: jax.Array, x: jax.Array) -> jax.Array:
    """The lower integral over `x ** a * exp(-x)`. It converges quickly for `x < a + 1`."""

    def add_term(state: tuple[Any, ...]) -> tuple[Any, ...]:
        k, term, total = state
        term = term * x / (a + k)
        return k + 1, term, total + term

    start = jnp.ones((), a.dtype), 1 / a, 1 / a
    return lax.while_loop(lambda state: jnp.any(state[1] > state[2] * _PRECISION), add_term, start)[2]


def _upper_fraction(a: jax.Array, x: jax.Array) -> jax.Array:
    """The upper integral over `x ** a * exp(-x)`, for `x >= a + 1`: Legendre's fraction, by Lentz's method."""

    def add_level(state: tuple[Any, ...]) -> tuple[Any, ...]:
        k, is_open, above, below, value = state
        numerator, denominator = k * (a - k), x + 2 * k + 1 - a
        above, below = denominator + numerator / above, 1 / (denominator + numerator * below)
        value = jnp.where(is_open, value * above * below, value)
        return k + 1, is_open & (jnp.abs(above * below - 1) > 2 * _PRECISION), above, below, value

    first = 1 / (x + 1 - a)
    start = jnp.ones((), a.dtype), jnp.ones(x.shape, bool), jnp.full_like(x, jnp.inf), first, first
    return lax.while_loop(lambda state: jnp.any(state[1]), add_level, start)[4]


def _share(a: jax.Array, x: jax.Array, *, upper: bool) -> jax.Array:
    dtype = a.dtype
    a, x = jnp.broadcast_arrays(a.astype(jnp.float64), x.astype(jnp.float64))
    is_empty, is_full = (x == 0) | (a == jnp.inf), (a == 0) | (x == jnp.inf)
    is_undefined = ~((a >= 0) & (x >= 0)) | (is_empty & is_full & (a == x))
    is_regular, is_low = ~(is_undefined | is_empty | is_full), x < a + 1
    series = _lower_series(*(jnp.where(is_regular & is_low, each, 1) for each in (a, x)))
    fraction = _upper_fraction(*(jnp.where(is_regular & ~is_low, each, 1) for each in (a, x)))
    part = jnp.exp(a * jnp.log(x) - x - lax.lgamma(a)) * jnp.where(is_low, series, fraction)
    result = jnp.where(is_regular, jnp.where(is_low == upper, 1 - part, part), is_full != upper)
    return jnp.where(is_undefined, jnp.nan, result).astype(dtype)


def _declare(name: str, doc: str, upper: bool) -> Binary:
    def slope(a: jax.Array, x: jax.Array) -> jax.Array:
        return (-1 if upper else 1) * jnp.exp((a - 1) * jnp.log(x) - x - lax.lgamma(a))

    forward = varies_with_second(f"{name}: input", functools.partial(_share, upper=upper), slope)
    rules = no_derivative(f"{name}: input"), lambda grad, a, b: grad * slope(a, b)
    return of_tensors(binary(name, doc, forward, *rules, promote=already_floating, shares_derivative=True))


igamma = _declare("igamma", "The share of the gamma function's integral at `input` that lies below `other`.", False)
igammac = _declare("igammac", "`1 - igamma(input, other)`.", True)


class Methods:
    igamma, igamma_ = igamma, in_place(igamma)
    igammac, igammac_ = igammac, in_place(igammac)
