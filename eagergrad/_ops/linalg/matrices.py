"""What the kernels on batches of matrices share: checks, the dtype policy, strides, and small array helpers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from eagergrad._backend import dtypes, promotion, value_checks
from eagergrad._backend.namespaces import custom_jvp, jnp, lax
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import Spec
from eagergrad._ops.forms import check_tensors


class LinAlgError(RuntimeError):
    """A factorisation or a solve failed because of the values in the matrix."""

    __module__ = "eagergrad.linalg"


def check_inexact(name: str, dtype: dtypes.dtype) -> None:
    if not dtype._differentiable:
        raise RuntimeError(f"{name}: Expected a floating point or complex tensor as input. Got {dtype._label}")


def check_matrix(name: str, tensor: Any, argument: str = "A") -> None:
    check_tensors(name, **{argument: tensor})
    if tensor.ndim < 2:
        raise RuntimeError(f"{name}: The input tensor {argument} must have at least 2 dimensions.")


def check_square(name: str, tensor: Any, argument: str = "A") -> None:
    check_matrix(name, tensor, argument)
    rows, columns = tensor.shape[-2:]
    if rows != columns:
        raise RuntimeError(
            f"{name}: {argument} must be batches of square matrices, but they are {rows} by {columns} matrices"
        )


def check_system(name: str, a: Shape, b: Shape, left: bool) -> None:
    """Whether matrices of these shapes make an equation `AX = B`, or `XA = B`."""
    if a[-1] != b[-2 if left else -1]:
        raise RuntimeError(
            f"{name}: Incompatible shapes of A and B for the equation {'AX = B' if left else 'XA = B'} "
            f"({a[-2]}x{a[-1]} and {b[-2]}x{b[-1]})"
        )
    geometry.broadcast_shapes(a[:-2], b[:-2])


def is_vector_side(a: Any, b: Any) -> bool:
    """Whether the right-hand side of a system is a vector, or one vector for each matrix."""
    return b.ndim == 1 or tuple(b.shape) == tuple(a.shape[:-1])


def lapack_dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    """One dtype for all tensors, in single or double precision."""
    name = name.replace("linalg_", "linalg.")
    dtype = promotion.same(name, participants, options)
    check_inexact(name, dtype)
    if dtype in dtypes.HALVES:
        raise NotImplementedError(f"\"{name}\" not implemented for '{dtype._label}'")
    return dtype


def column_major(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """PyTorch leaves matrix results as LAPACK wrote them. Results of lower rank than the input are not matrices."""
    ndim = len(shape)
    if ndim < len(operands[0].shape):
        return geometry.contiguous_strides(shape)
    return geometry.strides_in_order(shape, (*range(ndim - 2), ndim - 1, ndim - 2))


LAPACK: dict[str, Any] = {"promote": lapack_dtype, "layout": column_major}


def require_each(holds: jax.Array, name: str, problem: str, error: type[Exception] = LinAlgError) -> None:
    """Raise unless `holds` is true for every matrix, naming the first in a batch for which it is not."""
    place = "(Batch element {}): " if holds.ndim else ""
    value_checks.require(holds, error, f"{name}: {place}{problem}", jnp.arange(holds.size).reshape(holds.shape))


def require_invertible(name: str, info: jax.Array) -> None:
    """Raise if `info` names a zero on the diagonal of a triangular factor."""
    problem = "the inversion could not be completed because the input matrix is singular."
    if info.ndim:
        require_each(info == 0, name, f"A diagonal element is zero, {problem}")
    else:
        value_checks.require(info == 0, LinAlgError, f"{name}: The diagonal element {{}} is zero, {problem}", info)


def adjoint(x: jax.Array) -> jax.Array:
    return jnp.conj(jnp.swapaxes(x, -1, -2))


def identity_like(x: Any) -> jax.Array:
    return jnp.broadcast_to(jnp.eye(x.shape[-2], x.shape[-1], dtype=x.dtype), x.shape)


def on_diagonal(x: Any) -> jax.Array:
    return jnp.eye(x.shape[-2], x.shape[-1], dtype=bool)


def diagonal_of(x: jax.Array) -> jax.Array:
    # A masked sum, because JAX cannot transpose 64-bit indexing under a 32-bit `jax.jit`.
    size = min(x.shape[-2:])
    square = x[..., :size, :size]
    return jnp.where(on_diagonal(square), square, 0).sum(-1)


def diagonal_matrix(entries: jax.Array) -> jax.Array:
    return jnp.where(jnp.eye(entries.shape[-1], dtype=bool), entries[..., None, :], 0)


def triangle(x: jax.Array, upper: bool, strict: bool = False) -> jax.Array:
    return jnp.triu(x, int(strict)) if upper else jnp.tril(x, -int(strict))


def first_zero(entries: jax.Array) -> jax.Array:
    """The position of the first zero on the last axis, counted from 1, or 0: LAPACK's `info`."""
    count = entries.shape[-1]
    positions = jnp.where(entries == 0, jnp.arange(1, count + 1, dtype=jnp.int32), count + 1)
    return positions.min(-1, initial=count + 1) % (count + 1)


def hermitian_from(x: jax.Array, upper: bool) -> jax.Array:
    """The Hermitian matrix that one triangle stands for. As in PyTorch, both triangles share its derivative."""

    @custom_jvp
    def mirror(x: jax.Array) -> jax.Array:
        half = triangle(x, upper, strict=True)
        return jnp.where(on_diagonal(x), jnp.real(x), half + adjoint(half))

    mirror.defjvp(lambda primals, tangents: (mirror(*primals), (tangents[0] + adjoint(tangents[0])) / 2))
    return mirror(x)


def broadcast_batches(*matrices: jax.Array) -> list[jax.Array]:
    batch = geometry.broadcast_shapes(*(each.shape[:-2] for each in matrices))
    return [jnp.broadcast_to(each, (*batch, *each.shape[-2:])) for each in matrices]


def substitute(
    a: jax.Array, b: jax.Array, *, upper: bool, left: bool = True, adjoint: bool = False, unit: bool = False
) -> jax.Array:
    """Solve with one triangle of `a`, or with that triangle's adjoint. The batches broadcast."""
    a, b = broadcast_batches(a, b)
    return lax.linalg.triangular_solve(
        a, b, left_side=left, lower=not upper, transpose_a=adjoint, conjugate_a=adjoint, unit_diagonal=unit
    )


def unit_sign(x: jax.Array) -> jax.Array:
    """`x / |x|`, and 0 at 0. JAX's own `sign` has no derivative along the unit circle."""
    if not jnp.iscomplexobj(x):
        return jnp.where(jnp.isnan(x), 0, jnp.sign(x))
    nonzero = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, nonzero / jnp.abs(nonzero))


def nan_unless_negligible(gradient: jax.Array, drift: jax.Array, *vector_grads: jax.Array) -> jax.Array:
    """`gradient`, or NaN for each matrix whose loss changes at the rate `drift` with an arbitrary choice of basis."""

    def largest(x: jax.Array) -> jax.Array:
        return jnp.abs(lax.stop_gradient(x)).max((-2, -1), keepdims=True, initial=0)

    allowed = 1e-2 * sum(map(largest, vector_grads)) + 16 * jnp.finfo(gradient.dtype).eps
    # Added, so that forward mode, which transposes this at an arbitrary gradient, is left alone.
    return gradient + jnp.where(largest(drift) > allowed, jnp.full((), jnp.nan, gradient.dtype), 0)
