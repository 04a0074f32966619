"""LU factors as arrays: finding them, and solving with them."""

from __future__ import annotations

import jax

from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.linalg import matrices
from eagergrad._ops.linalg.matrices import substitute


def factorise(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Both triangles packed in one matrix, and the row that each step swapped with, counted from 0."""
    packed, swaps, _ = lax.linalg.lu(a)
    return packed, swaps


def zero_pivot(packed: jax.Array) -> jax.Array:
    return matrices.first_zero(matrices.diagonal_of(packed))


def row_order(swaps: jax.Array, rows: int) -> jax.Array:
    """The row of the matrix that each row of the factors' product is."""
    if not swaps.size:
        return jnp.broadcast_to(jnp.arange(rows, dtype=jnp.int32), (*swaps.shape[:-1], rows))
    return lax.linalg.lu_pivots_to_permutation(swaps, rows)


def _take_rows(x: jax.Array, order: jax.Array) -> jax.Array:
    return jnp.take_along_axis(x, jnp.broadcast_to(order, x.shape[:-1])[..., None], -2, mode="promise_in_bounds")


def solve_factored(
    packed: jax.Array, swaps: jax.Array, b: jax.Array, *, left: bool = True, adjoint: bool = False
) -> jax.Array:
    """Solve `AX = B` or `XA = B`, with `A` or its adjoint. The batches broadcast."""
    if not left:
        return matrices.adjoint(solve_factored(packed, swaps, matrices.adjoint(b), adjoint=not adjoint))
    order = row_order(swaps, packed.shape[-1])
    packed, b = matrices.broadcast_batches(packed, b)
    if not adjoint:
        return substitute(packed, substitute(packed, _take_rows(b, order), upper=False, unit=True), upper=True)
    x = substitute(packed, substitute(packed, b, upper=True, adjoint=True), upper=False, unit=True, adjoint=True)
    return _take_rows(x, jnp.argsort(order, dtype=jnp.int32))


def invert_factored(packed: jax.Array, swaps: jax.Array) -> jax.Array:
    return solve_factored(packed, swaps, matrices.identity_like(packed))
