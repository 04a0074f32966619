"""Bessel functions. As in PyTorch, only `i0`, `i1` and their scaled forms have gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax
import numpy as np

from eagergrad._autograd.rules import Kink, Rule
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import Unary, in_place, unary

__all__ = ["i0"]

_FAR = 25  # from here on, Hankel's expansion is accurate to double precision
_NODES = 64


def _declare(name: str, doc: str, forward: Callable[..., jax.Array], rule: Rule | None = None) -> Unary:
    node = f"{'' if name == 'i0' else 'Special'}{name.title()}Backward0"
    kink = Kink("the derivative at 0 is 0, where JAX has a one-sided one", lambda x: x == 0)
    return unary(name, doc, forward, rule, promote=promotion.real_floating, node=node, kink=kink)


def _i_series(order: int, x: jax.Array) -> jax.Array:
    """`I(x) / x ** order`, for `abs(x) < _FAR`."""
    total = jnp.ones_like(x)
    for k in range(40 if x.dtype == jnp.float64 else 30, 0, -1):
        total = 1 + total * (x * x) * (1 / (4 * k * (k + order)))
    return total / 2**order


def _hankel_terms(order: int, x: jax.Array) -> list[jax.Array]:
    terms = [jnp.ones_like(x)]
    for k in range(1, 18 if x.dtype == jnp.float64 else 7):
        terms.append(terms[-1] * ((4 * order**2 - (2 * k - 1) ** 2) / (8 * k)) * (1 / x))
    return terms


def _modified(order: int, x: jax.Array, *, scaled: bool, over_x: bool = False) -> jax.Array:
    """I, or `exp(-abs(x)) * I`. JAX's own fail to lower in double precision under a 32-bit `jax.jit`."""
    is_near = jnp.abs(x) < _FAR
    near, far = jnp.where(is_near, x, 0), jnp.where(is_near, _FAR, jnp.abs(x))
    inner = _i_series(order, near) * (jnp.exp(-jnp.abs(near)) if scaled else 1)
    outer = sum(_hankel_terms(order, -far)) * lax.rsqrt(2 * math.pi * far) * (1 if scaled else jnp.exp(far))
    if over_x:
        return jnp.where(is_near, inner, outer / far)
    return jnp.where(is_near, inner * near, outer * jnp.sign(x)) if order else jnp.where(is_near, inner, outer)


_i0, _i1 = (functools.partial(_modified, order, scaled=False) for order in (0, 1))
_i0e, _i1e = (functools.partial(_modified, order, scaled=True) for order in (0, 1))


def _far_field(order: int, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """J and Y by Hankel's asymptotic expansion."""
    terms = [(-1) ** (k // 2) * term for k, term in enumerate(_hankel_terms(order, x))]
    even, odd = sum(terms[::2]), sum(terms[1::2])
    phase, size = x - (2 * order + 1) * math.pi / 4, jnp.sqrt(2 / (math.pi * x))
    cos, sin = jnp.cos(phase), jnp.sin(phase)
    return size * (even * cos - odd * sin), size * (even * sin + odd * cos)


def _integral(integrand: Callable[[jax.Array], jax.Array], end: jax.Array) -> jax.Array:
    """From 0 to each element of `end`, by Gauss-Legendre quadrature along a new last axis."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (integrand(end[..., None] * (nodes + 1) / 2) * weights).sum(-1) * end / 2


def _first_kind(order: int, x: jax.Array) -> jax.Array:
    size, wave = jnp.abs(x), jnp.sin if order else jnp.cos
    near = (
        _integral(lambda t: wave(order * t) * wave(size[..., None] * jnp.sin(t)), jnp.full_like(x, math.pi)) / math.pi
    )
    return jnp.where(size < _FAR, near, _far_field(order, size)[0]) * jnp.sign(x) ** order


def _second_kind(order: int, x: jax.Array) -> jax.Array:
    column = x[..., None]
    wave = _integral(lambda t: jnp.sin(column * jnp.sin(t) - order * t), jnp.full_like(x, math.pi))
    growth = jnp.sinh if order else jnp.ones_like
    decay = _integral(lambda t: 2 * growth(t) * jnp.exp(-column * jnp.sinh(t)), jnp.asinh(40 / x))
    result = jnp.where(x < _FAR, (wave - decay) / math.pi, _far_field(order, x)[1])
    return jnp.where(x > 0, result, jnp.where(x == 0, -jnp.inf, jnp.nan))


def _scaled_k(order: int, x: jax.Array) -> jax.Array:
    result = _integral(
        lambda t: jnp.exp(-2 * x[..., None] * jnp.sinh(t / 2) ** 2) * jnp.cosh(order * t),
        2 * jnp.asinh(jnp.sqrt(20 / x)),
    )
    return jnp.where(x == 0, jnp.inf, jnp.where(x == jnp.inf, 0, result))


def _k(order: int, x: jax.Array) -> jax.Array:
    return _scaled_k(order, x) * jnp.exp(-x)


def _by_quadrature(name: str, kind: str, function: Callable[..., jax.Array]) -> Unary:
    """The order is the name's last character. The integrands cancel, so they are always taken in double precision."""
    order = int(name[-1])
    return _declare(
        name, f"The {kind}, of order {order}.", lambda x: function(order, x.astype(jnp.float64)).astype(x.dtype)
    )


i0 = _declare("i0", "The modified Bessel function of the first kind, of order 0.", _i0, lambda grad, x: grad * _i1(x))
i0e = _declare(
    "i0e",
    "`exp(-abs(input)) * i0(input)`.",
    _i0e,
    lambda grad, x, out: grad * (_i1e(x) - jnp.sign(x) * out),
)
i1 = _declare(
    "i1",
    "The modified Bessel function of the first kind, of order 1.",
    _i1,
    lambda grad, x: grad * (_i0(x) - _i1(x, over_x=True)),
)
i1e = _declare(
    "i1e",
    "`exp(-abs(input)) * i1(input)`.",
    _i1e,
    lambda grad, x, out: grad * (_i0e(x) - jnp.sign(x) * out - _i1e(x, over_x=True)),
)
modified_bessel_i0 = _declare("modified_bessel_i0", "`i0`, without a gradient.", _i0)
modified_bessel_i1 = _declare("modified_bessel_i1", "`i1`, without a gradient.", _i1)
bessel_j0 = _by_quadrature("bessel_j0", "Bessel function of the first kind", _first_kind)
bessel_j1 = _by_quadrature("bessel_j1", "Bessel function of the first kind", _first_kind)
bessel_y0 = _by_quadrature("bessel_y0", "Bessel function of the second kind", _second_kind)
bessel_y1 = _by_quadrature("bessel_y1", "Bessel function of the second kind", _second_kind)
modified_bessel_k0 = _by_quadrature("modified_bessel_k0", "modified Bessel function of the second kind", _k)
modified_bessel_k1 = _by_quadrature("modified_bessel_k1", "modified Bessel function of the second kind", _k)
scaled_modified_bessel_k0 = _by_quadrature("scaled_modified_bessel_k0", "product `exp(input) * K(input)`", _scaled_k)
scaled_modified_bessel_k1 = _by_quadrature("scaled_modified_bessel_k1", "product `exp(input) * K(input)`", _scaled_k)
spherical_bessel_j0 = _declare(
    "spherical_bessel_j0",
    "`sin(input) / input`, and 1 at 0.",
    lambda x: jnp.where(x == 0, 1, jnp.where(jnp.isinf(x), 0, jnp.sin(x) / x)),
)


class Methods:
    i0, i0_ = i0, in_place(i0)
