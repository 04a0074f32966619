"""The Cholesky factorisation, and solves with its factor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import value_checks
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import named_result, warn_deprecated
from eagergrad._ops.linalg import matrices
from eagergrad._ops.linalg.matrices import LAPACK, adjoint, check_square, diagonal_of, identity_like, substitute

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["cholesky", "cholesky_inverse", "cholesky_solve"]

_FactorAndInfo = named_result("linalg_cholesky_ex", "L", "info")
_INDEFINITE = "The factorization could not be completed because the input is not positive-definite"


def _failed(factor: jax.Array) -> jax.Array:
    return jnp.isnan(diagonal_of(factor)).any(-1)


def _first_indefinite_minor(a: jax.Array, failed: jax.Array) -> jax.Array:
    """The order of that leading minor, or 0. JAX drops LAPACK's `info`, so after a failure it is found by bisection."""
    size = a.shape[-1]
    index = jnp.arange(size, dtype=jnp.int32)
    shell = jnp.maximum(index[:, None], index)

    def halve(bounds: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        good, bad = bounds
        middle = (good + bad) >> 1
        minor = jnp.where(shell < middle[..., None, None], a, identity_like(a))
        fails = _failed(lax.linalg.cholesky(minor, symmetrize_input=False))
        return jnp.where(fails, good, middle), jnp.where(fails, middle, bad)

    start = jnp.zeros(failed.shape, jnp.int32)
    bounds = (start, jnp.where(failed, size, start))
    return lax.while_loop(lambda bounds: (bounds[1] - bounds[0] > 1).any(), halve, bounds)[1]


def _cholesky(a: jax.Array, *, upper: bool, check: bool) -> tuple[jax.Array, jax.Array]:
    a = matrices.hermitian_from(a, upper)
    lower = lax.linalg.cholesky(a, symmetrize_input=False)
    info = _first_indefinite_minor(lax.stop_gradient(a), _failed(lower))
    if check and info.ndim:
        matrices.require_each(info == 0, "linalg.cholesky", f"{_INDEFINITE}.")
    elif check:
        message = f"linalg.cholesky: {_INDEFINITE} (the leading minor of order {{}} is not positive-definite)."
        value_checks.require(info == 0, matrices.LinAlgError, message, info)
    return adjoint(lower) if upper else lower, info


def _cholesky_grad(grad: jax.Array, out: jax.Array, upper: bool) -> jax.Array:
    lower, grad = (adjoint(out), adjoint(grad)) if upper else (out, grad)
    half = jnp.tril(adjoint(lower) @ grad)
    middle = (half + adjoint(jnp.tril(half, -1))) / 2
    return substitute(lower, substitute(lower, middle, upper=False, adjoint=True), upper=False, left=False)


CHOLESKY = Op(
    "linalg_cholesky_ex",
    _cholesky,
    grads={"a": _cholesky_grad},
    outputs=("out", "info"),
    kink=Kink("a complex gradient may have a part that is not Hermitian", lambda out: jnp.iscomplexobj(out)),
    **LAPACK,
)


def _solve(factor: jax.Array, b: jax.Array, *, upper: bool) -> jax.Array:
    matrices.check_system("cholesky_solve", factor.shape, b.shape, left=True)
    return substitute(factor, substitute(factor, b, upper=upper, adjoint=upper), upper=upper, adjoint=not upper)


def _factor_grad(matrix_grad: jax.Array, factor: jax.Array, upper: bool) -> jax.Array:
    """From the gradient of the matrix that was factorised, to that of its factor."""
    both, factor = matrix_grad + adjoint(matrix_grad), matrices.triangle(factor, upper)
    return factor @ both if upper else both @ factor


def _inverse(factor: jax.Array, *, upper: bool) -> jax.Array:
    matrices.require_invertible("cholesky_inverse", matrices.first_zero(diagonal_of(factor)))
    return _solve(factor, identity_like(factor), upper=upper)


_BOTH_TRIANGLES = Kink("the factor's unread triangle also gets a gradient", lambda: True)
CHOLESKY_SOLVE = Op(
    "cholesky_solve",
    _solve,
    grads={
        "factor": lambda grad, factor, out, upper: _factor_grad(
            -_solve(factor, grad, upper=upper) @ adjoint(out), factor, upper
        ),
        "b": lambda grad, factor, upper: _solve(factor, grad, upper=upper),
    },
    kink=_BOTH_TRIANGLES,
    **LAPACK,
)
CHOLESKY_INVERSE = Op(
    "cholesky_inverse",
    _inverse,
    grads={"factor": lambda grad, factor, out, upper: _factor_grad(-out @ grad @ out, factor, upper)},
    kink=_BOTH_TRIANGLES,
    **LAPACK,
)


def cholesky_ex(
    input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Any = None
) -> return_types.linalg_cholesky_ex:
    """The Cholesky factor and `info`: 0, or the order of the first leading minor that is not positive-definite."""
    check_square("linalg.cholesky", input)
    return _FactorAndInfo(*CHOLESKY(input, upper=upper, check=check_errors, out=out))


def linalg_cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """The triangular `L` with `input = L @ L.mH`, or its adjoint. Only that triangle of the input is read."""
    return deliver(cholesky_ex(input, upper=upper, check_errors=True).L, out, "linalg.cholesky")


def cholesky(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The older spelling of `linalg.cholesky`."""
    warn_deprecated("cholesky", "linalg.cholesky")
    return linalg_cholesky(input, upper=upper, out=out)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Solve `AX = input`, given the Cholesky factor `input2` of `A`."""
    matrices.check_matrix("cholesky_solve", input, "b")
    check_square("cholesky_solve", input2)
    return CHOLESKY_SOLVE(input2, input, upper=upper, out=out)


def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The inverse of a matrix, given its Cholesky factor."""
    check_square("cholesky_inverse", input)
    return CHOLESKY_INVERSE(input, upper=upper, out=out)


class Methods:
    cholesky = cholesky
    cholesky_inverse = cholesky_inverse
    cholesky_solve = cholesky_solve
