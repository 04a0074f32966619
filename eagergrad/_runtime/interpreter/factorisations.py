"""Matrix factorisations, by the LAPACK routines that XLA calls too, so that both tiers choose the same signs."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad._runtime.interpreter.elementwise import Array
from eagergrad._runtime.interpreter.shapes import Shape


def _lapack(name: str, like: Array) -> Any:
    """SciPy takes a fifth of a second to import, so that waits for the first use."""
    return importlib.import_module("scipy.linalg.lapack").get_lapack_funcs(name, (like,))


def _for_each(
    function: Callable[..., Sequence[Any] | None], results: Sequence[tuple[Shape, Any]], *stacks: Array
) -> list[Array]:
    """Apply `function` to each matrix. As in XLA, one for which it fails and returns None gets NaN."""
    batch = stacks[0].shape[:-2]
    outputs = [np.zeros((*batch, *shape), dtype) for shape, dtype in results]
    for index in np.ndindex(batch) if all(stack.size for stack in stacks) else ():
        found = function(*(stack[index] for stack in stacks)) or [np.nan] * len(outputs)
        for output, each in zip(outputs, found, strict=True):
            output[index] = each
    return outputs


def cholesky(a: Array) -> Array:
    def factor(matrix: Array) -> Any:
        lower, failure = _lapack("potrf", a)(matrix, lower=True)
        return None if failure else [lower]

    return _for_each(factor, [(a.shape[-2:], a.dtype)], a)[0]


def lu(a: Array) -> list[Array]:
    results = [(a.shape[-2:], a.dtype), ((min(a.shape[-2:]),), np.int32)]
    factors, pivots = _for_each(lambda matrix: _lapack("getrf", a)(matrix)[:2], results, a)
    return [factors, pivots, lu_pivots_to_permutation(pivots, permutation_size=a.shape[-2])]


def lu_pivots_to_permutation(pivots: Array, *, permutation_size: int) -> Array:
    order = np.tile(np.arange(permutation_size, dtype=np.int32), (*pivots.shape[:-1], 1))
    for row in range(min(pivots.shape[-1], permutation_size)):
        other, displaced = pivots[..., row : row + 1].clip(0, permutation_size - 1), order[..., row : row + 1].copy()
        order[..., row : row + 1] = np.take_along_axis(order, other, -1)
        np.put_along_axis(order, other, displaced, -1)
    return order


def triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, conjugate_a: bool, unit_diagonal: bool
) -> Array:
    trsm = importlib.import_module("scipy.linalg.blas").get_blas_funcs("trsm", (a,))
    flags = {"side": not left_side, "lower": lower, "trans_a": transpose_a, "diag": unit_diagonal}
    a = a.conj() if conjugate_a else a
    return _for_each(lambda left, right: [trsm(1, left, right, **flags)], [(b.shape[-2:], b.dtype)], a, b)[0]


def qr(a: Array, *, full_matrices: bool, pivoting: bool) -> list[Array]:
    assert not pivoting
    rows, columns = a.shape[-2:]
    inner = rows if full_matrices else min(rows, columns)

    def factor(matrix: Array) -> Any:
        reflectors, scales = _lapack("geqrf", a)(matrix, lwork=64 * columns)[:2]
        padded = np.zeros((rows, inner), a.dtype)
        padded[:, : len(scales)] = reflectors[:, : len(scales)]
        return _lapack("orgqr", a)(padded, scales, lwork=64 * inner)[0], np.triu(reflectors[:inner])

    q, r = _for_each(factor, [((rows, inner), a.dtype), ((inner, columns), a.dtype)], a)
    return [q if a.size else q + np.eye(rows, inner, dtype=a.dtype), r]


def svd(a: Array, *, full_matrices: bool, compute_uv: bool) -> list[Array]:
    (rows, columns), rank = a.shape[-2:], min(a.shape[-2:])
    sides = [(rows, rows), (columns, columns)] if full_matrices else [(rows, rank), (rank, columns)]
    sides = sides if compute_uv else []

    def factor(matrix: Array) -> Any:
        if not np.isfinite(matrix).all():  # LAPACK might never return
            return None
        flags = {"compute_uv": compute_uv, "full_matrices": full_matrices}
        work = int(_lapack("gesdd_lwork", a)(rows, columns, **flags)[0].real * (1 + 2**-22))
        u, values, vh, failure = _lapack("gesdd", a)(matrix, lwork=work, **flags)
        return None if failure else [values, u, vh][: 1 + len(sides)]

    values, *vectors = _for_each(factor, [((rank,), a.real.dtype), *((side, a.dtype) for side in sides)], a)
    return [values, *(each if a.size else each + np.eye(*each.shape[-2:], dtype=a.dtype) for each in vectors)]


def eigh(a: Array, *, lower: bool, sort_eigenvalues: bool) -> list[Array]:
    def factor(matrix: Array) -> Any:
        values, vectors, failure = _lapack("heevd" if a.dtype.kind == "c" else "syevd", a)(matrix, lower=lower)
        return None if failure else [vectors, values]

    return _for_each(factor, [(a.shape[-2:], a.dtype), (a.shape[-1:], a.real.dtype)], a)


FACTORISATIONS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (cholesky, lu, lu_pivots_to_permutation, triangular_solve, qr, svd, eigh)
}
