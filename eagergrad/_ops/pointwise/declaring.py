"""Promotion policies, node names and rules that several elementwise ops share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, cast

import jax

from eagergrad._autograd.rules import Rule
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.dtypes import BOOLEAN, COMPLEX, FLOATING
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._backend.promotion import Participant
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import Binary, Unary, check_tensors

numeric = promotion.excluding(promotion.common, BOOLEAN)
real_numeric = promotion.excluding(promotion.common, BOOLEAN, COMPLEX)
integral = promotion.excluding(promotion.common, FLOATING, COMPLEX)
integer = promotion.excluding(integral, BOOLEAN)
already_floating = promotion.excluding(real_numeric, dtypes.INTEGER)


def of_first(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    """The other operands are cast to the dtype of the first."""
    return participants[0].dtype


def refusing_complex(message: str, policy: promotion.Policy = promotion.common) -> promotion.Policy:
    """`policy`, for an op that refuses complex operands with a plain RuntimeError. `{}` is the op's name."""

    def restricted(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtypes.dtype:
        result = policy(name, participants, options)
        if result.is_complex:
            raise RuntimeError(message.format(name))
        return result

    return restricted


def node_by_operand(position: int, tensor: str, number: str) -> Callable[[Signature], str]:
    """PyTorch names a node after the overload: one name if this operand is a tensor, another if it is a number."""
    return lambda signature: tensor if isinstance(signature.operands[position], TensorType) else number


def no_derivative(name: str) -> Rule:
    """The rule of an operand that PyTorch records, but refuses to differentiate."""

    def refuse() -> NoReturn:
        raise NotImplementedError(f"the derivative for '{name}' is not implemented.")

    return refuse


def varies_with_second(name: str, function: Callable[..., Any], slope: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of two arrays, with `slope` as its derivative by the second, and a refusal for the first."""
    smooth = custom_jvp(lambda a, b: function(a, b))

    def push_forward(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
        if not isinstance(tangents[0], jax.custom_derivatives.SymbolicZero):
            no_derivative(name)()
        return smooth(*primals), tangents[1] * slope(*primals)

    smooth.defjvp(push_forward, symbolic_zeros=True)
    return smooth


def of_tensors(function: Binary) -> Binary:
    """`function`, for an op that takes no numbers."""

    @functools.wraps(function)
    def checked(input: Any, other: Any, *, out: Any = None) -> Any:
        if not (isinstance(input, TensorBase) and isinstance(other, TensorBase)):
            check_tensors(checked.__name__, input=input, other=other)
        return function(input, other, out=out)

    return cast(Binary, checked)


def into_booleans(function: Unary) -> Unary:
    """`function`, for a test whose `out` may have no other dtype."""

    @functools.wraps(function)
    def checked(input: Any, *, out: Any = None) -> Any:
        if isinstance(out, TensorBase) and out.dtype is not dtypes.bool_:
            raise RuntimeError(f"{checked.__name__} does not support non-boolean outputs.")
        return function(input, out=out)

    return cast(Unary, checked)


def is_inexact(x: jax.Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


def with_value(smooth: jax.Array, where: Any, value: Any) -> jax.Array:
    """`smooth`, corrected to a nearby finite `value` in places, with its derivative unchanged."""
    return smooth + lax.stop_gradient(jnp.where(where, value - smooth, -0.0))
