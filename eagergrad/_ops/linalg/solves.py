"""Square systems and inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._core.geometry import wrap_dims
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.linalg import matrices, pivoting
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_square

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["inverse"]

_InverseAndInfo = named_result("linalg_inv_ex", "inverse", "info")
_SolutionAndInfo = named_result("linalg_solve_ex", "result", "info")


def _inverse(a: jax.Array, *, check: bool) -> tuple[jax.Array, jax.Array]:
    packed, swaps = pivoting.factorise(a)
    info = pivoting.zero_pivot(packed)
    if check:
        matrices.require_invertible("linalg.inv", info)
    return pivoting.invert_factored(packed, swaps), info


def _as_columns(x: jax.Array, vector: bool) -> jax.Array:
    return x[..., None] if vector else x


def _solve(a: jax.Array, b: jax.Array, *, left: bool, vector: bool, check: bool) -> tuple[jax.Array, ...]:
    b = _as_columns(b, vector)
    matrices.check_system("linalg.solve", a.shape, b.shape, left)
    if vector and not left:
        raise RuntimeError("linalg.solve: Vector broadcasting of the left hand side is not supported for left=False.")
    packed, swaps = pivoting.factorise(a)
    info = pivoting.zero_pivot(packed)
    if check:
        matrices.require_each(info == 0, "linalg.solve", "The solver failed because the input matrix is singular.")
    x = pivoting.solve_factored(packed, swaps, b, left=left)
    return x.squeeze(-1) if vector else x, info, packed, swaps


def _side_grad(grad: jax.Array, packed: jax.Array, swaps: jax.Array, left: bool, vector: bool) -> jax.Array:
    side = pivoting.solve_factored(packed, swaps, _as_columns(grad, vector), left=left, adjoint=True)
    return side.squeeze(-1) if vector else side


def _matrix_grad(
    grad: jax.Array, out: jax.Array, packed: jax.Array, swaps: jax.Array, left: bool, vector: bool
) -> jax.Array:
    side, x = _as_columns(_side_grad(grad, packed, swaps, left, vector), vector), _as_columns(out, vector)
    return -(side @ adjoint(x) if left else adjoint(x) @ side)


INVERSE = Op(
    "linalg_inv_ex",
    _inverse,
    grads={"a": lambda grad, out: -adjoint(out) @ grad @ adjoint(out)},
    outputs=("out", "info"),
    **LAPACK,
)
SOLVE = Op(
    "linalg_solve_ex",
    _solve,
    grads={"a": _matrix_grad, "b": _side_grad},
    outputs=("out", "info"),
    residuals=("packed", "swaps"),
    constants=("swaps",),
    **LAPACK,
)


def inv_ex(A: Tensor, *, check_errors: bool = False, out: Any = None) -> return_types.linalg_inv_ex:
    """The inverse and `info`, which is 0 unless the matrix is singular."""
    check_square("linalg.inv", A)
    return _InverseAndInfo(*INVERSE(A, check=check_errors, out=out))


def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of a square matrix."""
    return deliver(inv_ex(A, check_errors=True).inverse, out, "linalg.inv")


def inverse(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The older spelling of `linalg.inv`."""
    return inv(input, out=out)


def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Any = None
) -> return_types.linalg_solve_ex:
    """The result of `solve` and `info`, which is 0 unless the matrix is singular."""
    check_square("linalg.solve", A)
    check_tensors("linalg.solve", B=B)
    vector = matrices.is_vector_side(A, B)
    if not vector:
        matrices.check_matrix("linalg.solve", B, "B")
    return _SolutionAndInfo(*SOLVE(A, B, left=left, vector=vector, check=check_errors, out=out))


def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """The `X` with `AX = B`, or `XA = B`. `B` may be a vector, or hold one for each matrix."""
    return deliver(solve_ex(A, B, left=left, check_errors=True).result, out, "linalg.solve")


def _as_square(name: str, A: Tensor, split: int) -> Tensor:
    rows, columns = math.prod(A.shape[:split]), math.prod(A.shape[split:])
    if rows != columns:
        raise RuntimeError(
            f"{name}: Expected self to satisfy the requirement prod(self.shape[{split}:]) == "
            f"prod(self.shape[:{split}]), but got {columns} != {rows}"
        )
    return A.reshape(rows, columns)


def tensorinv(input: Tensor, ind: int = 2, *, out: Tensor | None = None) -> Tensor:
    """The inverse of a tensor seen as a matrix whose rows are its first `ind` dims."""
    check_tensors("linalg.tensorinv", input=input)
    if ind <= 0:
        raise RuntimeError(f"Expected a strictly positive integer for 'ind', but got {ind}")
    result = inv(_as_square("linalg.tensorinv", input, ind))
    return deliver(result.reshape(*input.shape[ind:], *input.shape[:ind]), out, "linalg.tensorinv")


def tensorsolve(
    input: Tensor, other: Tensor, dims: Sequence[int] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The `X` with `tensordot(input, X, X.ndim) = other`, once `dims` of the input have been moved to its end."""
    check_tensors("linalg.tensorsolve", input=input, other=other)
    if dims is not None:
        last = wrap_dims(dims, input.ndim)
        input = input.permute(*(dim for dim in range(input.ndim) if dim not in last), *last)
    result = solve(_as_square("linalg.tensorsolve", input, other.ndim), other.flatten())
    return deliver(result.reshape(input.shape[other.ndim :]), out, "linalg.tensorsolve")


class Methods:
    inverse = inverse
