"""The LU factorisation with partial pivoting. As in LAPACK, users see pivots counted from 1."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion, value_checks
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors, named_result, warn_deprecated
from eagergrad._ops.linalg import matrices, pivoting
from eagergrad._ops.linalg.matrices import LAPACK, check_matrix

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["lu", "lu_solve", "lu_unpack"]

_Packed = named_result("linalg_lu_factor", "LU", "pivots")
_PackedAndInfo = named_result("linalg_lu_factor_ex", "LU", "pivots", "info")
_Factors = named_result("linalg_lu", "P", "L", "U")
_Unpacked = named_result("lu_unpack", "P", "L", "U")


def _factor(a: jax.Array, *, check: bool) -> tuple[jax.Array, jax.Array, jax.Array]:
    packed, swaps = pivoting.factorise(a)
    info = pivoting.zero_pivot(packed)
    if check:
        message = (
            "linalg.lu_factor: U[{},{}] is zero and using it on lu_solve would result in a division by zero. "
            "linalg.lu and linalg.lu_factor_ex accept a singular matrix."
        )
        value_checks.require(info == 0, RuntimeError, message, info)
    return packed, swaps + 1, info


def _swaps(name: str, packed: jax.Array, pivots: jax.Array) -> jax.Array:
    """A user's pivots, checked and counted from 0."""
    expected = (*packed.shape[:-2], min(packed.shape[-2:]))
    if pivots.dtype != jnp.int32:
        raise RuntimeError(f"{name}: pivots should be a Tensor of scalar type torch.int32")
    if pivots.shape != expected:
        raise RuntimeError(f"{name}: Expected pivots of shape {list(expected)}, but got {list(pivots.shape)}")
    rows = packed.shape[-2]
    message = f"{name}: pivots must be between 1 and LU.size(-2) inclusive, but got {{}}"
    value_checks.require((pivots >= 1) & (pivots <= rows), RuntimeError, message, pivots)
    return jnp.clip(pivots, 1, rows) - 1


def _unpack(packed: jax.Array, pivots: jax.Array, *, data: bool, permutation: bool) -> tuple[jax.Array, ...]:
    rows, count = packed.shape[-2], min(packed.shape[-2:])
    p = lower = upper = jnp.zeros(0, packed.dtype)
    if permutation:
        order = pivoting.row_order(_swaps("lu_unpack", packed, pivots), rows)
        p = (jnp.arange(rows, dtype=jnp.int32)[:, None] == order[..., None, :]).astype(packed.dtype)
    if data:
        lower = jnp.tril(packed[..., :count], -1) + jnp.eye(rows, count, dtype=packed.dtype)
        upper = jnp.triu(packed[..., :count, :])
    return p, lower, upper


def _unpack_grad(grad_lower: jax.Array, grad_upper: jax.Array, packed_like: Any, data: bool) -> jax.Array:
    def padded(x: jax.Array) -> jax.Array:
        return jnp.pad(x, [(0, full - size) for full, size in zip(packed_like.shape, x.shape, strict=True)])

    return padded(jnp.tril(grad_lower, -1)) + padded(jnp.triu(grad_upper)) if data else jnp.zeros((), packed_like.dtype)


def _solve(packed: jax.Array, pivots: jax.Array, b: jax.Array, *, left: bool, adjoint: bool) -> jax.Array:
    matrices.check_system("linalg.lu_solve", packed.shape, b.shape, left)
    return pivoting.solve_factored(packed, _swaps("linalg.lu_solve", packed, pivots), b, left=left, adjoint=adjoint)


def _side_grad(grad: jax.Array, packed: jax.Array, pivots: jax.Array, left: bool, adjoint: bool) -> jax.Array:
    return _solve(packed, pivots, grad, left=left, adjoint=not adjoint)


LU_FACTOR = Op("linalg_lu_factor_ex", _factor, grads={"a": rules.derived}, outputs=("out", "pivots", "info"), **LAPACK)
LU_UNPACK = Op(
    "lu_unpack",
    _unpack,
    grads={"packed": _unpack_grad},
    outputs=("p", "lower", "upper"),
    constants=("p",),
    promote=promotion.same_floating,
    exact=("pivots",),
)
LU_SOLVE = Op("linalg_lu_solve", _solve, grads={"packed": rules.derived, "b": _side_grad}, exact=("pivots",), **LAPACK)


def lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Any = None
) -> return_types.linalg_lu_factor_ex:
    """The packed factors, the pivots, and `info`: 0, or the position of the first zero on the diagonal of `U`."""
    check_matrix("linalg.lu_factor", A)
    if not pivot:
        raise RuntimeError("linalg.lu_factor: LU without pivoting is not implemented")
    return _PackedAndInfo(*LU_FACTOR(A, check=check_errors, out=out))


def lu_factor(A: Tensor, *, pivot: bool = True, out: Any = None) -> return_types.linalg_lu_factor:
    """The packed factors and the pivots, for `linalg.lu_solve`."""
    return _Packed(*deliver(lu_factor_ex(A, pivot=pivot, check_errors=True)[:2], out, "linalg.lu_factor"))


@as_one_op("lu")
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False, out: Any = None) -> tuple[Tensor, ...]:
    """The older spelling of `linalg.lu_factor`, or with `get_infos` of `linalg.lu_factor_ex`."""
    warn_deprecated("lu", "linalg.lu_factor")
    return deliver(lu_factor_ex(A, pivot=pivot, check_errors=not get_infos)[: 3 if get_infos else 2], out, "lu")


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True, *, out: Any = None
) -> return_types.lu_unpack:
    """`P`, `L` and `U` from the result of `linalg.lu_factor`. Those not asked for are empty."""
    check_matrix("lu_unpack", LU_data, "LU")
    check_tensors("lu_unpack", LU_pivots=LU_pivots)
    return _Unpacked(*LU_UNPACK(LU_data, LU_pivots, data=unpack_data, permutation=unpack_pivots, out=out))


def linalg_lu(A: Tensor, *, pivot: bool = True, out: Any = None) -> return_types.linalg_lu:
    """A permutation, a lower and an upper triangle with `A = P @ L @ U`."""
    packed, pivots, _ = lu_factor_ex(A, pivot=pivot)
    return _Factors(*lu_unpack(packed, pivots, out=out))


def linalg_lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False, out: Tensor | None = None
) -> Tensor:
    """Solve `AX = B` or `XA = B`, with `A` or its adjoint, given the result of `linalg.lu_factor(A)`."""
    matrices.check_square("linalg.lu_solve", LU, "LU")
    check_matrix("linalg.lu_solve", B, "B")
    check_tensors("linalg.lu_solve", pivots=pivots)
    return LU_SOLVE(LU, pivots, B, left=left, adjoint=adjoint, out=out)


def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The older spelling of `linalg.lu_solve`, with the right-hand side first."""
    warn_deprecated("lu_solve", "linalg.lu_solve")
    return linalg_lu_solve(LU_data, LU_pivots, input, out=out)


class Methods:
    lu = lu
    lu_solve = lu_solve
