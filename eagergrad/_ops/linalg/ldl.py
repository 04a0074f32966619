"""The factorisation `L D L^T` of an indefinite matrix. XLA has none, so LAPACK computes it on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._core import host
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.linalg import matrices
from eagergrad._ops.pointwise.declaring import no_derivative

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

Array = np.ndarray[Any, Any]
_Factors = named_result("linalg_ldl_factor", "LD", "pivots")
_FactorsAndInfo = named_result("linalg_ldl_factor_ex", "LD", "pivots", "info")

# Ties a result to its operands, so that a backward pass through it fails, as in PyTorch.
FROM_HOST = Op(
    "linalg_ldl",
    lambda result, *sources: result,
    grads={"sources": no_derivative("linalg_ldl")},
    node="NotImplemented",
    **matrices.LAPACK,
)


def _factor(a: Array, hermitian: bool) -> tuple[Array, Array, Array]:
    from scipy.linalg import get_lapack_funcs

    factorise = get_lapack_funcs("hetrf" if hermitian and np.iscomplexobj(a) else "sytrf", (a,))
    packed, pivots, info = np.zeros_like(a), np.zeros(a.shape[:-1], np.int32), np.zeros(a.shape[:-2], np.int32)
    for index in np.ndindex(info.shape) if a.size else ():
        packed[index], pivots[index], info[index] = factorise(np.tril(a[index]), lower=True)
    return packed, pivots, info


def _solve(packed: Array, pivots: Array, x: Array, hermitian: bool) -> None:
    """Overwrite one matrix `x` with the solution. Two equal negative pivots mark a 2 by 2 block of `D`."""

    def mirrored(part: Array) -> Array:
        return part.conj().T if hermitian else part.T

    steps, start = [], 0
    while start < len(packed):
        end = start + (2 if pivots[start] < 0 else 1)
        block, swap = slice(start, end), [end - 1, abs(pivots[start]) - 1]
        x[swap] = x[swap[::-1]]
        x[end:] -= packed[end:, block] @ x[block]
        lower = np.tril(packed[block, block])
        diagonal = lower + mirrored(np.tril(lower, -1))
        x[block] = x[block] / diagonal if len(diagonal) == 1 else np.linalg.solve(diagonal, x[block])
        steps.append((block, swap))
        start = end
    for block, swap in reversed(steps):
        x[block] -= mirrored(packed[block.stop :, block]) @ x[block.stop :]
        x[swap] = x[swap[::-1]]


def _check_matrices(name: str, tensor: Tensor) -> None:
    matrices.check_square(name, tensor)
    matrices.check_inexact(name, tensor.dtype)
    if tensor.dtype in dtypes.HALVES:
        raise NotImplementedError(f"\"{name}\" not implemented for '{tensor.dtype._label}'")


def ldl_factor_ex(
    input: Tensor, *, hermitian: bool = False, check_errors: bool = False, out: Any = None
) -> return_types.linalg_ldl_factor_ex:
    """The packed factors of the lower triangle, the pivots, and `info`: 0, or the position of a zero in `D`."""
    _check_matrices("linalg.ldl_factor_ex", input)
    factors = _factor(host.download(input), hermitian)
    if check_errors and factors[2].any():
        raise RuntimeError("linalg.ldl_factor: a diagonal element of D is zero, because the input matrix is singular.")
    packed, pivots, info = (host.upload(each, input.device) for each in factors)
    return _FactorsAndInfo(*deliver((FROM_HOST(packed, input), pivots, info), out, "linalg.ldl_factor_ex"))


def ldl_factor(input: Tensor, *, hermitian: bool = False, out: Any = None) -> return_types.linalg_ldl_factor:
    """The packed factors and the pivots of a symmetric or Hermitian matrix, for `linalg.ldl_solve`."""
    factors = ldl_factor_ex(input, hermitian=hermitian, check_errors=True)
    return _Factors(*deliver(factors[:2], out, "linalg.ldl_factor"))


def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False, out: Tensor | None = None) -> Tensor:
    """Solve `AX = B`, given the result of `linalg.ldl_factor(A)`."""
    name = "linalg.ldl_solve"
    _check_matrices(name, LD)
    matrices.check_matrix(name, B, "B")
    check_tensors(name, pivots=pivots)
    matrices.check_system(name, LD.shape, B.shape, left=True)
    if LD.dtype is not B.dtype:
        raise RuntimeError(f"{name}: LD dtype {LD.dtype._label} does not match b dtype {B.dtype._label}")
    if pivots.shape != LD.shape[:-1] or pivots.dtype._category != dtypes.INTEGER:
        raise RuntimeError(f"{name}: Expected pivots to be integers of shape {list(LD.shape[:-1])}")
    batch, size = np.broadcast_shapes(LD.shape[:-2], B.shape[:-2]), LD.shape[-1]
    packed = np.broadcast_to(host.download(LD), (*batch, size, size))
    swaps = np.broadcast_to(host.download(pivots), (*batch, size))
    if ((swaps == 0) | (abs(swaps) > size)).any() or ((swaps < 0).sum(-1) % 2).any():
        raise RuntimeError(f"{name}: these pivots are not a result of linalg.ldl_factor")
    x = np.broadcast_to(host.download(B), (*batch, *B.shape[-2:])).copy()
    with np.errstate(all="ignore"):
        for index in np.ndindex(batch):
            _solve(packed[index], swaps[index], x[index], hermitian)
    return deliver(FROM_HOST(host.upload(x, B.device), LD, B), out, name)
