"""Powers and roots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._backend.numbers import Number
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import binary, in_place, unary
from eagergrad._ops.pointwise.declaring import already_floating, is_inexact, node_by_operand, numeric, of_tensors
from eagergrad._ops.pointwise.scalars import check_number

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["float_power", "hypot", "pow", "rsqrt", "sqrt", "square"]

_TOO_SMALL_TO_BRANCH = 64  # elements


def _integer_power(a: jax.Array, b: jax.Array) -> jax.Array:
    if a.dtype == jnp.bool_:
        return a | ~b
    a, b = jnp.broadcast_arrays(a, b)

    def square_and_multiply(state: tuple[Any, ...]) -> tuple[Any, Any, Any]:
        result, base, bits = state
        return jnp.where(bits & 1, result * base, result), base * base, bits >> 1

    # A negative power truncates to zero unless the base is 1 or -1, and then only its parity matters.
    start = ((b >= 0) | (jnp.abs(a) == 1)).astype(a.dtype), a, jnp.where(b < 0, b & 1, b)
    return lax.while_loop(lambda state: jnp.any(state[2] > 0), square_and_multiply, start)[0]


def _power(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.power(a, b) if is_inexact(a) else _integer_power(a, b)


def _by_products(x: jax.Array, exponent: jax.Array) -> jax.Array:
    """For the exponents 1, 2 and 3."""
    return jnp.where(exponent == 1, x, jnp.where(exponent == 2, x * x, x * x * x))


def _by_root_or_reciprocal(x: jax.Array, exponent: jax.Array) -> jax.Array:
    """For the exponents 0.5, -0.5, -1 and -2."""
    is_root, is_inverse = jnp.abs(exponent) == 0.5, exponent != 0.5
    power = jnp.where(is_root, jnp.sqrt(jnp.where(is_root, x, 1)), jnp.where(exponent == -1, x, x * x))
    return jnp.where(is_inverse, 1 / jnp.where(is_inverse, power, 1), power)


_METHODS = (_power, _by_products, _by_root_or_reciprocal)


def _branching(method: jax.Array, x: jax.Array, exponent: jax.Array) -> jax.Array:
    return lax.switch(method, _METHODS, x, exponent)


def _selecting(method: jax.Array, x: jax.Array, exponent: jax.Array) -> jax.Array:
    results = [each(jnp.where(method == number, x, 1), exponent) for number, each in enumerate(_METHODS)]
    return lax.select_n(method, *results)


def _number_power(a: jax.Array, b: jax.Array) -> jax.Array:
    """`a ** b` for one exponent, whose value picks an exact and cheap method at run time."""
    if not is_inexact(a):
        return _integer_power(a, b)
    is_product = (b == 1) | (b == 2) | (b == 3)
    is_root_or_reciprocal = (b == 0.5) | (b == -0.5) | (b == -1) | (b == -2)
    method = is_product.astype(jnp.int32) + 2 * is_root_or_reciprocal.astype(jnp.int32)
    if a.size <= _TOO_SMALL_TO_BRANCH:
        return _selecting(method, a, b)
    # An accelerator would wait for the host to take a branch, and has arithmetic to spare.
    return lax.platform_dependent(method, a, b, cpu=_branching, default=_selecting)


@custom_jvp
def _monomial(x: jax.Array, exponent: jax.Array) -> jax.Array:
    """`_number_power` with a constant exponent, whose derivatives end in zeros and never in `0 * inf`."""
    return _number_power(x, exponent)


def _monomial_slope(x: jax.Array, exponent: jax.Array) -> jax.Array:
    return exponent * _monomial(x, jnp.where(exponent == 0, 0, exponent - 1))


_monomial.defjvps(lambda tangent, out, x, exponent: tangent * _monomial_slope(x, exponent), None)


def _base_grad(grad: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.where(b == 0, 0, grad * jnp.conj(b * jnp.where(b == 0, 1, a) ** (b - 1)))


def _exponent_grad(grad: jax.Array, a: jax.Array, b: jax.Array, out: jax.Array) -> jax.Array:
    is_flat = (a == 0) & (jnp.real(b) >= 0) & (jnp.imag(b) == 0)
    return grad * jnp.conj(out * jnp.log(jnp.where(is_flat, 1, a)))


def _in_double(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    return dtypes.complex128 if any(each.dtype.is_complex for each in participants) else dtypes.float64


def _declare_power(name: str, of_tensor: promotion.Policy, of_number: promotion.Policy) -> tuple[Op, Op]:
    """The ops for an exponent that is a tensor, and for one that is a number."""
    kink = Kink("a power of 0 has zero derivatives where JAX has NaN", lambda a: a == 0)
    shared: dict[str, Any] = {"pointwise": True, "kink": kink}
    grads: dict[str, Any] = {"a": _base_grad, "b": _exponent_grad}
    number_grads = {"a": lambda grad, a, b: jnp.where(b == 0, 0, grad * jnp.conj(_monomial_slope(a, b)))}
    node = node_by_operand(0, "PowBackward1", "PowBackward2")
    return (
        Op(name, _power, grads=grads, promote=of_tensor, node=node, **shared),
        Op(name, _number_power, grads=number_grads, promote=of_number, node="PowBackward0", **shared),
    )


POW, POW_NUMBER = _declare_power("pow", numeric, promotion.common)
FLOAT_POWER, FLOAT_POWER_NUMBER = _declare_power("float_power", _in_double, _in_double)


def pow(input: Tensor | Number, exponent: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent`."""
    if isinstance(exponent, TensorBase):
        return POW(input, exponent, out=out)
    if not isinstance(input, TensorBase):
        raise TypeError("pow() received an invalid combination of arguments: one of them must be a Tensor")
    if isinstance(exponent, int) and not input._spec.dtype._differentiable:
        if exponent < 0:
            raise RuntimeError("Integers to negative integer powers are not allowed.")
        check_number(exponent, input, exponent)
    return POW_NUMBER(input, exponent, out=out)


