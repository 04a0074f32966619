"""Systems whose matrix is triangular."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._core import geometry
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import named_result, warn_deprecated
from eagergrad._ops.linalg.matrices import (
    LAPACK,
    adjoint,
    check_matrix,
    check_square,
    check_system,
    substitute,
    triangle,
)

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["triangular_solve"]

_Solution = named_result("triangular_solve", "solution", "cloned_coefficient")


def _solve(a: jax.Array, b: jax.Array, *, upper: bool, left: bool, unit: bool) -> jax.Array:
    check_system("linalg.solve_triangular", a.shape, b.shape, left)
    return substitute(a, b, upper=upper, left=left, unit=unit)


def _side_grad(grad: jax.Array, a: jax.Array, upper: bool, left: bool, unit: bool) -> jax.Array:
    return substitute(a, grad, upper=upper, left=left, unit=unit, adjoint=True)


def _matrix_grad(grad: jax.Array, a: jax.Array, out: jax.Array, upper: bool, left: bool, unit: bool) -> jax.Array:
    side = _side_grad(grad, a, upper, left, unit)
    return -triangle(side @ adjoint(out) if left else adjoint(out) @ side, upper, strict=unit)


SOLVE_TRIANGULAR = Op("linalg_solve_triangular", _solve, grads={"a": _matrix_grad, "b": _side_grad}, **LAPACK)


def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False, out: Tensor | None = None
) -> Tensor:
    """Solve `AX = B`, or `XA = B`, reading only one triangle of `A`."""
    check_square("linalg.solve_triangular", input)
    check_matrix("linalg.solve_triangular", B, "B")
    return SOLVE_TRIANGULAR(input, B, upper=upper, left=left, unit=unitriangular, out=out)


@as_one_op("triangular_solve")
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    *,
    out: Any = None,
) -> return_types.triangular_solve:
    """The older spelling of `linalg.solve_triangular`: the right-hand side comes first, and a copy of `A` returns."""
    warn_deprecated("triangular_solve", "linalg.solve_triangular")
    check_square("triangular_solve", A)
    solution = solve_triangular(A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular)
    batch = geometry.broadcast_shapes(A.shape[:-2], input.shape[:-2])
    return _Solution(*deliver((solution, A.expand(*batch, -1, -1).clone()), out, "triangular_solve"))


class Methods:
    triangular_solve = triangular_solve
