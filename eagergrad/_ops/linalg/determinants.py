"""Determinants and their logarithms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import named_result
from eagergrad._ops.linalg import pivoting
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_square, diagonal_of, on_diagonal, unit_sign

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["det", "logdet", "slogdet"]

_SignAndLog = named_result("linalg_slogdet", "sign", "logabsdet")
_OlderSignAndLog = named_result("slogdet", "sign", "logabsdet")


def _signed_diagonal(packed: jax.Array, swaps: jax.Array) -> jax.Array:
    """Numbers whose product is the determinant."""
    diagonal = diagonal_of(packed)
    return jnp.where(swaps == jnp.arange(swaps.shape[-1], dtype=swaps.dtype), diagonal, -diagonal)


def _det(a: jax.Array) -> tuple[jax.Array, ...]:
    packed, swaps = pivoting.factorise(a)
    return _signed_diagonal(packed, swaps).prod(-1), packed, swaps


def _det_grad(grad: jax.Array, packed: jax.Array, swaps: jax.Array) -> jax.Array:
    """The cofactors. Those of a singular matrix are found from one within rounding error of it."""
    if packed.shape[-1] <= 1:
        return grad[..., None, None]
    largest = jnp.abs(jnp.triu(lax.stop_gradient(packed))).max((-2, -1), keepdims=True)
    nudge = jnp.finfo(packed.dtype).eps * jnp.where(largest == 0, 1, largest)
    packed = packed + jnp.where(on_diagonal(packed) & (packed == 0), nudge, 0)
    scale = grad * jnp.conj(_signed_diagonal(packed, swaps).prod(-1))
    return (largest != 0) * scale[..., None, None] * adjoint(pivoting.invert_factored(packed, swaps))


def _slogdet(a: jax.Array) -> tuple[jax.Array, ...]:
    packed, swaps = pivoting.factorise(a)
    factors = _signed_diagonal(packed, swaps)
    return unit_sign(factors).prod(-1), jnp.log(jnp.abs(factors)).sum(-1), packed, swaps


def _slogdet_grad(grad_sign: Any, grad_log: Any, sign: jax.Array, packed: jax.Array, swaps: jax.Array) -> jax.Array:
    scale = lax.complex(grad_log, jnp.imag(grad_sign * jnp.conj(sign))) if jnp.iscomplexobj(sign) else grad_log
    return scale[..., None, None] * adjoint(pivoting.invert_factored(packed, swaps))


_FROM_LU: dict[str, Any] = {"residuals": ("packed", "swaps"), "constants": ("swaps",), **LAPACK}
DET = Op(
    "linalg_det",
    _det,
    grads={"a": _det_grad},
    kink=Kink("JAX cannot differentiate the LU factors of a singular matrix", lambda out: out == 0),
    **_FROM_LU,
)
SLOGDET = Op("linalg_slogdet", _slogdet, grads={"a": _slogdet_grad}, outputs=("sign", "log"), **_FROM_LU)


def linalg_det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The determinant."""
    check_square("linalg.det", A)
    return DET(A, out=out)


def det(input: Tensor) -> Tensor:
    """The determinant."""
    return linalg_det(input)


def linalg_slogdet(A: Tensor, *, out: Any = None) -> return_types.linalg_slogdet:
    """The determinant's sign, and the logarithm of its absolute value."""
    check_square("linalg.slogdet", A)
    return _SignAndLog(*SLOGDET(A, out=out))


def slogdet(input: Tensor, *, out: Any = None) -> return_types.slogdet:
    """The determinant's sign, and the logarithm of its absolute value."""
    return _OlderSignAndLog(*linalg_slogdet(input, out=out))


def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant: NaN if that is real and negative."""
    check_square("logdet", input)
    sign, log = SLOGDET(input)
    return sign.log() + log if sign.dtype.is_complex else log.masked_fill(sign == -1, math.nan)


class Methods:
    det = det
    logdet = logdet
    slogdet = slogdet
