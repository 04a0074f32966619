"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import value_checks
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import named_result
from eagergrad._ops.linalg import matrices, pivoting
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_square, nan_unless_negligible, on_diagonal

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

_HermitianPairs = named_result("linalg_eigh", "eigenvalues", "eigenvectors")
_Pairs = named_result("linalg_eig", "eigenvalues", "eigenvectors")


def hermitian_pairs(a: jax.Array, *, upper: bool = False) -> tuple[jax.Array, jax.Array]:
    vectors, values = lax.linalg.eigh(matrices.hermitian_from(a, upper), lower=not upper, symmetrize_input=False)
    problem = "The algorithm failed to converge because the input matrix is ill-conditioned or not finite."
    matrices.require_each(~jnp.isnan(values).any(-1), "linalg.eigh", problem)
    return values, vectors


def _over_gaps(mixing: jax.Array, values: jax.Array, grad_values: jax.Array | None) -> jax.Array:
    """The gradient in the basis of eigenvectors."""
    diagonal = on_diagonal(mixing)
    gaps = jnp.where(diagonal, 1, jnp.conj(values[..., None, :] - values[..., :, None]))
    return jnp.where(diagonal, 0 if grad_values is None else grad_values[..., None, :], mixing / gaps)


def _without_phase(gradient: jax.Array, along: jax.Array, grad_vectors: jax.Array) -> jax.Array:
    if not jnp.iscomplexobj(along):
        return gradient
    return nan_unless_negligible(gradient, jnp.where(on_diagonal(along), jnp.imag(along), 0), grad_vectors)


def _eigh_grad(grad_values: Any, grad_vectors: Any, values: jax.Array, vectors: jax.Array) -> jax.Array:
    if grad_vectors is None:  # then the gradient is finite even if eigenvalues repeat
        return (vectors * grad_values[..., None, :]) @ adjoint(vectors)
    along = adjoint(vectors) @ grad_vectors
    core = _over_gaps((along - adjoint(along)) / 2, values, grad_values)
    return _without_phase(vectors @ core @ adjoint(vectors), along, grad_vectors)


def _eig(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    is_finite = jnp.isfinite(a)
    value_checks.require(is_finite, RuntimeError, "linalg.eig: input tensor should not contain infs or NaNs.")
    values, vectors = lax.linalg.eig(
        jnp.where(is_finite, a, 0), compute_left_eigenvectors=False, enable_eigvec_derivs=True
    )
    matrices.require_each(~jnp.isnan(values).any(-1), "linalg.eig", "The algorithm failed to converge.")
    return values, vectors


def _eig_grad(grad_values: Any, grad_vectors: Any, values: jax.Array, vectors: jax.Array) -> jax.Array:
    if grad_vectors is None:
        core = matrices.diagonal_matrix(grad_values)
    else:
        along = adjoint(vectors) @ grad_vectors
        stretch = jnp.real(matrices.diagonal_of(along))[..., None, :]  # has no effect on vectors of unit length
        core = _over_gaps(along - adjoint(vectors) @ (vectors * stretch), values, grad_values)
        core = _without_phase(core, along, grad_vectors)
    return pivoting.solve_factored(*pivoting.factorise(vectors), core @ adjoint(vectors), adjoint=True)


_PAIRS: dict[str, Any] = {"outputs": ("values", "vectors"), "optional_grads": True, **LAPACK}
EIGH = Op("linalg_eigh", hermitian_pairs, grads={"a": _eigh_grad}, **_PAIRS)
EIG = Op("linalg_eig", _eig, grads={"a": _eig_grad}, **_PAIRS)


def eigh(input: Tensor, UPLO: str = "L", *, out: Any = None) -> return_types.linalg_eigh:
    """The ascending eigenvalues and the eigenvectors of the Hermitian matrix that one triangle stands for."""
    check_square("linalg.eigh", input)
    if UPLO not in ("L", "U", "l", "u"):
        raise RuntimeError(f"Expected UPLO argument to be 'L' or 'U', but got {UPLO}")
    return _HermitianPairs(*EIGH(input, upper=UPLO in "Uu", out=out))


def eigvalsh(input: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """The ascending eigenvalues of the Hermitian matrix that one triangle stands for."""
    return deliver(eigh(input, UPLO).eigenvalues, out, "linalg.eigvalsh")


def eig(input: Tensor, *, out: Any = None) -> return_types.linalg_eig:
    """The complex eigenvalues and eigenvectors. A loss that depends on the vectors' phase has gradient NaN."""
    check_square("linalg.eig", input)
    return _Pairs(*EIG(input, out=out))


def eigvals(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex eigenvalues, in no particular order."""
    return deliver(eig(input).eigenvalues, out, "linalg.eigvals")
