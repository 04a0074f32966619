"""Samples of solves and factorisations."""

from collections.abc import Callable
from typing import Any

from eagergrad._samples.rows import Row, call, complex_normal, integers, normal, refused, special, values

SQUARE, WIDE, TALL, BATCH = normal(3, 3), normal(2, 3), normal(3, 2), normal(2, 3, 3)
COMPLEX_SQUARE, COMPLEX_WIDE, COMPLEX_TALL = complex_normal(3, 3), complex_normal(2, 3), complex_normal(3, 2)
# Elimination divides only by powers of two, by rows or by columns, so every LAPACK finds an exact zero.
_RANK_TWO = [[1.0, 2.0, 4.0], [2.0, 4.0, 8.0], [1.0, 0.0, 2.0]]
SINGULAR, SINGULAR_CONSTANT = values(_RANK_TWO), values(_RANK_TWO, grad=False)
PIVOTS = values([3, 3, 3], "int32")
EMPTY = normal(0, 0)
_FIXED_COMPLEX = normal(4, 4, dtype="complex128", grad=False)

Function = Callable[..., Any]


def _positive_definite(torch: Any, function: Function, a: Any, **kwargs: Any) -> Any:
    return function(a @ a.mH + torch.eye(a.shape[-1], dtype=a.dtype), **kwargs)


def _of_factor(torch: Any, function: Function, *args: Any, upper: bool = False) -> Any:
    *others, a = args
    return function(*others, a.triu() if upper else a.tril(), upper=upper)


def _hermitian(torch: Any, function: Function, a: Any, **kwargs: Any) -> Any:
    return function(a + a.mH, **kwargs)


def _of_ldl(torch: Any, function: Function, a: Any, b: Any, **kwargs: Any) -> Any:
    """Without a diagonal, the factorisation needs a 2 by 2 block."""
    return function(*torch.linalg.ldl_factor(a.tril(-1), **kwargs), b, **kwargs)


def _without_phases(u: Any, s: Any, vh: Any) -> Any:
    """Singular vectors are unique only up to a phase that each pair shares."""
    return u.abs(), s, u @ vh


def _svd(torch: Any, function: Function, a: Any) -> Any:
    return _without_phases(*function(a, full_matrices=False))


def _older_svd(torch: Any, function: Function, a: Any) -> Any:
    u, s, v = function(a)
    return _without_phases(u, s, v.mH)


def _eigh(torch: Any, function: Function, a: Any, **kwargs: Any) -> Any:
    eigenvalues, eigenvectors = function(a + a.mH, **kwargs)
    return eigenvalues, eigenvectors.abs()


def _eig(torch: Any, function: Function, a: Any) -> Any:
    """Sums over the pairs, whose order is arbitrary."""
    eigenvalues, eigenvectors = function(a)
    return (eigenvectors * eigenvalues) @ eigenvectors.mH


def _eigvals(torch: Any, function: Function, a: Any) -> Any:
    return function(a).exp().sum(-1)


