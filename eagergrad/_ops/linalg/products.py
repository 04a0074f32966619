"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._core import geometry
from eagergrad._core.signature import Signature
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.operators import operator, reflected

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["matmul", "mm"]


def adjoint(x: jax.Array) -> jax.Array:
    return jnp.conj(jnp.swapaxes(x, -1, -2))


def _as_matrices(a: Any, b: Any) -> tuple[geometry.Shape, geometry.Shape]:
    return (a.shape if a.ndim > 1 else (1, *a.shape)), (b.shape if b.ndim > 1 else (*b.shape, 1))


def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    if a.ndim > 2 and b.ndim == 2:  # XLA is faster on one tall matrix than on a batch
        return jax.lax.collapse(a, 0, a.ndim - 1).dot(b).reshape(*a.shape[:-1], b.shape[1])
    return jnp.matmul(a, b)


def _matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    if not a.ndim or not b.ndim:
        raise RuntimeError(f"both arguments to matmul need to be at least 1D, but they are {a.ndim}D and {b.ndim}D")
    left, right = _as_matrices(a, b)
    if left[-1] != right[-2]:
        raise RuntimeError(
            f"size mismatch: mat1 and mat2 shapes cannot be multiplied "
            f"({left[-2]}x{left[-1]} and {right[-2]}x{right[-1]})"
        )
    geometry.broadcast_shapes(left[:-2], right[:-2])
    return _product(a, b)


def _as_matrix_grad(grad: jax.Array, a: Any, b: Any) -> jax.Array:
    left, right = _as_matrices(a, b)
    return grad.reshape(*jnp.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])


def _left_grad(grad: jax.Array, a_like: Any, b: jax.Array) -> jax.Array:
    return _product(_as_matrix_grad(grad, a_like, b), adjoint(b.reshape(_as_matrices(a_like, b)[1])))


def _right_grad(grad: jax.Array, a: jax.Array, b_like: Any) -> jax.Array:
    grad, a = _as_matrix_grad(grad, a, b_like), a.reshape(_as_matrices(a, b_like)[0])
    if b_like.ndim <= 2:
        a, grad = (jax.lax.collapse(each, 0, each.ndim - 1) for each in (a, grad))
        return (adjoint(a) @ grad).reshape(b_like.shape)
    return adjoint(a) @ grad


def _matmul_node(signature: Signature) -> str:
    ranks = tuple(len(each.shape) for each in signature.operands)  # type: ignore[union-attr]
    names = {(1, 1): "DotBackward0", (2, 1): "MvBackward0", (2, 2): "MmBackward0", (1, 2): "SqueezeBackward4"}
    return names.get(ranks, "UnsafeViewBackward0")  # type: ignore[arg-type]


MATMUL = Op(
    "matmul",
    _matmul,
    grads={"a": _left_grad, "b": _right_grad},
    promote=promotion.excluding(promotion.same, dtypes.BOOLEAN),
    widen=False,
    node=_matmul_node,
)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, with leading dims as a batch that broadcasts."""
    check_tensors("matmul", input=input, other=other)
    return MATMUL(input, other, out=out)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    check_tensors("mm", input=input, mat2=mat2)
    if input.ndim != 2 or mat2.ndim != 2:
        raise RuntimeError(f"{'self' if input.ndim != 2 else 'mat2'} must be a matrix")
    return MATMUL(input, mat2, out=out)


class Methods:
    matmul = matmul
    mm = mm
    __matmul__ = operator(matmul)
    __rmatmul__ = reflected(matmul)
