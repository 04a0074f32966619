"""Approximate factorisations of low rank, by random subspace iteration."""

from __future__ import annotations

from typing import TYPE_CHECKING

from eagergrad._ops.creation.continuous import randn
from eagergrad._ops.linalg.matrices import check_matrix
from eagergrad._ops.linalg.qr import linalg_qr
from eagergrad._ops.linalg.singular_values import linalg_svd

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["pca_lowrank", "svd_lowrank"]

_DEFAULT_RANK = 6


def svd_lowrank(
    A: Tensor, q: int | None = _DEFAULT_RANK, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` of rank `q`, with `U @ diag(S) @ V.mH` close to `A - M`."""
    check_matrix("svd_lowrank", A)
    a = A.to_dense() if A.is_sparse else A
    a = a if M is None else a - M
    probe = randn(a.shape[-1], _DEFAULT_RANK if q is None else q, dtype=a.dtype, device=a.device)
    basis = linalg_qr(a @ probe[:, : min(a.shape[-2:])]).Q
    for _ in range(2 if niter is None else niter):
        basis = linalg_qr(a @ linalg_qr(a.mH @ basis).Q).Q
    u, s, vh = linalg_svd(basis.mH @ a, full_matrices=False)
    return basis @ u, s, vh.mH


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of the rows less their mean. The columns of `V` are the principal directions."""
    check_matrix("pca_lowrank", A)
    limit = min(A.shape[-2:])
    if q is not None and not 0 <= q <= limit:
        raise ValueError(f"q(={q}) must be non-negative integer and not greater than min(m, n)={limit}")
    if niter < 0:
        raise ValueError(f"niter(={niter}) must be non-negative integer")
    a = A.to_dense() if A.is_sparse else A
    return svd_lowrank(a, q, niter, a.mean(-2, keepdim=True) if center else None)
