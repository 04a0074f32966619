"""Sums, products and their fused forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._autograd.primitives import ADD
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import divide
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._backend.promotion import Participant
from eagergrad._ops.forms import check_tensors, in_place, unary, with_leading_factors
from eagergrad._ops.pointwise.declaring import node_by_operand, numeric
from eagergrad._ops.pointwise.scalars import check_number, constant

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "add", "addcdiv", "addcmul", "lerp", "mul", "multiply", "neg", "negative", "positive", "rsub", "sub", "subtract",
]  # fmt: skip

Operands = Sequence[Participant]
Options = Mapping[str, Any]


def _subtractable(name: str, participants: Operands, options: Options) -> dtypes.dtype:
    booleans = sum(each.dtype is dtypes.bool_ for each in participants)
    if booleans:
        operands, remedy = ("two bool tensors", "`^`") if booleans == 2 else ("a bool tensor", "`~` to invert a mask")
        raise RuntimeError(f"Subtraction, the `-` operator, with {operands} is not supported. Use {remedy}.")
    return promotion.result_dtype(participants)


def _negatable(name: str, participants: Operands, options: Options) -> dtypes.dtype:
    if participants[0].dtype is dtypes.bool_:
        raise RuntimeError("Negation, the `-` operator, on a bool tensor is not supported. Use `~` to invert a mask.")
    return participants[0].dtype


def _scaled(policy: promotion.Policy) -> promotion.Policy:
    """`policy` for all operands but the last, `alpha`, which must suit their dtype."""

    def choose(name: str, participants: Operands, options: Options) -> dtypes.dtype:
        result, alpha = policy(name, participants[:-1], options), participants[-1].dtype
        if alpha is dtypes.bool_ and result is not dtypes.bool_:
            raise RuntimeError("Boolean alpha only supported for Boolean results.")
        if alpha._differentiable and not result._differentiable:
            raise RuntimeError("For integral input tensors, argument alpha must not be a floating point number.")
        if alpha.is_complex and not result.is_complex:
            raise RuntimeError("For non-complex input tensors, argument alpha must not be a complex number.")
        return result

    return choose


def _fused(name: str, participants: Operands, options: Options) -> dtypes.dtype:
    *tensors, value = participants
    if name == "addcdiv" and not any(each.dtype._differentiable for each in tensors[1:]):
        raise RuntimeError("Integer division with addcdiv is no longer supported. Cast one of its tensors to a float.")
    result = numeric(name, tensors, options)
    if value.dtype.is_complex and not result.is_complex:
        raise RuntimeError(f"{name}(): a complex value cannot be converted to type {result._name} without overflow")
    return result


def _interpolating(name: str, participants: Operands, options: Options) -> dtypes.dtype:
    start, end, weight = participants
    for argument, each in (("end", end), ("weight", weight if weight.rank == promotion.DIMENSIONED else start)):
        if each.dtype is not start.dtype:
            raise RuntimeError(f"expected dtype {start.dtype} for `{argument}` but got dtype {each.dtype}")
    promotion.same_floating(name, (start, end), options)
    return promotion.result_dtype(participants)


def _lerp(start: jax.Array, end: jax.Array, weight: jax.Array) -> jax.Array:
    # Measured from the nearer end, so that weights of 0 and 1 give the ends exactly.
    span = end - start
    return jnp.where(jnp.abs(weight) < 0.5, start + weight * span, end - span * (1 - weight))


def _quotient_slope(a: jax.Array, b: jax.Array) -> jax.Array:
    """The derivative of `a / b` by `b`. XLA would turn `a / b / b` into `a / (b * b)`, which underflows."""
    return -jnp.conj((a / b) * (1 / b))


ADD_SCALED = Op(
    "add",
    lambda a, b, alpha: a + alpha * b,
    grads={"a": rules.passthrough, "b": lambda grad, alpha: grad * jnp.conj(alpha)},
    promote=_scaled(promotion.common),
    pointwise=True,
)
SUB = Op(
    "sub",
    lambda a, b: a - b,
    grads={"a": rules.passthrough, "b": lambda grad: -grad},
    promote=_subtractable,
    pointwise=True,
)
SUB_SCALED = Op(
    "sub",
    lambda a, b, alpha: a - alpha * b,
    grads={"a": rules.passthrough, "b": lambda grad, alpha: -grad * jnp.conj(alpha)},
    promote=_scaled(_subtractable),
    pointwise=True,
)
RSUB = Op(
    "rsub",
    lambda a, b: b - a,
    grads={"a": lambda grad: -grad, "b": rules.passthrough},
    promote=_subtractable,
    pointwise=True,
    node=node_by_operand(1, "RsubBackward0", "RsubBackward1"),
)
MUL = Op(
    "mul",
    lambda a, b: jnp.multiply(a, b),
    grads={"a": lambda grad, b: grad * jnp.conj(b), "b": lambda grad, a: grad * jnp.conj(a)},
    promote=promotion.common,
    pointwise=True,
    saves_numbers=True,
)
DIV = Op(
    "div",
    lambda a, b: divide(a, b),
    grads={"a": lambda grad, b: grad / jnp.conj(b), "b": lambda grad, a, b: grad * _quotient_slope(a, b)},
    saves_numbers=True,
    promote=promotion.floating,
    pointwise=True,
)
ADDCMUL = Op(
    "addcmul",
    lambda x, a, b, value: x + value * a * b,
    grads={
        "x": rules.passthrough,
        "a": lambda grad, b, value: grad * jnp.conj(b * value),
        "b": lambda grad, a, value: grad * jnp.conj(a * value),
    },
    promote=_fused,
    pointwise=True,
)
ADDCDIV = Op(
    "addcdiv",
    lambda x, a, b, value: x + divide(value * a, b),
    grads={
        "x": rules.passthrough,
        "a": lambda grad, b, value: grad * jnp.conj(value / b),
        "b": lambda grad, a, b, value: grad * _quotient_slope(value * a, b),
    },
    promote=_fused,
    pointwise=True,
)
LERP = Op(
    "lerp",
    _lerp,
    grads={
        "start": lambda grad, weight: grad * jnp.conj(1 - weight),
        "end": lambda grad, weight: grad * jnp.conj(weight),
        "weight": lambda grad, start, end: grad * jnp.conj(end - start),
    },
    promote=_interpolating,
    pointwise=True,
    node=node_by_operand(2, "LerpBackward1", "LerpBackward0"),
)


def _is_one(alpha: Any) -> bool:
    return type(alpha) is int and alpha == 1


def _check_alpha(alpha: Any, input: Any, other: Any) -> None:
    if not isinstance(alpha, complex):  # whether one may be, the promotion policy says
        check_number(alpha, input, other)


def add(
    input: Tensor | Number, other: Tensor | Number, *older: Tensor, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`input + alpha * other`."""
    if older:
        return with_leading_factors(add, (input, other, *older), out, alpha=alpha)
    if _is_one(alpha):
        return ADD(input, other, out=out)
    _check_alpha(alpha, input, other)
    return ADD_SCALED(input, other, constant(alpha, "add", "alpha"), out=out)


