"""Trigonometric and hyperbolic functions, and their inverses."""

from __future__ import annotations

import math

import jax

from eagergrad._autograd.rules import Kink
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import Unary, binary, in_place, unary
from eagergrad._ops.pointwise.declaring import of_tensors, refusing_complex

__all__ = [
    "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "asin", "asinh", "atan",
    "atan2", "atanh", "cos", "cosh", "deg2rad", "rad2deg", "sin", "sinc", "sinh", "tan", "tanh",
]  # fmt: skip

# The Taylor coefficients of the derivative of sin(t) / t, divided by t, in powers of t * t from the highest.
_SINC_SLOPE_SERIES = [(-1) ** n * 2 * n / math.factorial(2 * n + 1) for n in range(7, 0, -1)]


def _acosh(x: jax.Array) -> jax.Array:
    if not jnp.iscomplexobj(x):
        return jnp.acosh(x)
    # JAX's derivative of a complex `acosh` has the wrong sign in the left half-plane; that of `acos` is right.
    turned, side = jnp.acos(x), jnp.where(jnp.signbit(x.imag), -1, 1).astype(x.real.dtype)
    return lax.complex(-side * turned.imag, side * turned.real)


def _acosh_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    # For complex numbers one root of the product would land on the wrong branch.
    return grad * jnp.conj(lax.rsqrt(x + 1) * lax.rsqrt(x - 1) if jnp.iscomplexobj(x) else lax.rsqrt(x * x - 1))


def _atan2_grad(grad: jax.Array, side: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    squared = a * a + b * b
    return jnp.where(squared == 0, 0, grad * side / jnp.where(squared == 0, 1, squared))


def _sinc(x: jax.Array) -> jax.Array:
    return jnp.sinc(jnp.where(jnp.isinf(x), jnp.nan, x))  # at infinity JAX 0.12 gives 0, and PyTorch NaN


def _sinc_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    # The closed form cancels near 0, so a series takes over there.
    angle = math.pi * x
    is_small = jnp.abs(angle) < 0.5
    near, far = jnp.where(is_small, angle, 0), jnp.where(is_small, 1, angle)
    series = jnp.zeros_like(near)
    for coefficient in _SINC_SLOPE_SERIES:
        series = series * near * near + coefficient
    return grad * math.pi * jnp.conj(jnp.where(is_small, near * series, (jnp.cos(far) - jnp.sin(far) / far) / far))


def _change_of_unit(name: str, doc: str, factor: float) -> Unary:
    promote = refusing_complex("{} is not supported for complex tensors.", promotion.floating)
    return unary(name, doc, lambda x: x * factor, lambda grad: grad * factor, promote=promote)


cos = unary("cos", "The cosine.", jnp.cos, lambda grad, x: -grad * jnp.conj(jnp.sin(x)))
sin = unary("sin", "The sine.", jnp.sin, lambda grad, x: grad * jnp.conj(jnp.cos(x)))
tan = unary("tan", "The tangent.", jnp.tan, lambda grad, out: grad * jnp.conj(1 + out * out))
cosh = unary("cosh", "The hyperbolic cosine.", jnp.cosh, lambda grad, x: grad * jnp.conj(jnp.sinh(x)))
sinh = unary("sinh", "The hyperbolic sine.", jnp.sinh, lambda grad, x: grad * jnp.conj(jnp.cosh(x)))
tanh = unary("tanh", "The hyperbolic tangent.", jnp.tanh, lambda grad, out: grad * jnp.conj(1 - out * out))
arccos = acos = unary("acos", "The inverse cosine.", jnp.acos, lambda grad, x: -grad * jnp.conj(lax.rsqrt(1 - x * x)))
arcsin = asin = unary("asin", "The inverse sine.", jnp.asin, lambda grad, x: grad * jnp.conj(lax.rsqrt(1 - x * x)))
arctan = atan = unary("atan", "The inverse tangent.", jnp.atan, lambda grad, x: grad / jnp.conj(1 + x * x))
arccosh = acosh = unary("acosh", "The inverse of `cosh`.", _acosh, _acosh_grad)
arcsinh = asinh = unary(
    "asinh", "The inverse of `sinh`.", jnp.asinh, lambda grad, x: grad * jnp.conj(lax.rsqrt(1 + x * x))
)
arctanh = atanh = unary("atanh", "The inverse of `tanh`.", jnp.atanh, lambda grad, x: grad / jnp.conj(1 - x * x))
arctan2 = atan2 = of_tensors(
    binary(
        "atan2",
        "The angle of the point whose y is `input` and whose x is `other`.",
        jnp.atan2,
        lambda grad, a, b: _atan2_grad(grad, b, a, b),
        lambda grad, a, b: _atan2_grad(grad, -a, a, b),
        promote=promotion.real_floating,
        kink=Kink("the gradient at the origin is 0, where JAX has NaN", lambda a, b: a * a + b * b == 0),
    )
)
sinc = unary("sinc", "`sin(pi * input) / (pi * input)`, and 1 at 0.", _sinc, _sinc_grad)
deg2rad = _change_of_unit("deg2rad", "Degrees as radians.", math.pi / 180)
rad2deg = _change_of_unit("rad2deg", "Radians as degrees.", 180 / math.pi)


class Methods:
    acos, acos_ = arccos, arccos_ = acos, in_place(acos)
    acosh, acosh_ = arccosh, arccosh_ = acosh, in_place(acosh)
    asin, asin_ = arcsin, arcsin_ = asin, in_place(asin)
    asinh, asinh_ = arcsinh, arcsinh_ = asinh, in_place(asinh)
    atan, atan_ = arctan, arctan_ = atan, in_place(atan)
    atan2, atan2_ = arctan2, arctan2_ = atan2, in_place(atan2)
    atanh, atanh_ = arctanh, arctanh_ = atanh, in_place(atanh)
    cos, cos_ = cos, in_place(cos)
    cosh, cosh_ = cosh, in_place(cosh)
    deg2rad, deg2rad_ = deg2rad, in_place(deg2rad)
    rad2deg, rad2deg_ = rad2deg, in_place(rad2deg)
    sin, sin_ = sin, in_place(sin)
    sinc, sinc_ = sinc, in_place(sinc)
    sinh, sinh_ = sinh, in_place(sinh)
    tan, tan_ = tan, in_place(tan)
    tanh, tanh_ = tanh, in_place(tanh)
