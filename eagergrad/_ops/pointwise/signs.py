"""Magnitudes and signs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.rules import Kink
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import binary, check_tensors, in_place, unary
from eagergrad._ops.pointwise.declaring import (
    into_booleans,
    is_inexact,
    no_derivative,
    node_by_operand,
    numeric,
    of_tensors,
)

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["abs", "absolute", "copysign", "heaviside", "sgn", "sign", "signbit"]


def direction(x: jax.Array) -> jax.Array:
    """`x / abs(x)`, and 0 at 0. The sign of a real NaN is 0 too."""
    if jnp.iscomplexobj(x):
        nonzero = jnp.where(x == 0, 1, x)
        size = jnp.abs(nonzero)
        return jnp.where(x == 0, 0, lax.complex(nonzero.real / size, nonzero.imag / size))
    return x if x.dtype == jnp.bool_ else (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)


def _direction_grad(grad: jax.Array, x: jax.Array, out: jax.Array) -> jax.Array:
    if not jnp.iscomplexobj(x):
        return rules.zero(grad)
    return jnp.where(x == 0, 0, (grad - out * out * jnp.conj(grad)) / (2 * jnp.abs(jnp.where(x == 0, 1, x))))


def _heaviside(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.where(a == 0, b, (a > 0).astype(a.dtype))


absolute = abs = unary(
    "abs",
    "The absolute value.",
    jnp.abs,
    lambda grad, x: grad * direction(x),
    promote=numeric,
    kink=Kink("the derivative at 0 is 0, where JAX has 1", lambda x: (x == 0) | jnp.isnan(x)),
)
sign = unary("sign", "-1, 0 or 1.", direction, rules.zero, promote=promotion.real)
sgn = unary("sgn", "`sign`, extended to complex numbers.", direction, _direction_grad, promote=promotion.common)
signbit = into_booleans(
    unary(
        "signbit",
        "Whether the sign bit is set, as it is for -0.0.",
        lambda x: jnp.signbit(x) if is_inexact(x) else x < 0,
        promote=promotion.real,
    )
)
copysign = binary(
    "copysign",
    "The magnitude of `input` with the sign of `other`.",
    jnp.copysign,
    lambda grad, a, out: grad * jnp.where(a == 0, 0, out / jnp.where(a == 0, 1, a)),
    rules.zero,
    promote=promotion.real_floating,
    node=node_by_operand(1, "CopysignBackward0", "CopysignBackward1"),
    kink=Kink("the derivative at 0 is 0, where JAX has 1 or -1", lambda a: a == 0),
)
_step = of_tensors(
    binary(
        "heaviside",
        "The step function.",
        _heaviside,
        no_derivative("heaviside"),
        no_derivative("heaviside"),
        promote=promotion.real,
        node="NotImplemented",
    )
)


def heaviside(input: Tensor, values: Tensor, *, out: Tensor | None = None) -> Tensor:
    """0 where `input` is negative, 1 where it is positive, and `values` where it is zero."""
    check_tensors("heaviside", input=input, values=values)
    if input.dtype is not values.dtype:
        raise RuntimeError("heaviside is not yet implemented for tensors with different dtypes.")
    return _step(input, values, out=out)


_abs_in_place = in_place(abs)


def abs_(input: Tensor) -> Tensor:
    """`abs`, in place."""
    if input.dtype.is_complex:
        raise RuntimeError("In-place abs is not supported for complex tensors.")
    return _abs_in_place(input)


class Methods:
    abs, abs_ = absolute, absolute_ = abs, abs_
    copysign, copysign_ = copysign, in_place(copysign)
    heaviside, heaviside_ = heaviside, in_place(heaviside)
    sgn, sgn_ = sgn, in_place(sgn)
    sign, sign_ = sign, in_place(sign)
    signbit = signbit
