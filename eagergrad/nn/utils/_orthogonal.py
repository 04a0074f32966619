"""The parametrisation that keeps a matrix's columns, or a wide one's rows, orthonormal."""

from __future__ import annotations

import eagergrad
from eagergrad import Tensor, linalg
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module

MAPS = ("matrix_exp", "cayley", "householder")


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    return eagergrad.eye(rows, columns, dtype=like.dtype, device=like.device)


def _orthonormalised(square: Tensor) -> Tensor:
    """The square matrix itself if it is orthogonal, and else what Gram-Schmidt makes of it."""
    size = square.shape[-1]
    if eagergrad.allclose(
        square.mH @ square, _identity(square, size, size), atol=10 * size * eagergrad.finfo(square.dtype).eps
    ):
        return square.clone()
    q, r = linalg.qr(square)
    signs = r.diagonal(0, -2, -1).sgn()
    return q * signs.masked_fill(signs == 0, 1).unsqueeze(-2)


class _Orthogonal(Module):
    """The original's lower triangle gives a rotation. With trivialisation, it starts from the buffer `base`."""

    def __init__(self, weight: Tensor, orthogonal_map: str, *, use_trivialization: bool = True) -> None:
        super().__init__()
        if weight.is_complex() and orthogonal_map == "householder":
            raise ValueError("The householder parametrization does not support complex tensors.")
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        """Transposes a wide weight, and back again."""
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, X: Tensor) -> Tensor:
        tall = self._tall(X)
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map == "householder":
            vectors, signs = tall.tril(-1), tall.diagonal(0, -2, -1).int()  # as integers, the signs are not trained
            frame = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2))) * signs.unsqueeze(-2)
        else:
            lower = F.pad(tall.tril(), (0, rows - columns))
            skew, identity = lower - lower.mH, _identity(X, rows, rows)
            if self.orthogonal_map == "cayley":
                frame = linalg.solve(identity - skew / 2, identity + skew / 2)[..., :columns]
            else:
                frame = linalg.matrix_exp(skew)[..., :columns]
        return self._tall(self.base @ frame if "base" in self._buffers else frame)

    @eagergrad.no_grad()
    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(
                f"Expected a matrix or batch of matrices of shape {self.shape}. Got a tensor of shape {Q.shape}."
            )
        tall = self._tall(Q)
        rows, columns = tall.shape[-2:]
        if "base" in self._buffers:
            if rows > columns:
                rest = eagergrad.randn(*tall.shape[:-1], rows - columns, dtype=Q.dtype, device=Q.device)
                tall = eagergrad.cat([tall, rest], -1)
            self.base = _orthonormalised(tall)
            return -_identity(Q, *Q.shape[-2:]).expand(Q.shape)  # every map takes this to the identity
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                "It is not possible to assign to the matrix exponential or the Cayley parametrizations "
                "when use_trivialization=False."
            )
        packed, scales = eagergrad.geqrf(tall)
        diagonal = packed.diagonal(0, -2, -1)
        # LAPACK skips a reflection that it does not need. Here each one is made, so the sign has to undo it.
        diagonal.copy_(eagergrad.where(scales == 0, -diagonal.sign(), diagonal.sign()))
        return self._tall(packed)
