"""The singular value decomposition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import named_result
from eagergrad._ops.linalg import matrices
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_matrix, nan_unless_negligible, on_diagonal

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["svd"]

_Factors = named_result("linalg_svd", "U", "S", "Vh")
_OlderFactors = named_result("svd", "U", "S", "V")


def _finite(a: jax.Array) -> jax.Array:
    """`a`, which must be finite. LAPACK, which may never return on an infinity, is given NaN in its place."""
    is_finite = jnp.isfinite(a)
    problem = "The algorithm failed to converge because the input matrix contained non-finite values."
    matrices.require_each(~jnp.isnan(a).any((-2, -1)), "linalg.svd", problem)
    return jnp.where(is_finite, a, jnp.nan)


def decompose(a: jax.Array, *, full: bool = False) -> tuple[jax.Array, jax.Array, jax.Array]:
    u, s, vh = lax.linalg.svd(_finite(a), full_matrices=full)
    return u, s, vh


def values_of(a: jax.Array) -> jax.Array:
    return lax.linalg.svd(_finite(a), full_matrices=False, compute_uv=False)


def _leading_grad(vectors: jax.Array, grad: jax.Array | None, count: int) -> jax.Array:
    """The gradient of the first `count` columns. The others move only so as to stay orthogonal to those."""
    if grad is None:
        return jnp.zeros_like(vectors[..., :count])
    if vectors.shape[-1] == count:
        return grad
    spare, spare_grad = vectors[..., count:], grad[..., count:]
    turn = adjoint(spare) @ spare_grad
    folded = grad[..., :count] - spare @ (adjoint(spare_grad) @ vectors[..., :count])
    return nan_unless_negligible(folded, turn - adjoint(turn), grad)


def _svd_grad(grad_u: Any, grad_s: Any, grad_vh: Any, u: jax.Array, s: jax.Array, vh: jax.Array) -> jax.Array:
    count, v = s.shape[-1], adjoint(vh)
    rows, columns = s[..., :, None], s[..., None, :]
    if grad_u is None and grad_vh is None:  # then the gradient is finite even if singular values repeat
        return (u[..., :count] * grad_s[..., None, :]) @ vh[..., :count, :]
    has_u, has_v = grad_u is not None, grad_vh is not None
    grad_u, grad_v = _leading_grad(u, grad_u, count), _leading_grad(v, adjoint(grad_vh) if has_v else None, count)
    u, v = u[..., :count], v[..., :count]
    along_u, along_v = adjoint(u) @ grad_u, adjoint(v) @ grad_v
    turn_u, turn_v = along_u - adjoint(along_u), along_v - adjoint(along_v)
    diagonal = on_diagonal(turn_u)
    gaps = jnp.where(diagonal, 1, (columns - rows) * (columns + rows))
    core = jnp.where(diagonal, 0, (turn_u * columns + rows * turn_v) / gaps)
    if grad_s is not None:
        core += matrices.diagonal_matrix(grad_s)
    if jnp.iscomplexobj(u):
        core += matrices.diagonal_matrix(matrices.diagonal_of(turn_u) / (2 * s))
        core = nan_unless_negligible(core, jnp.where(diagonal, turn_u + turn_v, 0), grad_u, grad_v)
    gradient = u @ core @ adjoint(v)
    if has_u and u.shape[-2] > count:
        gradient += ((grad_u - u @ along_u) / columns) @ adjoint(v)
    if has_v and v.shape[-2] > count:
        gradient += u @ adjoint((grad_v - v @ along_v) / columns)
    return gradient


def _values_grad(grad: jax.Array, a: jax.Array) -> jax.Array:
    return _svd_grad(None, grad, None, *decompose(a))


SVD = Op("linalg_svd", decompose, grads={"a": _svd_grad}, outputs=("u", "s", "vh"), optional_grads=True, **LAPACK)
SVDVALS = Op("linalg_svdvals", values_of, grads={"a": _values_grad}, node="LinalgSvdBackward0", **LAPACK)


def _check(A: Tensor, driver: str | None) -> None:
    """The driver only chooses among algorithms, and XLA makes its own choice."""
    check_matrix("linalg.svd", A)
    if driver is not None and A.device.type != "cuda":
        raise RuntimeError("linalg.svd: keyword argument `driver=` is only supported on CUDA inputs")
    if driver not in (None, "gesvd", "gesvdj", "gesvda"):
        raise RuntimeError(f"linalg.svd: unknown svd driver {driver}")


def linalg_svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Any = None
) -> return_types.linalg_svd:
    """`U`, `S` and `Vh` with `A = U @ diag(S) @ Vh`. A loss that depends on their arbitrary phase has gradient NaN."""
    _check(A, driver)
    return _Factors(*SVD(A, full=full_matrices and A.shape[-1] != A.shape[-2], out=out))


def svdvals(A: Tensor, *, driver: str | None = None, out: Tensor | None = None) -> Tensor:
    """The singular values, largest first."""
    _check(A, driver)
    return SVDVALS(A, out=out)


def svd(input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Any = None) -> return_types.svd:
    """The older spelling of `linalg.svd`. It gives `V` rather than its adjoint, and zeros unless `compute_uv`."""
    if compute_uv:
        u, s, vh = linalg_svd(input, full_matrices=not some)
        v = vh.mH
    else:
        s = svdvals(input)
        u, v = (input.new_zeros((*input.shape[:-2], size, size)) for size in input.shape[-2:])
    return _OlderFactors(*deliver((u, s, v), out, "svd"))


class Methods:
    svd = svd
