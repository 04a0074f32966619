"""The four operations, negation and powers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._autograd.primitives import ADD
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import divide
from eagergrad._backend.numbers import Number
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType
from eagergrad._ops.forms import in_place, unary

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["add", "div", "mul", "neg", "pow", "rsub", "sub"]

_NUMERIC = promotion.excluding(promotion.common, dtypes.BOOLEAN)

ADD_SCALED = Op(
    "add",
    lambda a, b, alpha: a + alpha * b,
    grads={"a": rules.passthrough, "b": lambda grad, alpha: grad * jnp.conj(alpha)},
    promote=promotion.common,
    pointwise=True,
)
SUB = Op(
    "sub", lambda a, b: a - b, grads={"a": rules.passthrough, "b": lambda grad: -grad}, promote=_NUMERIC, pointwise=True
)
SUB_SCALED = Op(
    "sub",
    lambda a, b, alpha: a - alpha * b,
    grads={"a": rules.passthrough, "b": lambda grad, alpha: -grad * jnp.conj(alpha)},
    promote=_NUMERIC,
    pointwise=True,
)
RSUB = Op(
    "rsub",
    lambda a, b, alpha: b - alpha * a,
    grads={"a": lambda grad, alpha: -grad * jnp.conj(alpha), "b": rules.passthrough},
    promote=_NUMERIC,
    pointwise=True,
    node=lambda signature: "RsubBackward0" if isinstance(signature.operands[1], TensorType) else "RsubBackward1",
)
MUL = Op(
    "mul",
    lambda a, b: jnp.multiply(a, b),
    grads={"a": lambda grad, b: grad * jnp.conj(b), "b": lambda grad, a: grad * jnp.conj(a)},
    promote=promotion.common,
    pointwise=True,
)
DIV = Op(
    "div",
    lambda a, b: divide(a, b),
    grads={"a": lambda grad, b: grad / jnp.conj(b), "b": lambda grad, a, b: -grad * jnp.conj(a / b / b)},
    promote=promotion.floating,
    pointwise=True,
)


def _pow_base_grad(grad: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    return grad * jnp.conj(b * jnp.where(b == 0, 1, a) ** (b - 1))


def _pow_exponent_grad(grad: jax.Array, a: jax.Array, b: jax.Array, out: jax.Array) -> jax.Array:
    return grad * jnp.conj(out * jnp.log(jnp.where((a == 0) & (jnp.real(b) >= 0), 1, a)))


def _pow_node(signature: Signature) -> str:
    base, exponent = (isinstance(each, TensorType) for each in signature.operands)
    return f"PowBackward{int(exponent) if base else 2}"


POW = Op(
    "pow",
    lambda a, b: jnp.power(a, b),
    grads={"a": _pow_base_grad, "b": _pow_exponent_grad},
    promote=promotion.common,
    pointwise=True,
    node=_pow_node,
)


def _is_one(alpha: Any) -> bool:
    return type(alpha) is int and alpha == 1


def add(input: Tensor | Number, other: Tensor | Number, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input + alpha * other`."""
    return ADD(input, other, out=out) if _is_one(alpha) else ADD_SCALED(input, other, alpha, out=out)


def sub(input: Tensor | Number, other: Tensor | Number, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input - alpha * other`."""
    return SUB(input, other, out=out) if _is_one(alpha) else SUB_SCALED(input, other, alpha, out=out)


def rsub(input: Tensor, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return RSUB(input, other, alpha)


def mul(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input * other`."""
    return MUL(input, other, out=out)


def div(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input / other`."""
    return DIV(input, other, out=out)


def pow(input: Tensor | Number, exponent: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent`."""
    return POW(input, exponent, out=out)


neg = unary("neg", "`-input`.", jnp.negative, lambda grad: -grad, promote=_NUMERIC)


class Methods:
    add, add_ = add, in_place(add)
    div, div_ = div, in_place(div)
    mul, mul_ = mul, in_place(mul)
    neg, neg_ = neg, in_place(neg)
    pow, pow_ = pow, in_place(pow)
    sub, sub_ = sub, in_place(sub)
