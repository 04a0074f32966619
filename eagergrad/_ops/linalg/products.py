"""Matrix products."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.signature import Signature
from eagergrad._ops.forms import check_tensors, warn_deprecated
from eagergrad._ops.linalg.matrices import adjoint
from eagergrad._ops.pointwise.operators import operator, reflected

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["bmm", "chain_matmul", "dot", "matmul", "mm", "mv", "vdot"]

ONE_NUMERIC_DTYPE = promotion.excluding(promotion.same, dtypes.BOOLEAN)


def _as_matrices(a: Any, b: Any) -> tuple[geometry.Shape, geometry.Shape]:
    return (a.shape if a.ndim > 1 else (1, *a.shape)), (b.shape if b.ndim > 1 else (*b.shape, 1))


def _product(a: jax.Array, b: jax.Array, dtype: Any = None) -> jax.Array:
    if a.ndim > 2 and b.ndim == 2:  # XLA is faster on one tall matrix than on a batch
        return _product(lax.collapse(a, 0, a.ndim - 1), b, dtype).reshape(*a.shape[:-1], b.shape[1])
    return jnp.matmul(a, b, preferred_element_type=dtype)


def checked_product(a: jax.Array, b: jax.Array, *, dtype: Any = None) -> jax.Array:
    """`a @ b`. The result may have a wider `dtype` than the operands."""
    if not a.ndim or not b.ndim:
        raise RuntimeError(f"both arguments to matmul need to be at least 1D, but they are {a.ndim}D and {b.ndim}D")
    left, right = _as_matrices(a, b)
    if left[-1] != right[-2]:
        raise RuntimeError(
            f"size mismatch: mat1 and mat2 shapes cannot be multiplied "
            f"({left[-2]}x{left[-1]} and {right[-2]}x{right[-1]})"
        )
    geometry.broadcast_shapes(left[:-2], right[:-2])
    return _product(a, b, dtype)


def _as_matrix_grad(grad: jax.Array, a: Any, b: Any) -> jax.Array:
    left, right = _as_matrices(a, b)
    return grad.reshape(*jnp.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])


def left_grad(grad: jax.Array, a_like: Any, b: jax.Array) -> jax.Array:
    return _product(_as_matrix_grad(grad, a_like, b), adjoint(b.reshape(_as_matrices(a_like, b)[1])))


def right_grad(grad: jax.Array, a: jax.Array, b_like: Any) -> jax.Array:
    grad, a = _as_matrix_grad(grad, a, b_like), a.reshape(_as_matrices(a, b_like)[0])
    if b_like.ndim <= 2:
        a, grad = (lax.collapse(each, 0, each.ndim - 1) for each in (a, grad))
        return (adjoint(a) @ grad).reshape(b_like.shape)
    return adjoint(a) @ grad


def _matmul_node(signature: Signature) -> str:
    ranks = tuple(len(each.shape) for each in signature.operands)  # type: ignore[union-attr]
    names = {(1, 1): "DotBackward0", (2, 1): "MvBackward0", (2, 2): "MmBackward0", (1, 2): "SqueezeBackward4"}
    return names.get(ranks, "UnsafeViewBackward0")  # type: ignore[arg-type]


_PRODUCT: dict[str, Any] = {"promote": ONE_NUMERIC_DTYPE, "widen": False}
MATMUL = Op("matmul", checked_product, grads={"a": left_grad, "b": right_grad}, node=_matmul_node, **_PRODUCT)
# Ops of their own, because autocast goes by name.
BMM, MV, DOT = (
    Op(name, checked_product, grads={"a": left_grad, "b": right_grad}, **_PRODUCT) for name in ("bmm", "mv", "dot")
)
VDOT = Op(
    "vdot",
    lambda a, b: jnp.vdot(a, b),
    grads={"a": lambda grad, b: jnp.conj(widened(grad)) * b, "b": lambda grad, a: widened(grad) * a},
    **_PRODUCT,
)


def check_batches(batch1: Any, batch2: Any) -> None:
    if batch1.ndim != 3 or batch2.ndim != 3:
        raise RuntimeError(f"{'batch1' if batch1.ndim != 3 else 'batch2'} must be a 3D tensor")
    expected, found = [batch1.shape[0], batch1.shape[2]], list(batch2.shape[:2])
    if expected != found:
        raise RuntimeError(
            f"Expected size for first two dimensions of batch2 tensor to be: {expected} but got: {found}."
        )


def check_matrix_and_vector(mat: Any, vec: Any) -> None:
    if mat.ndim != 2 or vec.ndim != 1:
        raise RuntimeError(f"vector + matrix @ vector expected, got a {mat.ndim}D matrix and a {vec.ndim}D vector")


def _check_vectors(a: Tensor, b: Tensor) -> None:
    if a.ndim != 1 or b.ndim != 1:
        raise RuntimeError(f"1D tensors expected, but got {a.ndim}D and {b.ndim}D tensors")
    if a.shape != b.shape:
        raise RuntimeError(
            f"inconsistent tensor size, expected tensor {list(a.shape)} and src {list(b.shape)} "
            "to have the same number of elements"
        )


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, with leading dims as a batch that broadcasts.

    Shapes:
        (..., n, k) and (..., k, m) -> (..., n, m). A vector counts as a row on the left and as a column on the right,
        and the result lacks that dim. `input @ other` is the same.

    Example:
        >>> torch.matmul(torch.ones(8, 2, 3), torch.ones(3, 5)).shape
        torch.Size([8, 2, 5])
    """
    check_tensors("matmul", input=input, other=other)
    return MATMUL(input, other, out=out)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    check_tensors("mm", input=input, mat2=mat2)
    if input.ndim != 2 or mat2.ndim != 2:
        raise RuntimeError(f"{'self' if input.ndim != 2 else 'mat2'} must be a matrix")
    return MATMUL(input, mat2, out=out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices, pair by pair.

    Shapes:
        (batch, n, k) and (batch, k, m) -> (batch, n, m). Unlike `matmul`, it does not broadcast.

    Example:
        >>> torch.bmm(torch.ones(8, 2, 3), torch.ones(8, 3, 5)).shape
        torch.Size([8, 2, 5])
    """
    check_tensors("bmm", input=input, mat2=mat2)
    check_batches(input, mat2)
    return BMM(input, mat2, out=out)


def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    check_tensors("mv", input=input, vec=vec)
    check_matrix_and_vector(input, vec)
    return MV(input, vec, out=out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sum of the products of two vectors' elements. Neither is conjugated."""
    check_tensors("dot", input=input, tensor=tensor)
    _check_vectors(input, tensor)
    return DOT(input, tensor, out=out)


def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`dot`, with the first vector conjugated."""
    check_tensors("vdot", input=input, other=other)
    _check_vectors(input, other)
    return VDOT(input, other, out=out)


@functools.lru_cache(maxsize=256)
def _cheapest_splits(sizes: geometry.Shape) -> dict[tuple[int, int], int]:
    """Where to split each run `start:stop` of a chain whose matrix `i` is `sizes[i]` by `sizes[i + 1]`."""
    count = len(sizes) - 1
    costs, splits = {(start, start + 1): 0 for start in range(count)}, {}
    for length in range(2, count + 1):
        for start in range(count - length + 1):
            stop = start + length
            costs[start, stop], splits[start, stop] = min(
                (costs[start, split] + costs[split, stop] + sizes[start] * sizes[split] * sizes[stop], split)
                for split in range(start + 1, stop)
            )
    return splits


def multi_dot(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and last may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot(): expected at least 2 tensors but got {len(tensors)}")
    for index, tensor in enumerate(tensors):
        check_tensors("multi_dot", tensors=tensor)
        is_end = index in (0, len(tensors) - 1)
        if tensor.ndim != 2 and not (is_end and tensor.ndim == 1):
            raise RuntimeError(
                f"multi_dot(): tensor {index} must be {'1D or 2D' if is_end else '2D'} but got {tensor.ndim}D"
            )
    first, last = _as_matrices(tensors[0], tensors[-1])
    splits = _cheapest_splits((first[0], *(tensor.shape[0] for tensor in tensors[1:]), last[1]))

    def product(start: int, stop: int) -> Tensor:
        if stop - start == 1:
            return tensors[start]
        return MATMUL(product(start, splits[start, stop]), product(splits[start, stop], stop))

    return deliver(product(0, len(tensors)), out, "multi_dot")


def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """The older spelling of `linalg.multi_dot`, for one or more matrices."""
    warn_deprecated("chain_matmul", "linalg.multi_dot")
    if any(matrix.ndim != 2 for matrix in matrices):
        raise RuntimeError("chain_matmul(): Tensor dimension must be 2")
    return deliver(matrices[0].clone() if len(matrices) == 1 else multi_dot(matrices), out, "chain_matmul")


class Methods:
    bmm = bmm
    dot = dot
    matmul = matmul
    mm = mm
    mv = mv
    vdot = vdot
    __matmul__ = operator(matmul, np.matmul)
    __rmatmul__ = reflected(matmul, np.matmul)