def float_power(input: Tensor | Number, exponent: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent` in double precision."""
    target: Any = input if out is IN_PLACE else out
    if isinstance(target, TensorBase) and target.dtype.to_real() is not dtypes.float64:
        raise RuntimeError(
            f"the {'base' if out is IN_PLACE else 'output'} given to float_power has dtype {target.dtype._label} "
            "but the operation's result requires dtype Double or ComplexDouble"
        )
    return (FLOAT_POWER if isinstance(exponent, TensorBase) else FLOAT_POWER_NUMBER)(input, exponent, out=out)


def _squarable(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    return dtypes.int64 if participants[0].dtype is dtypes.bool_ else participants[0].dtype


square = unary(
    "square",
    "`input ** 2`.",
    lambda x: x * x,
    lambda grad, x: grad * jnp.conj(2 * x),
    promote=_squarable,
    node="PowBackward0",
)
sqrt = unary("sqrt", "The square root.", jnp.sqrt, lambda grad, out: grad / jnp.conj(2 * out))
rsqrt = unary("rsqrt", "`1 / sqrt(input)`.", lax.rsqrt, lambda grad, out: -0.5 * grad * jnp.conj(out * out * out))
hypot = of_tensors(
    binary(
        "hypot",
        "`sqrt(input ** 2 + other ** 2)`, without overflow.",
        jnp.hypot,
        lambda grad, a, out: grad * (a / out),
        lambda grad, b, out: grad * (b / out),
        promote=already_floating,
        kink=Kink("the gradient at the origin is NaN, where JAX has 0", lambda out: out == 0),
    )
)


class Methods:
    float_power, float_power_ = float_power, in_place(float_power)
    hypot, hypot_ = hypot, in_place(hypot)
    pow, pow_ = pow, in_place(pow)
    rsqrt, rsqrt_ = rsqrt, in_place(rsqrt)
    sqrt, sqrt_ = sqrt, in_place(sqrt)
    square, square_ = square, in_place(square)
