"""The pseudoinverse, least squares, rank and condition number."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes
from eagergrad._backend.namespaces import jnp
from eagergrad._core import host
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.linalg import matrices
from eagergrad._ops.linalg.eigen import hermitian_pairs
from eagergrad._ops.linalg.matrices import adjoint, check_matrix, check_square
from eagergrad._ops.linalg.norms import Order, matrix_norm
from eagergrad._ops.linalg.singular_values import decompose, svdvals, values_of
from eagergrad._ops.linalg.solves import inv_ex

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

    Tolerance = float | Tensor | None

__all__ = ["pinverse"]

_Fit = named_result("linalg_lstsq", "solution", "residuals", "rank", "singular_values")


def _significant(values: jax.Array, a: jax.Array, atol: Any, rtol: Any) -> jax.Array:
    """Which singular values, or eigenvalues, count as other than zero."""
    if jnp.iscomplexobj(atol) or jnp.iscomplexobj(rtol):
        raise RuntimeError("atol and rtol of complex type are not supported")
    atol = jnp.asarray(0 if atol is None else atol, values.dtype)
    if rtol is None:
        rtol = jnp.where(atol > 0, 0, jnp.finfo(a.dtype).eps * max(a.shape[-2:]))
    sizes = jnp.abs(values)
    return sizes > jnp.maximum(atol, jnp.asarray(rtol, values.dtype) * sizes.max(-1, initial=0))[..., None]


def _pinv(a: jax.Array, atol: Any, rtol: Any, *, hermitian: bool) -> jax.Array:
    if hermitian:
        values, u = hermitian_pairs(a)
        vh = adjoint(u)
    else:
        u, values, vh = decompose(a)
    kept = _significant(values, a, atol, rtol)
    reciprocals = jnp.where(kept, 1 / jnp.where(kept, values, 1), 0)
    return (adjoint(vh) * reciprocals[..., None, :]) @ adjoint(u)


def _pinv_grad(grad: jax.Array, a: jax.Array, out: jax.Array, hermitian: bool) -> jax.Array:
    """The derivative among matrices of one rank. No product is a square of the longer side."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(_pinv_grad(adjoint(grad), adjoint(a), adjoint(out), hermitian))
    out_h, grad_h = adjoint(out), adjoint(grad)
    beside_range = (grad_h - a @ (out @ grad_h)) @ (out @ out_h)
    beside_rows = out_h @ (out @ grad_h)
    return beside_range + beside_rows - beside_rows @ (out @ a) - out_h @ (grad @ out_h)


def _rank(a: jax.Array, atol: Any, rtol: Any, *, hermitian: bool) -> jax.Array:
    values = hermitian_pairs(a)[0] if hermitian else values_of(a)
    return _significant(values, a, atol, rtol).sum(-1, dtype=jnp.int64)


_WITH_TOLERANCES: dict[str, Any] = {"promote": matrices.lapack_dtype, "exact": ("atol", "rtol")}
PINV = Op(
    "linalg_pinv",
    _pinv,
    grads={"a": _pinv_grad},
    kink=Kink("a Hermitian matrix gets the gradient of a general one", lambda hermitian: hermitian),
    **_WITH_TOLERANCES,
)
RANK = Op("linalg_matrix_rank", _rank, **_WITH_TOLERANCES)


def pinv(
    input: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:
    """The pseudoinverse. Singular values up to `max(atol, rtol * largest)` count as 0; `rcond` is `rtol`."""
    (check_square if hermitian else check_matrix)("linalg.pinv", input)
    if rcond is not None and (atol is not None or rtol is not None):
        raise TypeError("linalg.pinv() takes either rcond, or atol and rtol")
    return PINV(input, atol, rtol if rcond is None else rcond, hermitian=hermitian, out=out)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The older spelling of `linalg.pinv`."""
    return pinv(input, rcond)


def matrix_rank(
    input: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:
    """The number of singular values over `max(atol, rtol * largest)`, or over `tol`."""
    (check_square if hermitian else check_matrix)("linalg.matrix_rank", input)
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("linalg.matrix_rank() takes either tol, or atol and rtol")
        atol, rtol = tol, 0.0
    return RANK(input, atol, rtol, hermitian=hermitian, out=out)


def _check_fit(a: Tensor, b: Tensor, driver: str) -> None:
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError("linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)")
    if a.ndim - b.ndim not in (0, 1):
        raise RuntimeError(
            "linalg.lstsq: input.dim() must be greater or equal to other.dim() "
            "and (input.dim() - other.dim()) must be <= 1"
        )
    side = -1 if matrices.is_vector_side(a, b) else -2
    if a.shape[-2] != b.shape[side]:
        raise RuntimeError(f"linalg.lstsq: input.size(-2) should match other.size({side})")


@as_one_op("linalg_lstsq")
def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None, out: Any = None
) -> return_types.linalg_lstsq:
    """The shortest `X` that minimises `|input @ X - b|`.

    Every driver uses the SVD. As in PyTorch, it decides which of the other results are empty, and
    "gels" takes the matrix to have full rank.
    """
    check_matrix("linalg.lstsq", input)
    check_tensors("linalg.lstsq", b=b)
    driver = driver.lower() if driver else "gelsy" if input.device.type == "cpu" else "gels"
    _check_fit(input, b, driver)
    vector = matrices.is_vector_side(input, b)
    sides = b.unsqueeze(-1) if vector else b
    rtol = 0.0 if driver == "gels" else rcond if rcond is None or rcond >= 0 else None
    solution = pinv(input, rtol) @ sides

    fixed, (rows, columns) = input.detach().expand(*solution.shape[:-2], -1, -1), input.shape[-2:]
    real = input.dtype.to_real()
    rank = fixed.new_empty(0, dtype=dtypes.int64) if driver == "gels" else matrix_rank(fixed, rtol=rtol)
    singular_values = svdvals(fixed) if driver in ("gelsd", "gelss") else fixed.new_empty(0, dtype=real)
    if rows > columns and driver != "gelsy" and (driver == "gels" or (host.download(rank) == columns).all()):
        residuals = (input @ solution - sides).abs().square().sum(-2)
    else:
        residuals = solution.flatten()[:0].abs()
    results = (solution.squeeze(-1) if vector else solution, residuals, rank, singular_values)
    return _Fit(*deliver(results, out, "linalg.lstsq"))


@as_one_op("linalg_cond")
def cond(input: Tensor, p: Order | None = None, *, out: Tensor | None = None) -> Tensor:
    """The condition number: the `p`-norm of the matrix times that of its inverse."""
    check_matrix("linalg.cond", input)
    if p not in (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"linalg.cond got an invalid norm type: {p}")
    if not input.numel():
        result = input.new_zeros(input.shape[:-2], dtype=input.dtype.to_real())
    elif p is None or p in (2, -2):
        values = svdvals(input)
        result = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        check_square(f"linalg.cond(ord={p})", input)
        inverse, info = inv_ex(input)
        singular = info != 0
        norm_of_inverse = matrix_norm(inverse.masked_fill(singular[..., None, None], 0), p)
        result = (matrix_norm(input, p) * norm_of_inverse).masked_fill(singular, math.inf)
    return deliver(result, out, "linalg.cond")


class Methods:
    pinverse = pinverse
