"""Ops whose gradient keeps the pattern of a sparse operand, as in `torch.sparse`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from eagergrad import _lazy
from eagergrad._backend.dtypes import dtype
from eagergrad._ops.sparse import arithmetic as _arithmetic
from eagergrad._ops.sparse import products as _products
from eagergrad._tensor import Tensor

__all__ = ["addmm", "mm", "sum"]


def mm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """A matrix product, which is sparse if both factors are. Only stored elements get a gradient."""
    return _products.matmul(mat1, mat2, masked=True) if mat1.is_sparse or mat2.is_sparse else mat1.mm(mat2)


def addmm(mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """`beta * mat + alpha * mm(mat1, mat2)`."""
    return _products.addmm(mat, mat1, mat2, beta, alpha, masked=True)


def sum(input: Tensor, dim: int | Sequence[int] | None = None, dtype: dtype | None = None) -> Tensor:
    """The sum over some dims, or all. It is sparse unless no sparse dim is left."""
    return _arithmetic.total(input, dim=dim, keepdim=False, dtype=dtype)


if TYPE_CHECKING:
    DoubleTensor: type
    FloatTensor: type
    HalfTensor: type
    LongTensor: type

_lazy.attach(globals())
