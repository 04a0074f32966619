"""Powers and the exponential of a matrix, and the powers of a vector's elements."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.linalg.matrices import adjoint, check_inexact, check_square, identity_like
from eagergrad._ops.linalg.products import matmul
from eagergrad._ops.linalg.solves import inv
from eagergrad._ops.views.slicing import diagonal

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["matrix_exp", "matrix_power", "vander"]

# Taylor's series to degree 19 is exact in double precision for norms up to 1. It is summed four terms at a time.
_TERMS, _STRIDE = 20, 4
# The squaring loop has a fixed length so that JAX can differentiate it. A matrix that needs more gives NaN.
_MAX_SQUARINGS = 64


def _taylor_exp(a: jax.Array) -> jax.Array:
    powers = [identity_like(a), a]
    while len(powers) <= _STRIDE:
        powers.append(powers[-1] @ a)
    groups = [
        sum(power * (1 / math.factorial(start + degree)) for degree, power in enumerate(powers[:_STRIDE]))
        for start in range(0, _TERMS, _STRIDE)
    ]
    return jnp.asarray(functools.reduce(lambda higher, group: group + powers[_STRIDE] @ higher, reversed(groups)))


def _one_norm(a: jax.Array) -> jax.Array:
    return jnp.abs(lax.stop_gradient(a)).sum(-2, keepdims=True).max(-1, keepdims=True)


def _exp(a: jax.Array) -> jax.Array:
    if a.shape[-1] <= 1:
        return jnp.exp(a)
    norm = _one_norm(a)
    squarings = jnp.maximum(jnp.frexp(norm)[1], 0)

    def square(x: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
        due = step < squarings
        return lax.cond(due.any(), lambda: jnp.where(due, x @ x, x), lambda: x), None

    scaled = a * jnp.ldexp(jnp.ones_like(norm), -squarings)
    result, _ = lax.scan(square, _taylor_exp(scaled), jnp.arange(_MAX_SQUARINGS, dtype=jnp.int32))
    return result * jnp.where(norm < 2.0**_MAX_SQUARINGS, jnp.ones_like(norm), jnp.nan)


def _exp_grad(grad: jax.Array, a: jax.Array) -> jax.Array:
    """The derivative in a direction is a corner of the exponential of a block matrix."""
    size, a = a.shape[-1], adjoint(a)
    if size <= 1:
        return grad * jnp.exp(a)
    scale = jnp.maximum(_one_norm(grad), 1)  # a large gradient would cost squarings, and with them precision
    return _exp(jnp.block([[a, grad / scale], [jnp.zeros_like(a), a]]))[..., :size, size:] * scale


MATRIX_EXP = Op("linalg_matrix_exp", _exp, grads={"a": _exp_grad}, promote=promotion.same)


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of a square matrix."""
    check_square("linalg.matrix_exp", input)
    check_inexact("linalg.matrix_exp", input.dtype)
    return MATRIX_EXP(input)


def _power(a: Tensor, n: int) -> Tensor:
    if n == 1:
        return a
    root = _power(a, n // 2)
    return matmul(matmul(root, root), a) if n % 2 else matmul(root, root)


def matrix_power(input: Tensor, n: int, *, out: Tensor | None = None) -> Tensor:
    """A square matrix to an integer power."""
    check_square("linalg.matrix_power", input)
    if not isinstance(n, int):
        raise TypeError(f"matrix_power(): argument 'n' must be int, not {type(n).__name__}")
    if n == 0:
        result = input.clone().zero_()  # stays on the tape, with gradient 0
        diagonal(result, 0, -2, -1).fill_(1)
    else:
        result = input.clone() if n == 1 else _power(inv(input) if n < 0 else input, abs(n))
    return deliver(result, out, "linalg.matrix_power")


def _ascending_powers(x: Tensor, count: int) -> Tensor:
    factors = x.unsqueeze(-1).expand(*x.shape, count).clone()
    factors[..., :1] = 1
    return factors.cumprod(-1)


def linalg_vander(x: Tensor, N: int | None = None) -> Tensor:
    """The powers 0 to `N - 1` of each element, in a new last dim."""
    check_tensors("linalg.vander", x=x)
    x = x if x.ndim else x.unsqueeze(0)
    count = x.shape[-1] if N is None else N
    if count <= 1:
        raise RuntimeError("N must be greater than 1.")
    return _ascending_powers(x, count)


@as_one_op("vander")
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """`linalg.vander` of a vector, by default with the highest power first."""
    check_tensors("vander", x=x)
    if x.ndim != 1:
        raise RuntimeError("x must be a one-dimensional tensor.")
    if N is not None and N < 0:
        raise RuntimeError("N must be non-negative.")
    powers = _ascending_powers(x, len(x) if N is None else N)
    return powers if increasing else powers.flip(1)


def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of a diagonal, by default that of each matrix in a batch."""
    return diagonal(A, offset, dim1, dim2)


class Methods:
    matrix_exp = matrix_exp
    matrix_power = matrix_power
