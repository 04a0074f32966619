"""Sums, means and counts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.primitives import SUM_TO_SHAPE
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import cast, divide, times_mask
from eagergrad._backend.dtypes import dtype
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.signature import Signature
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.reductions.dims import Axis, AxisAndKeepdims, Dims, axes, count, drop, reduce_by, respelled, restore

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["all", "any", "count_nonzero", "logsumexp", "mean", "nanmean", "nansum", "sum", "trace"]


def accumulating(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtype:
    """The user's `dtype` if given; else integers and booleans become int64."""
    if options["dtype"] is None:
        return promotion.accumulating(name, participants, options)
    return dtypes.checked(options["dtype"])


def numbered_by_dim(name: str) -> Callable[[Signature], str]:
    """PyTorch numbers the node 0 when all dims are reduced, and 1 when some are named."""
    return lambda signature: f"{name}Backward{int(dict(signature.options)['dim'] is not None)}"


def _mean_dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtype:
    result = dtypes.checked(options["dtype"] or participants[0].dtype)
    if not result._differentiable:
        source = "Optional" if options["dtype"] else "Input"
        raise RuntimeError(
            f"{name}(): could not infer output dtype. {source} dtype must be either a floating point or complex "
            f"dtype. Got: {result._label}"
        )
    return result


def _sum(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return x.sum(axes(dim, x.ndim), dtype=x.dtype, keepdims=keepdim)


def _mean(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return divide(x.sum(axes(dim, x.ndim), keepdims=keepdim), count(x, dim))


def _nansum(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return _sum(jnp.where(jnp.isnan(x), jnp.zeros_like(x), x), dim=dim, keepdim=keepdim, dtype=dtype)


def _numbers(x: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    return cast((~jnp.isnan(x)).sum(axes(dim, x.ndim), keepdims=keepdim), x.dtype)


def _nanmean(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return _nansum(x, dim=dim, keepdim=keepdim, dtype=dtype) / _numbers(x, dim, keepdim)


def _nansum_grad(grad: jax.Array, x: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    return times_mask(restore(grad, dim, keepdim, x.ndim), ~jnp.isnan(x))


def _logsumexp(x: jax.Array, *, dim: Dims, keepdim: bool) -> jax.Array:
    over = axes(dim, x.ndim)
    peak = lax.stop_gradient(jnp.real(x)).max(over, keepdims=True, initial=-jnp.inf)
    peak = jnp.where(jnp.isinf(peak), 0, peak)
    return drop(jnp.log(jnp.exp(x - peak).sum(over, keepdims=True)) + peak, dim, keepdim, x.ndim)


def _logsumexp_grad(grad: jax.Array, x: jax.Array, out: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    return restore(grad, dim, keepdim, x.ndim) * jnp.conj(jnp.exp(x - restore(out, dim, keepdim, x.ndim)))


def _trace(x: jax.Array) -> jax.Array:
    if x.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {x.ndim}")
    return jnp.trace(x, dtype=x.dtype)


def _logical(name: str, combine: Callable[..., jax.Array]) -> Op:
    def forward(x: jax.Array, *, dim: Dims, keepdim: bool) -> jax.Array:
        over = () if dim == () else axes(dim, x.ndim)  # unlike other reductions, no dims means none
        result = combine(x != 0, over, keepdims=keepdim)
        return result.astype(x.dtype) if x.dtype == jnp.uint8 else result

    return Op(name, forward)


SUM = Op(
    "sum",
    _sum,
    grads={"x": lambda grad, x_like, dim, keepdim: restore(grad, dim, keepdim, x_like.ndim)},
    promote=accumulating,
    node=numbered_by_dim("Sum"),
)
MEAN = Op(
    "mean",
    _mean,
    grads={"x": lambda grad, x_like, dim, keepdim: restore(grad, dim, keepdim, x_like.ndim) / count(x_like, dim)},
    promote=_mean_dtype,
    node=numbered_by_dim("Mean"),
)
NANSUM = Op("nansum", _nansum, grads={"x": _nansum_grad}, promote=accumulating)
NANMEAN = Op(
    "nanmean",
    _nanmean,
    grads={"x": lambda grad, x, dim, keepdim: _nansum_grad(grad / _numbers(x, dim, keepdim), x, dim, keepdim)},
    promote=_mean_dtype,
    node="DivBackward0",
)
LOGSUMEXP = Op("logsumexp", _logsumexp, grads={"x": _logsumexp_grad}, promote=promotion.floating)
TRACE = Op(
    "trace",
    _trace,
    grads={"x": lambda grad, x_like: jnp.where(jnp.eye(x_like.shape[0], x_like.shape[1], dtype=bool), grad, 0)},
    promote=promotion.accumulating,
)
ANY, ALL = _logical("any", jnp.any), _logical("all", jnp.all)
COUNT_NONZERO = Op("count_nonzero", lambda x, *, dim, keepdim: (x != 0).sum(axes(dim, x.ndim), dtype=jnp.int64))


def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The sum over some dims, or all.

    Args:
        dim: an int or a tuple; by default, all dims.
        keepdim: leave those dims in the result, with size 1.
        dtype: cast to this first. Without it, booleans and integers add up as int64.

    Example:
        >>> x = torch.tensor([[1, 2], [3, 4]])
        >>> x.sum(), x.sum(dim=0, keepdim=True)
        (tensor(10), tensor([[4, 6]]))
    """
    return reduce_by(SUM, input, dim, keepdim, numpy, dtype=dtype, out=out)


def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The mean over some dims, or all.

    Args:
        dim: an int or a tuple; by default, all dims.
        keepdim: leave those dims in the result, with size 1.
        dtype: cast to this first. Booleans and integers need a floating one.

    Example:
        >>> torch.tensor([[1., 3.], [5., 7.]]).mean(dim=1)
        tensor([2., 6.])
    """
    return reduce_by(MEAN, input, dim, keepdim, numpy, dtype=dtype, out=out)


def nansum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The sum of the elements that are not NaN."""
    return reduce_by(NANSUM, input, dim, keepdim, numpy, dtype=dtype, out=out)


def nanmean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The mean of the elements that are not NaN."""
    return reduce_by(NANMEAN, input, dim, keepdim, numpy, dtype=dtype, out=out)


def logsumexp(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """`log(sum(exp(input)))`, without overflow."""
    return reduce_by(LOGSUMEXP, input, dim, keepdim, numpy, out=out)


def any(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """Whether some element is nonzero."""
    return reduce_by(ANY, input, dim, keepdim, numpy, out=out)


def all(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """Whether every element is nonzero."""
    return reduce_by(ALL, input, dim, keepdim, numpy, out=out)


def count_nonzero(input: Tensor, dim: Dims = None, **numpy: Unpack[Axis]) -> Tensor:
    """The number of nonzero elements."""
    return reduce_by(COUNT_NONZERO, input, respelled("count_nonzero", numpy, dim), False, {})


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    check_tensors("trace", input=input)
    return TRACE(input)


def sum_to_size(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """Sum over the dims along which a tensor of this size would be broadcast to the input."""
    shape = integers(sizes if size is None else size)
    if not geometry.is_expandable(shape, input.shape):
        raise RuntimeError(f"size {{{list(shape)}}} is not expandable to size {{{list(input.shape)}}}.")
    if not shape:
        return sum(input)
    if shape == input.shape:
        return input
    return SUM_TO_SHAPE(input if input.dtype._differentiable else input.long(), shape=shape)


class Methods:
    all = all
    any = any
    count_nonzero = count_nonzero
    logsumexp = logsumexp
    mean = mean
    nanmean = nanmean
    nansum = nansum
    sum = sum
    sum_to_size = sum_to_size
    trace = trace
