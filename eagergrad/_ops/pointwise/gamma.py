"""The gamma function's relatives, and the zeta function."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import jax
from numpy.polynomial import Polynomial

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._ops.forms import binary, check_tensors, in_place, unary
from eagergrad._ops.pointwise.declaring import no_derivative, varies_with_second

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["digamma", "lgamma", "mvlgamma", "polygamma"]

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4, ...
_DIRECT_TERMS = 10


def _is_pole(x: jax.Array) -> jax.Array:
    return (x <= 0) & (x == jnp.floor(x))


def _zeta_of_positive(s: Any, q: jax.Array) -> jax.Array:
    """The first terms of the sum, then the Euler-Maclaurin formula for the rest."""
    far = q + _DIRECT_TERMS
    rest, factor = 0.5, s / far
    for order, bernoulli in enumerate(_BERNOULLI, 1):
        rest += factor * (bernoulli / math.factorial(2 * order))
        factor *= (s + 2 * order - 1) * (s + 2 * order) / (far * far)
    return sum((q + term) ** -s for term in range(_DIRECT_TERMS)) + far**-s * rest + far ** (1 - s) / (s - 1)


def _cotangent_derivative(n: int, x: jax.Array) -> jax.Array:
    """The `n`th derivative of `pi * cot(pi * x)`, which is a polynomial in the cotangent."""
    polynomial = Polynomial([0, math.pi])
    for _ in range(n):
        polynomial = polynomial.deriv() * Polynomial([-math.pi, 0, -math.pi])
    cotangent = 1 / jnp.tan(math.pi * (x - jnp.round(x)))
    return functools.reduce(lambda total, each: total * cotangent + each, polynomial.coef[::-1].tolist())


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _polygamma(n: int, x: jax.Array) -> jax.Array:
    """JAX's own loses its accuracy below zero, so the reflection formula covers that side."""
    if n == 0:
        return jnp.where(x == 0, jnp.copysign(jnp.inf, -x), lax.digamma(x))
    sign = (-1) ** (n + 1)
    size = float(math.factorial(n)) * _zeta_of_positive(n + 1, jnp.where(x < 0, 1 - x, x))
    result = jnp.where(x < 0, -size - _cotangent_derivative(n, x), sign * size)
    return jnp.where(_is_pole(x), sign * jnp.inf, result)


_polygamma.defjvp(lambda n, xs, tangents: (_polygamma(n, *xs), tangents[0] * _polygamma(n + 1, *xs)))


def _hurwitz_zeta(s: jax.Array, q: jax.Array) -> jax.Array:
    s, q = jnp.broadcast_arrays(s, q)
    is_undefined = (s < 1) | ((q < 0) & ~_is_pole(q) & (s != jnp.floor(s)))
    is_infinite = (s == 1) | _is_pole(q)

    def take_negative_term(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        total, shift = state
        return jnp.where(shift < 0, total + shift**-s, total), jnp.where(shift < 0, shift + 1, shift)

    start = jnp.zeros_like(q), jnp.where(is_undefined | is_infinite, 1, q)
    total, shift = lax.while_loop(lambda state: jnp.any(state[1] < 0), take_negative_term, start)
    return jnp.where(
        is_undefined & (s != 1), jnp.nan, jnp.where(is_infinite, jnp.inf, total + _zeta_of_positive(s, shift))
    )


def _zeta_slope(s: jax.Array, q: jax.Array) -> jax.Array:
    return -s * _zeta(s + 1, q)


_zeta = varies_with_second("zeta", _hurwitz_zeta, _zeta_slope)


def _steps_down(x: jax.Array, p: int) -> jax.Array:
    return x[..., None] - jnp.arange(p, dtype=x.dtype) / 2


def _mvlgamma(x: jax.Array, *, p: int) -> jax.Array:
    return lax.lgamma(_steps_down(x, p)).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


_REAL: dict[str, Any] = {"promote": promotion.real_floating}
lgamma = unary(
    "lgamma",
    "The logarithm of the absolute value of the gamma function.",
    lax.lgamma,
    lambda grad, x: grad * _polygamma(0, x),
    **_REAL,
)
digamma = unary(
    "digamma",
    "The derivative of `lgamma`.",
    lambda x: _polygamma(0, x),
    lambda grad, x: grad * _polygamma(1, x),
    shares_derivative=True,
    **_REAL,
)
zeta = binary(
    "zeta",
    "Hurwitz's zeta function: the sum of `(k + other) ** -input` over k from 0.",
    _zeta,
    no_derivative("zeta"),
    lambda grad, a, b: grad * _zeta_slope(a, b),
    numbers="either",
    node="SpecialZetaBackward0",
    shares_derivative=True,
    **_REAL,
)
POLYGAMMA = Op(
    "polygamma",
    lambda x, *, n: _polygamma(n, x),
    grads={"x": lambda grad, x, n: grad * _polygamma(n + 1, x)},
    shares_derivative=True,
    pointwise=True,
    **_REAL,
)
MVLGAMMA = Op(
    "mvlgamma",
    _mvlgamma,
    grads={"x": lambda grad, x, p: grad * _polygamma(0, _steps_down(x, p)).sum(-1)},
    **_REAL,
)


def polygamma(n: int, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The `n`th derivative of `digamma`."""
    check_tensors("polygamma", input=input)
    if operator.index(n) < 0:
        raise RuntimeError("polygamma(n, x) does not support negative n.")
    return POLYGAMMA(input, n=operator.index(n), out=out)


def mvlgamma(input: Tensor, p: int, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the multivariate gamma function in `p` dimensions."""
    check_tensors("mvlgamma", input=input)
    if input.dtype is dtypes.bool_:
        raise RuntimeError("The input tensor may not be a boolean tensor.")
    if operator.index(p) < 1:
        raise RuntimeError("p has to be greater than or equal to 1")
    return MVLGAMMA(input, p=operator.index(p), out=out)


class Methods:
    digamma, digamma_ = digamma, in_place(digamma)
    lgamma, lgamma_ = lgamma, in_place(lgamma)
    mvlgamma, mvlgamma_ = mvlgamma, in_place(mvlgamma)

    def polygamma(self: Any, n: int) -> Tensor:
        """The `n`th derivative of `digamma`."""
        return polygamma(n, self)

    def polygamma_(self: Any, n: int) -> Tensor:
        """`polygamma`, in place."""
        return polygamma(n, self, out=IN_PLACE)
