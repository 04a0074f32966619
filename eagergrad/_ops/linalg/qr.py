"""The QR factorisation, and the Householder reflections that it is made of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import check_tensors, named_result, warn_deprecated
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_matrix, identity_like, on_diagonal, substitute

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["geqrf", "orgqr", "ormqr", "qr"]

_Factors = named_result("linalg_qr", "Q", "R")
_OlderFactors = named_result("qr", "Q", "R")
_Reflections = named_result("geqrf", "a", "tau")


def _qr(a: jax.Array, *, mode: str) -> tuple[jax.Array, jax.Array]:
    q, r = lax.linalg.qr(a, full_matrices=mode == "complete" and a.shape[-2] > a.shape[-1])
    return jnp.zeros(0, a.dtype) if mode == "r" else q, r


def _halve_diagonal(x: jax.Array) -> jax.Array:
    return jnp.where(on_diagonal(x), x / 2, x)


def _qr_grad(grad_q: jax.Array, grad_r: jax.Array, q: jax.Array, r: jax.Array, mode: str) -> jax.Array:
    if mode == "r":
        raise RuntimeError(
            "The derivative of linalg.qr depends on Q, which is not computed when mode='r'. Use mode='reduced'."
        )
    rows, (count, columns) = q.shape[-2], r.shape[-2:]
    if count > columns:
        raise RuntimeError("The QR decomposition is not differentiable when mode='complete' and nrows > ncols.")
    # Q turns so as to keep R triangular, which only the leading square of R decides.
    along = adjoint(q) @ grad_q
    mixing = along - grad_r @ adjoint(r)
    turning = q @ _halve_diagonal(jnp.tril(mixing - adjoint(mixing)))
    if rows > count:
        turning += grad_q - q @ along
    leading = substitute(r[..., :count], turning, upper=True, left=False, adjoint=True)
    return q @ grad_r + jnp.pad(leading, [(0, 0)] * (r.ndim - 1) + [(0, columns - count)])


def _geqrf(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    transposed, tau = jnp.linalg.qr(a, mode="raw")
    return transposed.mT, tau


def _geqrf_grad() -> jax.Array:
    raise NotImplementedError("the derivative for 'geqrf' is not implemented. Use linalg.qr.")


def _reflect(name: str, reflectors: jax.Array, tau: jax.Array, x: jax.Array, *, inverse: bool = False) -> jax.Array:
    """`Q @ x`, or `Q.mH @ x`, where `Q` is the product of the reflections."""
    if tau.ndim != reflectors.ndim - 1 or tau.shape[:-1] != reflectors.shape[:-2]:
        raise RuntimeError(
            f"{name}: Expected tau to hold one vector for each matrix of input, "
            f"but got shapes {list(tau.shape)} and {list(reflectors.shape)}"
        )
    if tau.shape[-1] > min(reflectors.shape[-2:]):
        raise RuntimeError(f"{name}: input.shape[-1] must be greater than or equal to tau.shape[-1]")
    reflectors = reflectors[..., : tau.shape[-1]]
    vectors = jnp.tril(reflectors, -1) + identity_like(reflectors)
    # All the reflections together are I - V T V^H, where T (I + S diag(tau)) = diag(tau) and S = triu(V^H V, 1).
    coupling = (adjoint(vectors) @ vectors) * tau[..., None, :]
    scaled = substitute(coupling, vectors * tau[..., None, :], upper=True, left=False, unit=True)
    first, second = (scaled, vectors) if inverse else (vectors, scaled)
    return x - second @ (adjoint(first) @ x)


def _householder_product(reflectors: jax.Array, tau: jax.Array) -> jax.Array:
    name = "linalg.householder_product"
    if reflectors.shape[-2] < reflectors.shape[-1]:
        raise RuntimeError(f"{name}: input.shape[-2] must be greater than or equal to input.shape[-1]")
    return _reflect(name, reflectors, tau, identity_like(reflectors))


def _ormqr(reflectors: jax.Array, tau: jax.Array, x: jax.Array, *, left: bool, transpose: bool) -> jax.Array:
    side = -2 if left else -1
    if x.shape[side] != reflectors.shape[-2]:
        raise RuntimeError(f"ormqr: other.shape[{side}] must be equal to input.shape[-2]")
    if x.shape[:-2] != reflectors.shape[:-2]:
        raise RuntimeError("ormqr: Expected batch dimensions of other to be equal to input.shape[:-2]")
    if left:
        return _reflect("ormqr", reflectors, tau, x, inverse=transpose)
    return adjoint(_reflect("ormqr", reflectors, tau, adjoint(x), inverse=not transpose))


QR = Op("linalg_qr", _qr, grads={"a": _qr_grad}, outputs=("q", "r"), **LAPACK)
GEQRF = Op("geqrf", _geqrf, grads={"a": _geqrf_grad}, outputs=("out", "tau"), **LAPACK)
HOUSEHOLDER_PRODUCT = Op(
    "linalg_householder_product", _householder_product, grads={("reflectors", "tau"): rules.derived}, **LAPACK
)
ORMQR = Op("ormqr", _ormqr, grads={("reflectors", "tau", "x"): rules.derived}, **LAPACK)


def linalg_qr(A: Tensor, mode: str = "reduced", *, out: Any = None) -> return_types.linalg_qr:
    """`Q` with orthonormal columns and an upper triangular `R`, with `A = Q @ R`."""
    check_matrix("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr received unrecognized mode '{mode}' but expected one of 'reduced', 'r', or 'complete'")
    return _Factors(*QR(A, mode=mode, out=out))


def qr(input: Tensor, some: bool = True, *, out: Any = None) -> return_types.qr:
    """The older spelling of `linalg.qr`."""
    warn_deprecated("qr", "linalg.qr")
    return _OlderFactors(*linalg_qr(input, "reduced" if some else "complete", out=out))


def geqrf(input: Tensor, *, out: Any = None) -> return_types.geqrf:
    """The QR factorisation as LAPACK packs it: `R` above the reflections' vectors, and their scales."""
    check_matrix("geqrf", input)
    return _Reflections(*GEQRF(input, out=out))


def householder_product(input: Tensor, tau: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The leading columns of the product of the reflections that `geqrf` returns."""
    check_matrix("linalg.householder_product", input)
    check_tensors("linalg.householder_product", tau=tau)
    return HOUSEHOLDER_PRODUCT(input, tau, out=out)


def orgqr(input: Tensor, input2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The older spelling of `linalg.householder_product`."""
    return householder_product(input, input2, out=out)


def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False, *, out: Any = None
) -> Tensor:
    """Multiply `input3` by the product of the reflections that `geqrf` returns, or by its adjoint."""
    check_matrix("ormqr", input)
    check_tensors("ormqr", tau=input2)
    check_matrix("ormqr", input3, "other")
    return ORMQR(input, input2, input3, left=left, transpose=transpose, out=out)


class Methods:
    geqrf = geqrf
    orgqr = orgqr
    ormqr = ormqr
    qr = qr
