"""Running sums, products and extrema; and `prod`, whose gradient is two running products.

No rule here divides by an element, so all hold at zeros, to any order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.dtypes import dtype
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import check_tensors, in_place, named_result
from eagergrad._ops.pointwise.exponentials import add_logarithms
from eagergrad._ops.reductions.dims import (
    Axis,
    AxisAndKeepdims,
    Dims,
    axes,
    count,
    lanes,
    one_dim,
    positions,
    reduce_by,
    restore,
)
from eagergrad._ops.reductions.picking import picks_many
from eagergrad._ops.reductions.sums import accumulating, numbered_by_dim

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "logcumsumexp", "prod"]


def _previous(x: jax.Array, axis: int) -> jax.Array:
    """Each element's predecessor, and 1 for the first."""
    return jnp.where(positions(x, axis) == 0, 1, jnp.roll(x, 1, axis))


def _next(x: jax.Array, axis: int) -> jax.Array:
    """Each element's successor, and 1 for the last."""
    return jnp.where(positions(x, axis) == x.shape[axis] - 1, 1, jnp.roll(x, -1, axis))


def _discounted_sums(terms: jax.Array, factors: jax.Array, axis: int) -> jax.Array:
    """Solve `s[i] = terms[i] + factors[i] * s[i + 1]`."""

    def join(later: Any, earlier: Any) -> tuple[jax.Array, jax.Array]:
        return earlier[0] + earlier[1] * later[0], earlier[1] * later[1]

    return lax.associative_scan(join, (terms, factors), reverse=True, axis=axis)[0]


def _running(accumulate: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    def forward(x: jax.Array, *, dim: int, dtype: dtype | None) -> jax.Array:
        return accumulate(*lanes(x, dim), dtype=x.dtype).reshape(x.shape)

    return forward


def _cumsum_grad(grad: jax.Array, dim: int) -> jax.Array:
    return lax.cumsum(*lanes(grad, dim), reverse=True).reshape(grad.shape)


def _cumprod_grad(grad: jax.Array, x: jax.Array, out: jax.Array, dim: int) -> jax.Array:
    if x.size <= 1:
        return grad
    axis = dim % x.ndim
    return jnp.conj(_previous(out, axis)) * _discounted_sums(grad, jnp.conj(_next(x, axis)), axis)


def _logcumsumexp(x: jax.Array, *, dim: int) -> jax.Array:
    vectors, axis = lanes(x, dim)
    return lax.associative_scan(add_logarithms, vectors, axis=axis).reshape(x.shape)


def _logcumsumexp_grad(grad: jax.Array, x: jax.Array, out: jax.Array, dim: int) -> jax.Array:
    if x.size <= 1:
        return grad
    axis = dim % x.ndim
    # The results only grow, so no exponent is positive.
    steps = jnp.where(positions(x, axis) == x.shape[axis] - 1, 0, out - jnp.roll(out, -1, axis))
    return jnp.conj(jnp.exp(x - out)) * _discounted_sums(grad, jnp.conj(jnp.exp(steps)), axis)


def _prod(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return x.prod(axes(dim, x.ndim), dtype=x.dtype, keepdims=keepdim)


def _prod_grad(grad: jax.Array, x: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    if x.size == 0:
        return x
    over = axes(dim, x.ndim)
    front = tuple(range(len(over)))
    moved = jnp.moveaxis(x, over, front)
    factors = moved.reshape(count(x, dim), -1)
    others = lax.cumprod(_previous(factors, 0)) * lax.cumprod(_next(factors, 0), reverse=True)
    return restore(grad, dim, keepdim, x.ndim) * jnp.conj(jnp.moveaxis(others.reshape(moved.shape), front, over))


def _latest_record(running: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    def choose(x: jax.Array, axis: int) -> jax.Array:
        x = lax.stop_gradient(x.astype(jnp.uint8) if x.dtype == jnp.bool_ else x)
        is_record = (x == running(x, axis)) | jnp.isnan(x)
        return lax.cummax(jnp.where(is_record, positions(x, axis), 0), axis)

    return choose


CUMSUM = Op("cumsum", _running(jnp.cumsum), grads={"x": _cumsum_grad}, promote=accumulating)
CUMPROD = Op("cumprod", _running(jnp.cumprod), grads={"x": _cumprod_grad}, promote=accumulating)
LOGCUMSUMEXP = Op("logcumsumexp", _logcumsumexp, grads={"x": _logcumsumexp_grad}, promote=promotion.same_floating)
PROD = Op("prod", _prod, grads={"x": _prod_grad}, promote=accumulating, node=numbered_by_dim("Prod"))
CUMMAX, CUMMIN = picks_many("cummax", _latest_record(lax.cummax)), picks_many("cummin", _latest_record(lax.cummin))
_CUMMAX_RESULT = named_result("cummax", "values", "indices")
_CUMMIN_RESULT = named_result("cummin", "values", "indices")


def _scan(op: Op, input: Tensor, dim: int | None, numpy: Axis, out: Any, **options: Any) -> Any:
    check_tensors(op.name, input=input)
    if out is IN_PLACE and options.get("dtype") not in (None, input.dtype):
        raise RuntimeError(
            f"Bad in-place call: input tensor dtype {input.dtype} and output tensor dtype {options['dtype']} "
            "should match"
        )
    return op(input, dim=one_dim(op.name, numpy, dim), out=out, **options)


def cumsum(
    input: Tensor,
    dim: int | None = None,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """Running sums along a dim.

    Example:
        >>> torch.cumsum(torch.tensor([1, 2, 3]), dim=0)
        tensor([1, 3, 6])
    """
    return _scan(CUMSUM, input, dim, numpy, out, dtype=dtype)


def cumprod(
    input: Tensor,
    dim: int | None = None,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """Running products along a dim."""
    return _scan(CUMPROD, input, dim, numpy, out, dtype=dtype)


def logcumsumexp(input: Tensor, dim: int | None = None, *, out: Tensor | None = None, **numpy: Unpack[Axis]) -> Tensor:
    """`log(cumsum(exp(input)))`, without overflow."""
    return _scan(LOGCUMSUMEXP, input, dim, numpy, out)


def cummax(input: Tensor, dim: int | None = None, *, out: Any = None, **numpy: Unpack[Axis]) -> return_types.cummax:
    """Running maxima along a dim, and the last index at which each was seen."""
    return _CUMMAX_RESULT(*_scan(CUMMAX, input, dim, numpy, out))


def cummin(input: Tensor, dim: int | None = None, *, out: Any = None, **numpy: Unpack[Axis]) -> return_types.cummin:
    """Running minima along a dim, and the last index at which each was seen."""
    return _CUMMIN_RESULT(*_scan(CUMMIN, input, dim, numpy, out))


def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The product along a dim, or of all elements."""
    return reduce_by(PROD, input, dim, keepdim, numpy, dtype=dtype, out=out)


class Methods:
    cummax = cummax
    cummin = cummin
    cumprod, cumprod_ = cumprod, in_place(cumprod)
    cumsum, cumsum_ = cumsum, in_place(cumsum)
    logcumsumexp = logcumsumexp
    prod = prod