_SOLVES = [
    Row(
        "linalg.solve_triangular",
        call(COMPLEX_SQUARE, complex_normal(2, 3, 2), upper=False),
        call(BATCH, WIDE, upper=True, left=False, unitriangular=True),
        refused("Incompatible shapes", SQUARE, WIDE, upper=True),
    ),
    Row("triangular_solve", call(TALL, SQUARE, transpose=True)),
    Row(
        "linalg.solve",
        call(COMPLEX_SQUARE, complex_normal(2, 3, 2)),
        call(BATCH, WIDE),
        call(SQUARE, WIDE, left=False),
        refused("the input matrix is singular", SINGULAR, TALL),
        refused("same dtype", SQUARE, normal(3, dtype="float32")),
    ),
    Row("linalg.solve_ex", call(SQUARE, normal(3))),
    Row(
        "linalg.inv",
        call(COMPLEX_SQUARE),
        call(EMPTY),
        refused("The diagonal element 3 is zero", SINGULAR),
        refused("batches of square matrices", WIDE),
        refused("Expected a floating point or complex", integers(0, 5, 3, 3)),
    ),
    Row("linalg.inv_ex", call(BATCH)),
    Row("inverse", call(SQUARE)),
    Row("linalg.tensorinv", call(normal(4, 2, 2), 1), refused("Expected self to satisfy", BATCH)),
    Row("linalg.tensorsolve", call(normal(2, 4, 2), normal(4), (0, 2))),
    Row("linalg.det", call(COMPLEX_SQUARE), call(BATCH), call(EMPTY)),
    Row("det", call(SQUARE)),
    Row("linalg.slogdet", call(COMPLEX_SQUARE), call(BATCH), special(SINGULAR_CONSTANT)),
    Row("slogdet", call(SQUARE)),
    Row("logdet", call(COMPLEX_SQUARE), special(values([[[0.0, 1.0], [1.0, 0.0]], [[2.0, 1.0], [1.0, 3.0]]]))),
    Row("linalg.pinv", call(COMPLEX_TALL), call(WIDE, atol=1e-3), special(SINGULAR), call(normal(0, 3))),
    Row("pinverse", call(WIDE)),
    Row(
        "linalg.lstsq",
        call(TALL, normal(3)),
        call(COMPLEX_WIDE, complex_normal(2, 2)),
        call(TALL, SQUARE, driver="gels"),
        refused("should match other.size(-2)", TALL, WIDE),
    ),
    Row("linalg.matrix_rank", call(SINGULAR), call(BATCH, atol=0.5, hermitian=True), call(BATCH, 0.5)),
    Row("linalg.cond", call(WIDE), call(normal(3, 3, grad=False), "fro"), special(SINGULAR_CONSTANT, 1)),
]
_FACTORS = [
    Row("linalg.cholesky", call(COMPLEX_SQUARE), call(BATCH, upper=True), call(EMPTY), via=_positive_definite),
    Row("linalg.cholesky_ex", call(SQUARE), via=_positive_definite),
    Row("cholesky", call(SQUARE), via=_positive_definite),
    Row("cholesky_solve", call(COMPLEX_TALL, COMPLEX_SQUARE), call(TALL, BATCH, upper=True), via=_of_factor),
    Row("cholesky_inverse", call(SQUARE), call(SQUARE, upper=True), via=_of_factor),
    Row("linalg.lu_factor", call(SQUARE), refused("U[3,3] is zero", SINGULAR)),
    Row("linalg.lu_factor_ex", call(WIDE), special(SINGULAR_CONSTANT)),
    Row("lu", call(SQUARE, get_infos=True)),
    Row("linalg.lu", call(COMPLEX_TALL), call(WIDE)),
    Row(
        "lu_unpack",
        call(SQUARE, PIVOTS),
        refused("must be between 1 and LU.size(-2)", SQUARE, values([4, 3, 3], "int32")),
    ),
    Row(
        "linalg.lu_solve",
        call(COMPLEX_SQUARE, PIVOTS, COMPLEX_TALL, adjoint=True),
        call(SQUARE, PIVOTS, WIDE, left=False),
    ),
    Row("lu_solve", call(TALL, SQUARE, PIVOTS)),
    Row("linalg.qr", call(COMPLEX_TALL), call(COMPLEX_WIDE), call(BATCH, "complete"), refused("mode", TALL, "full")),
    Row("qr", call(SQUARE)),
    Row("geqrf", call(normal(3, 2, grad=False))),
    Row("linalg.householder_product", call(COMPLEX_TALL, complex_normal(2)), call(BATCH, normal(2, 2))),
    Row("orgqr", call(TALL, normal(2))),
    Row(
        "ormqr",
        call(TALL, normal(2), SQUARE),
        call(COMPLEX_TALL, complex_normal(2), COMPLEX_WIDE, left=False),
    ),
    Row("linalg.ldl_factor", call(normal(2, 3, 3, grad=False)), call(normal(0, 0, grad=False)), traceable=False),
    Row(
        "linalg.ldl_factor_ex",
        call(_FIXED_COMPLEX, hermitian=True),
        call(values([[1.0, 1.0], [1.0, 1.0]], grad=False)),
        traceable=False,
    ),
    Row(
        "linalg.ldl_solve",
        call(normal(5, 5, grad=False), normal(2, 5, 2, grad=False)),
        *(call(_FIXED_COMPLEX, _FIXED_COMPLEX, hermitian=each) for each in (False, True)),
        via=_of_ldl,
        traceable=False,
    ),
    Row("linalg.svd", call(COMPLEX_TALL), call(WIDE), call(BATCH), via=_svd),
    Row("svd", call(TALL), via=_older_svd),
    Row(
        "linalg.svdvals",
        call(COMPLEX_WIDE),
        call(normal(0, 3)),
        refused("non-finite values", values([[float("nan"), 1.0], [1.0, 1.0]])),
    ),
    Row("linalg.eigh", call(COMPLEX_SQUARE), call(BATCH, UPLO="U"), via=_eigh),
    Row("linalg.eigvalsh", call(SQUARE), call(EMPTY), via=_hermitian),
    Row("linalg.eig", call(SQUARE), call(COMPLEX_SQUARE), via=_eig),
    Row("linalg.eigvals", call(SQUARE), via=_eigvals),
]
_POWERS = [
    Row("linalg.matrix_exp", call(complex_normal(2, 2)), call(BATCH), call(normal(1, 1))),
    Row("matrix_exp", call(normal(1, 1))),
    Row("linalg.matrix_power", call(SQUARE, -3), call(BATCH, 0), call(integers(0, 3, 3, 3), 2)),
    Row("matrix_power", call(SQUARE, 2)),
    Row("linalg.vander", call(WIDE, N=4), call(integers(0, 4, 3, dtype="int32"))),
    Row("vander", call(normal(3, grad=False)), call(integers(0, 4, 3), 2, True), call(integers(0, 4, 3), 0)),
    Row("linalg.diagonal", call(BATCH, offset=1)),
]
ROWS = _SOLVES + _FACTORS + _POWERS
