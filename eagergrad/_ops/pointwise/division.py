"""Quotients, remainders and divisors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import value_checks
from eagergrad._backend.arrays import divide as exact_quotient
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.numbers import Number
from eagergrad._ops.forms import binary, in_place, unary
from eagergrad._ops.pointwise.arithmetic import DIV
from eagergrad._ops.pointwise.declaring import (
    integer,
    is_inexact,
    no_derivative,
    node_by_operand,
    of_tensors,
    real_numeric,
)

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["div", "divide", "floor_divide", "fmod", "gcd", "lcm", "reciprocal", "remainder", "true_divide"]


def _fmod(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = jnp.broadcast_arrays(a, b)
    if not is_inexact(b):
        value_checks.require(b != 0, RuntimeError, "ZeroDivisionError")
    return lax.rem(a, b)


def _crosses_zero(rest: jax.Array, b: jax.Array) -> jax.Array:
    """Where rounding down and rounding towards zero give different quotients."""
    return (rest != 0) & ((rest < 0) != (b < 0))


def _remainder(a: jax.Array, b: jax.Array) -> jax.Array:
    rest = _fmod(a, b)
    return jnp.where(_crosses_zero(rest, b), rest + b, rest)


def _truncated_quotient(a: jax.Array, b: jax.Array) -> jax.Array:
    if is_inexact(a):
        return jnp.trunc(exact_quotient(a, b))
    a, b = jnp.broadcast_arrays(a, b)
    value_checks.require(b != 0, RuntimeError, "ZeroDivisionError")
    return lax.div(a, b)


def _floored_quotient(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = lax.stop_gradient((a, b))
    rest = _fmod(a, b)
    step = _crosses_zero(rest, b).astype(a.dtype)
    if not is_inexact(a):
        return lax.div(*jnp.broadcast_arrays(a, b)) - step
    # Flooring `a / b` would be wrong where it rounds up to a whole number, as 1 / 0.1 does.
    whole = jnp.round(exact_quotient(a - rest, b) - step)
    return jnp.where(b == 0, a / b, jnp.where(whole == 0, jnp.copysign(whole, a / b), whole))


_ROUNDED = {
    mode: Op(
        "div",
        quotient,
        grads={"a": rules.zero, "b": rules.zero},
        promote=real_numeric,
        pointwise=True,
        node="DivBackward2",
    )
    for mode, quotient in (("trunc", _truncated_quotient), ("floor", _floored_quotient))
}


def div(
    input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, rounded towards zero by "trunc" or down by "floor"."""
    if rounding_mode is None:
        return DIV(input, other, out=out)
    if rounding_mode not in _ROUNDED:
        raise RuntimeError(
            f"div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '{rounding_mode}'"
        )
    return _ROUNDED[rounding_mode](input, other, out=out)


def true_divide(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input / other`."""
    return DIV(input, other, out=out)


def _lcm(a: jax.Array, b: jax.Array) -> jax.Array:
    divisor = jnp.gcd(a, b)
    return jnp.abs(a // jnp.where(divisor == 0, 1, divisor) * b)


divide = div
floor_divide = binary(
    "floor_divide",
    "`input / other`, rounded down.",
    _floored_quotient,
    no_derivative("floor_divide"),
    no_derivative("floor_divide"),
    promote=real_numeric,
    numbers="both",
    node="NotImplemented",
)
fmod = binary(
    "fmod",
    "The remainder with the sign of `input`.",
    _fmod,
    rules.passthrough,
    lambda grad, a, b: -grad * _truncated_quotient(a, b),
    promote=real_numeric,
    widen=False,  # exact anyway, and `x % 0.1` is zero at a half-precision 0.1 only if the divisor is rounded too
    node=node_by_operand(1, "FmodBackward1", "FmodBackward0"),
)
remainder = binary(
    "remainder",
    "The remainder with the sign of `other`, as Python's `%`.",
    _remainder,
    rules.passthrough,
    lambda grad, a, b: -grad * _floored_quotient(a, b),
    promote=real_numeric,
    numbers="either",
    widen=False,
    node=node_by_operand(1, "RemainderBackward1", "RemainderBackward0"),
)
reciprocal = unary("reciprocal", "`1 / input`.", lambda x: 1 / x, lambda grad, out: -grad * jnp.conj(out * out))
gcd = of_tensors(binary("gcd", "The greatest common divisor.", jnp.gcd, promote=integer))
lcm = of_tensors(binary("lcm", "The least common multiple.", _lcm, promote=integer))


class Methods:
    div, div_ = divide, divide_ = div, in_place(div)
    floor_divide, floor_divide_ = floor_divide, in_place(floor_divide)
    fmod, fmod_ = fmod, in_place(fmod)
    gcd, gcd_ = gcd, in_place(gcd)
    lcm, lcm_ = lcm, in_place(lcm)
    reciprocal, reciprocal_ = reciprocal, in_place(reciprocal)
    remainder, remainder_ = remainder, in_place(remainder)
    true_divide, true_divide_ = true_divide, in_place(true_divide)
