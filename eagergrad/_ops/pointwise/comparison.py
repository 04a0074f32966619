"""Comparisons, and choosing by a condition."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.numbers import Number
from eagergrad._ops.forms import binary, in_place

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["eq", "ge", "gt", "le", "lt", "ne", "where"]

eq = binary("eq", "`input == other`.", jnp.equal, widen=False)
ne = binary("ne", "`input != other`.", jnp.not_equal, widen=False)
ge = binary("ge", "`input >= other`.", jnp.greater_equal, promote=promotion.real, widen=False)
gt = binary("gt", "`input > other`.", jnp.greater, promote=promotion.real, widen=False)
le = binary("le", "`input <= other`.", jnp.less_equal, promote=promotion.real, widen=False)
lt = binary("lt", "`input < other`.", jnp.less, promote=promotion.real, widen=False)


def _where(condition: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    if condition.dtype != jnp.bool_:
        raise RuntimeError(f"where expected condition to be a boolean tensor, but got dtype {condition.dtype}")
    return jnp.where(condition, a, b)


WHERE = Op(
    "where",
    _where,
    grads={
        "a": lambda grad, condition: jnp.where(condition, grad, 0),
        "b": lambda grad, condition: jnp.where(condition, 0, grad),
    },
    promote=promotion.common,
    exact=("condition",),
    pointwise=True,
)


def where(condition: Tensor, input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """`input` where the condition holds, and `other` elsewhere."""
    return WHERE(condition, input, other, out=out)


class Methods:
    eq, eq_ = eq, in_place(eq)
    ge, ge_ = ge, in_place(ge)
    gt, gt_ = gt, in_place(gt)
    le, le_ = le, in_place(le)
    lt, lt_ = lt, in_place(lt)
    ne, ne_ = ne, in_place(ne)
