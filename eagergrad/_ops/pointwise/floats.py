"""Ops on the representation of floating-point numbers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._ops.forms import binary, check_tensors, in_place, named_result
from eagergrad._ops.pointwise.declaring import already_floating, of_tensors

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["frexp", "ldexp", "nextafter"]


def _scaled(x: jax.Array, exponent: jax.Array) -> jax.Array:
    """`x * 2 ** exponent`, in two steps, because the power alone may overflow where the product does not."""
    exponent = exponent.astype(x.dtype)
    half = lax.stop_gradient(jnp.where(jnp.isfinite(exponent), jnp.trunc(exponent.real / 2), 0))
    two = jnp.full_like(exponent, 2)
    return lax.optimization_barrier(x * two**half) * two ** (exponent - half)


def _frexp(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    exponent = jnp.frexp(lax.stop_gradient(x))[1].astype(jnp.int32)
    return _scaled(x, -exponent), exponent


@custom_jvp
def _nextafter(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.nextafter(a, b)


_nextafter.defjvps(lambda tangent, out, a, b: jnp.where(a == b, 0, tangent), None)

FREXP = Op(
    "frexp",
    _frexp,
    grads={"x": lambda grad, exponent: _scaled(grad, -exponent)},
    outputs=("mantissa", "exponent"),
    promote=promotion.common,
    pointwise=True,
)
_FREXP_RESULT = named_result("frexp", "mantissa", "exponent")


def frexp(input: Tensor, *, out: Any = None) -> return_types.frexp:
    """A mantissa of magnitude in [0.5, 1) and a whole exponent, with `input == mantissa * 2 ** exponent`."""
    check_tensors("frexp", input=input)
    if not input.dtype.is_floating_point:
        raise RuntimeError("torch.frexp() only supports floating-point dtypes")
    return _FREXP_RESULT(*FREXP(input, out=out))


ldexp = of_tensors(
    binary(
        "ldexp",
        "`input * 2 ** other`.",
        _scaled,
        lambda grad, b: _scaled(grad, jnp.conj(b)),
        lambda grad, out: grad * jnp.conj(out) * math.log(2),
        promote=promotion.floating,
    )
)
nextafter = of_tensors(
    binary(
        "nextafter",
        "The next number that the dtype holds after `input`, towards `other`.",
        _nextafter,
        lambda grad, a, b: jnp.where(a == b, 0, grad),
        rules.zero,
        shares_derivative=True,
        promote=already_floating,
        widen=False,
    )
)


class Methods:
    frexp = frexp
    ldexp, ldexp_ = ldexp, in_place(ldexp)
    nextafter, nextafter_ = nextafter, in_place(nextafter)
