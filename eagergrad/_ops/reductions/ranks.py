"""Elements chosen by their rank: medians, modes and quantiles."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import argmax
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.value_checks import require
from eagergrad._core.geometry import wrap_dim
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.reductions.dims import AxisAndKeepdims, positions, reduce_by, respelled_pair
from eagergrad._ops.reductions.extrema import shared_among_equals
from eagergrad._ops.reductions.picking import picks_one
from eagergrad._ops.reductions.sorting import order, sort
from eagergrad._ops.shaping import places

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["kthvalue", "median", "mode", "nanmedian", "nanquantile", "quantile"]

_ORDERED = promotion.excluding(promotion.common, dtypes.BOOLEAN, dtypes.COMPLEX)


def _in_each_lane(x: jax.Array, axis: int, index: Any) -> jax.Array:
    shape = (*x.shape[:axis], *x.shape[axis + 1 :])
    return places.along(x, jnp.expand_dims(jnp.broadcast_to(index, shape), axis), axis).read(x).squeeze(axis)


def _at_rank(x: jax.Array, axis: int, rank: Any) -> jax.Array:
    return _in_each_lane(order(x, axis), axis, rank)


def _median(x: jax.Array, axis: int) -> jax.Array:
    nans = jnp.isnan(x).sum(axis)
    # NaNs sort last, and the first of them is the answer if there is one.
    return _at_rank(x, axis, jnp.where(nans > 0, x.shape[axis] - nans, (x.shape[axis] - 1) // 2))


def _nanmedian(x: jax.Array, axis: int) -> jax.Array:
    return _at_rank(x, axis, jnp.maximum((~jnp.isnan(x)).sum(axis) - 1, 0) // 2)


def _mode(x: jax.Array, axis: int) -> jax.Array:
    ranks = positions(x, axis)
    ordered, indices = lax.sort_key_val(lax.stop_gradient(x), ranks, axis)
    run_starts = lax.cummax(jnp.where(ordered != jnp.roll(ordered, 1, axis), ranks, 0), axis)
    return _in_each_lane(indices, axis, argmax(ranks - run_starts, axis))


def _overall(name: str, choose: Any) -> Op:
    def forward(x: jax.Array) -> jax.Array:
        if x.size == 0:
            return jnp.asarray(jnp.nan if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min, x.dtype)
        return x.ravel()[choose(x.ravel(), 0)]

    kink = Kink(
        "elements equal to the median share its gradient in PyTorch; in JAX one of them gets it",
        lambda x, out: jnp.isnan(out) | ((x == out).sum() > 1),
    )
    return Op(name, forward, grads={"x": shared_among_equals}, promote=_ORDERED, kink=kink)


class _Neighbours(NamedTuple):
    """The two elements of each sorted lane that each quantile lies between."""

    below: places.Places
    above: places.Places
    weight: jax.Array
    last: jax.Array  # the highest rank


def _neighbours(ordered: jax.Array, q: jax.Array, interpolation: str, ignore_nan: bool) -> _Neighbours:
    size, nans = ordered.shape[-1], jnp.isnan(ordered).sum(-1, keepdims=True)
    last = jnp.maximum(size - 1 - nans, 0).astype(ordered.dtype)
    rank = q.ravel() * last
    if not ignore_nan:
        rank = jnp.where(nans > 0, size - 1, rank)
    rounding = {"lower": jnp.floor, "higher": jnp.ceil, "nearest": jnp.round}.get(interpolation)
    below, above = (rounding(rank),) * 2 if rounding else (jnp.floor(rank), jnp.ceil(rank))
    weight = jnp.full_like(rank, 0.5) if interpolation == "midpoint" else above - below if rounding else rank - below
    return _Neighbours(places.along(ordered, below, -1), places.along(ordered, above, -1), weight, last)


def _quantile(ordered: jax.Array, q: jax.Array, *, interpolation: str, ignore_nan: bool) -> jax.Array:
    require((q >= 0) & (q <= 1), RuntimeError, "quantile() q values must be in the range [0, 1]")
    near = _neighbours(ordered, q, interpolation, ignore_nan)
    result = low = near.below.read(ordered)
    if interpolation in ("linear", "midpoint"):
        high = near.above.read(ordered)
        result = jnp.where(near.weight < 0.5, low + near.weight * (high - low), high - (1 - near.weight) * (high - low))
    return jnp.moveaxis(result, -1, 0) if q.ndim else result[..., 0]


def _quantile_grads(grad: jax.Array, ordered: jax.Array, q: jax.Array, interpolation: str, ignore_nan: bool) -> Any:
    near = _neighbours(ordered, q, interpolation, ignore_nan)
    grad = jnp.moveaxis(grad, 0, -1) if q.ndim else grad[..., None]
    values_grad = near.below.spread(grad * (1 - near.weight)) + near.above.spread(grad * near.weight)
    if interpolation != "linear":
        return values_grad, jnp.zeros_like(q)
    gaps = near.above.read(ordered) - near.below.read(ordered)
    return values_grad, grad * jnp.where(jnp.isnan(gaps), 0, gaps) * near.last


KTHVALUE = picks_one("kthvalue", _at_rank, promote=_ORDERED, exact=("rank",))
MEDIAN = picks_one("median", _median, promote=_ORDERED, node="MedianBackward1")
NANMEDIAN = picks_one("nanmedian", _nanmedian, promote=_ORDERED, node="NanmedianBackward1")
MEDIAN_OF_ALL, NANMEDIAN_OF_ALL = _overall("median", _median), _overall("nanmedian", _nanmedian)
MODE = picks_one("mode", _mode)
QUANTILE = Op("quantile", _quantile, grads={("ordered", "q"): _quantile_grads}, promote=promotion.same)
_RESULTS = {name: named_result(name, "values", "indices") for name in ("kthvalue", "median", "mode", "nanmedian")}


def _middle(overall: Op, along: Op, input: Tensor, dim: int | None, keepdim: bool, out: Any, numpy: Any) -> Any:
    check_tensors(along.name, input=input)
    dim, keepdim = respelled_pair(along.name, numpy, dim, keepdim)
    if dim is not None:
        return _RESULTS[along.name](*along(input, dim=dim, keepdim=keepdim, out=out))
    if keepdim:
        raise TypeError(f"{along.name}() received an invalid combination of arguments: keepdim needs a dim")
    return overall(input, out=out)


@overload
def median(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def median(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.median: ...
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> Any:
    """The middle element, or the lower of two. Along a dim, its values and indices."""
    return _middle(MEDIAN_OF_ALL, MEDIAN, input, dim, keepdim, out, numpy)


@overload
def nanmedian(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def nanmedian(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.nanmedian: ...
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> Any:
    """`median` of the elements that are not NaN."""
    return _middle(NANMEDIAN_OF_ALL, NANMEDIAN, input, dim, keepdim, out, numpy)


def mode(
    input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.mode:
    """The most frequent value along a dim, the smallest if several are, and its last index."""
    dim, keepdim = respelled_pair("mode", numpy, dim, keepdim, -1)
    return _RESULTS["mode"](*reduce_by(MODE, input, dim, keepdim, {}, out=out))


def kthvalue(
    input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.kthvalue:
    """The `k`th smallest value along a dim, counted from 1, and its index."""
    check_tensors("kthvalue", input=input)
    dim, keepdim = respelled_pair("kthvalue", numpy, dim, keepdim, -1)
    axis = wrap_dim(dim, input.ndim)
    size = input.shape[axis] if input.ndim else 1
    if size and not 1 <= k <= size:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {axis}")
    return _RESULTS["kthvalue"](*KTHVALUE(input, operator.index(k) - 1, dim=dim, keepdim=keepdim, out=out))


def _check_quantile(input: Tensor, q: Tensor | float, interpolation: str) -> None:
    check_tensors("quantile", input=input)
    if not input.numel():
        raise RuntimeError("quantile() input tensor must be non-empty")
    if input.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError("quantile() input tensor must be either float or double dtype")
    if interpolation not in ("linear", "lower", "higher", "midpoint", "nearest"):
        raise RuntimeError(
            "quantile() interpolation must be one of linear, lower, higher, midpoint or nearest, "
            f"but got {interpolation}"
        )
    if not isinstance(q, TensorBase):
        if not 0 <= q <= 1:
            raise RuntimeError(f"quantile() q must be in the range [0, 1] but got {q}")
    elif q.ndim > 1:
        raise RuntimeError("quantile() q must be a scalar or 1D tensor")
    elif q.dtype is not input.dtype:
        raise RuntimeError("quantile() q tensor must be same dtype as the input tensor")


def _quantiles(
    name: str,
    input: Tensor,
    q: Tensor | float,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
    out: Any,
    numpy: Any,
) -> Tensor:
    _check_quantile(input, q, interpolation)
    dim, keepdim = respelled_pair(name, numpy, dim, keepdim)
    if dim is not None:
        dim = wrap_dim(dim, input.ndim)
    if dim is None or input.ndim == 0:
        lanes = input.reshape(*(1,) * (input.ndim if keepdim else 0), -1)
    else:
        lanes = input.unsqueeze(-1).transpose(dim, -1)
        lanes = lanes if keepdim else lanes.squeeze(dim)
    result = QUANTILE(sort(lanes).values, q, interpolation=interpolation, ignore_nan=name == "nanquantile")
    return deliver(result, out, name)


@as_one_op("quantile")
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The values below which the fractions `q` of the elements lie. A vector `q` adds a first dim."""
    return _quantiles("quantile", input, q, dim, keepdim, interpolation, out, numpy)


@as_one_op("quantile")
def nanquantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantiles("nanquantile", input, q, dim, keepdim, interpolation, out, numpy)


class Methods:
    kthvalue = kthvalue
    median = median
    mode = mode
    nanmedian = nanmedian
    nanquantile = nanquantile
    quantile = quantile
