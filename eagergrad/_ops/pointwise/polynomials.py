"""Orthogonal polynomials, by their three-term recurrences. As in PyTorch, they have no gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.numbers import Number

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

# From x, a degree k, and the polynomials of degrees k and k - 1, to that of degree k + 1.
Step = Callable[[jax.Array, jax.Array, jax.Array, jax.Array], jax.Array]


def _family(name: str, linear: Callable[[jax.Array], jax.Array], step: Step) -> Callable[..., Tensor]:
    """`linear` is the polynomial of degree 1; that of degree 0 is 1."""

    def forward(x: jax.Array, n: jax.Array) -> jax.Array:
        x, n = jnp.broadcast_arrays(x, jnp.where(jnp.isfinite(n), jnp.trunc(n), -1))

        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            k, current, previous = state
            return k + 1, jnp.where(k < n, step(x, k.astype(x.dtype), current, previous), current), current

        start = jnp.ones((), jnp.int64), linear(x), jnp.ones_like(x)
        result = lax.while_loop(lambda state: jnp.any(state[0] < n), advance, start)[1]
        return jnp.where(n < 0, 0, jnp.where(n == 0, 1, result))

    op = Op(name, forward, promote=promotion.real_floating, pointwise=True)

    def polynomial(x: Tensor | Number, n: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
        """The polynomial of degree `n` at `x`, and 0 for a negative degree."""
        return op(x, n, out=out)

    polynomial.__name__ = polynomial.__qualname__ = name
    return polynomial


def _chebyshev(kind: str, slope: int, intercept: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """The polynomials on [-1, 1], and those shifted to [0, 1]."""

    def on(prefix: str, place: Callable[[jax.Array], jax.Array]) -> Callable[..., Tensor]:
        return _family(
            f"{prefix}chebyshev_polynomial_{kind}",
            lambda x: slope * place(x) + intercept,
            lambda x, k, current, previous: 2 * place(x) * current - previous,
        )

    return on("", lambda x: x), on("shifted_", lambda x: 2 * x - 1)


chebyshev_polynomial_t, shifted_chebyshev_polynomial_t = _chebyshev("t", 1, 0)
chebyshev_polynomial_u, shifted_chebyshev_polynomial_u = _chebyshev("u", 2, 0)
chebyshev_polynomial_v, shifted_chebyshev_polynomial_v = _chebyshev("v", 2, -1)
chebyshev_polynomial_w, shifted_chebyshev_polynomial_w = _chebyshev("w", 2, 1)
hermite_polynomial_h = _family("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - k * q))
hermite_polynomial_he = _family("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
laguerre_polynomial_l = _family(
    "laguerre_polynomial_l", lambda x: 1 - x, lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1)
)
legendre_polynomial_p = _family(
    "legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)
)
