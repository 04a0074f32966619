"""Matrix norms, and the functions that choose between a matrix norm and a vector norm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from eagergrad._autograd.inplace import deliver
from eagergrad._backend.dtypes import dtype as DType
from eagergrad._core.geometry import wrap_dim
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.linalg.matrices import check_matrix
from eagergrad._ops.linalg.singular_values import svdvals
from eagergrad._ops.linalg.vector_norms import norm_dtype, vector_norm
from eagergrad._ops.reductions.dims import Dims

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["frobenius_norm", "norm", "nuclear_norm"]

Order = float | str


def _norm_of_last_two(A: Tensor, ord: Order) -> Tensor:
    if ord == "nuc":
        return svdvals(A).sum(-1)
    assert not isinstance(ord, str)
    candidates = svdvals(A) if abs(ord) == 2 else vector_norm(A, 1, -2 if abs(ord) == 1 else -1)
    if ord > 0 and not candidates.shape[-1]:
        return candidates.sum(-1)  # an empty matrix has norm 0
    return candidates.amax(-1) if ord > 0 else candidates.amin(-1)


@as_one_op("linalg_matrix_norm")
def matrix_norm(
    input: Tensor,
    ord: Order = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """A norm of the matrices in two dims: "fro", "nuc", or the operator norm of order ±1, ±2 or ±inf."""
    name = "linalg.matrix_norm"
    check_matrix(name, input)
    dims = tuple(wrap_dim(each, input.ndim) for each in integers((dim,)))
    if len(dims) != 2:
        raise RuntimeError(f"{name}: dim must be a 2-tuple. Got {dim}")
    if dims[0] == dims[1]:
        raise RuntimeError(f"{name}: dims must be different. Got {tuple(dim)}")
    if ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"{name}: Order {ord} not supported.")
    computed_in = norm_dtype(name, input.dtype, dtype)
    if ord == "fro":
        return vector_norm(input, 2, dims, keepdim, dtype=dtype, out=out)
    batch = [each for each in range(input.ndim) if each not in dims]
    result = _norm_of_last_two(input.to(computed_in).permute(*batch, *dims), ord)
    if keepdim:
        result = result.unsqueeze(min(dims)).unsqueeze(max(dims))
    return deliver(result, out, name)


def linalg_norm(
    input: Tensor,
    ord: Order | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """A vector norm over one dim, or a matrix norm over two. With neither `ord` nor `dim`, the 2-norm of everything."""
    check_tensors("linalg.norm", input=input)
    dims = None if dim is None else integers((dim,))
    if dims is not None and len(dims) not in (1, 2):
        raise RuntimeError(f"linalg.norm: If dim is specified, it must be of length 1 or 2. Got {list(dims)}")
    if ord is None:
        return vector_norm(input, 2, dims, keepdim, dtype=dtype, out=out)
    if dims is None and input.ndim not in (1, 2):
        raise RuntimeError(
            f"linalg.norm: If dim is not specified but ord is, the input must be 1D or 2D. Got {input.ndim}D."
        )
    if isinstance(ord, str) or (input.ndim if dims is None else len(dims)) == 2:
        return matrix_norm(input, ord, dims or (0, 1), keepdim, dtype=dtype, out=out)
    return vector_norm(input, ord, dims, keepdim, dtype=dtype, out=out)


def norm(
    input: Tensor,
    p: Order | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """The vector `p`-norm over some dims or all, whatever their number; or the nuclear norm if `p` is "nuc"."""
    if p is None or p == "fro":
        p = 2
    if not isinstance(p, str):
        return vector_norm(input, p, dim, keepdim, dtype=dtype, out=out)
    dims = tuple(range(input.ndim)) if dim is None else integers((dim,))
    return matrix_norm(input, p, dims, keepdim, dtype=dtype, out=out)


def _norm_method(
    input: Tensor, p: Order | None = "fro", dim: Dims = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """The vector `p`-norm over some dims or all, whatever their number; or the nuclear norm if `p` is "nuc"."""
    return norm(input, p, dim, keepdim, dtype=dtype)


def frobenius_norm(input: Tensor, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The 2-norm over one or two dims."""
    return linalg_norm(input, None, dim, keepdim, out=out)


@as_one_op("nuclear_norm")
def nuclear_norm(input: Tensor, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The sum of the singular values."""
    return norm(input, "nuc", dim, keepdim, out)


class Methods:
    norm = _norm_method