def sub(
    input: Tensor | Number, other: Tensor | Number, *older: Tensor, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`input - alpha * other`."""
    if older:
        return with_leading_factors(sub, (input, other, *older), out, alpha=alpha)
    if _is_one(alpha):
        return SUB(input, other, out=out)
    _check_alpha(alpha, input, other)
    return SUB_SCALED(input, other, constant(alpha, "sub", "alpha"), out=out)


def rsub(input: Tensor, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    check_tensors("rsub", input=input)
    _check_alpha(alpha, input, other)
    return RSUB(input, other) if _is_one(alpha) else SUB_SCALED(other, input, constant(alpha, "rsub", "alpha"))


def mul(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input * other`."""
    return MUL(input, other, out=out)


def addcmul(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *older: Tensor, value: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    if older:
        return with_leading_factors(addcmul, (input, tensor1, tensor2, *older), out, value=value)
    check_tensors("addcmul", input=input, tensor1=tensor1, tensor2=tensor2)
    check_number(value, input, tensor1, tensor2, widens=True)
    return ADDCMUL(input, tensor1, tensor2, constant(value, "addcmul", "value"), out=out)


def addcdiv(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *older: Tensor, value: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    if older:
        return with_leading_factors(addcdiv, (input, tensor1, tensor2, *older), out, value=value)
    check_tensors("addcdiv", input=input, tensor1=tensor1, tensor2=tensor2)
    check_number(value, input, tensor1, tensor2, widens=True)
    return ADDCDIV(input, tensor1, tensor2, constant(value, "addcdiv", "value"), out=out)


def lerp(input: Tensor, end: Tensor, weight: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input + weight * (end - input)`."""
    check_tensors("lerp", input=input, end=end)
    check_number(weight, input, end, widens=True)
    return LERP(input, end, weight, out=out)


def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    check_tensors("positive", input=input)
    if input.dtype is dtypes.bool_:
        raise RuntimeError("The `+` operator, on a bool tensor is not supported.")
    return input


neg = unary("neg", "`-input`.", jnp.negative, lambda grad: -grad, promote=_negatable)
multiply, negative, subtract = mul, neg, sub


class Methods:
    add, add_ = add, in_place(add)
    addcdiv, addcdiv_ = addcdiv, in_place(addcdiv)
    addcmul, addcmul_ = addcmul, in_place(addcmul)
    lerp, lerp_ = lerp, in_place(lerp)
    mul, mul_ = multiply, multiply_ = mul, in_place(mul)
    neg, neg_ = negative, negative_ = neg, in_place(neg)
    sub, sub_ = subtract, subtract_ = sub, in_place(sub)
    positive = positive
