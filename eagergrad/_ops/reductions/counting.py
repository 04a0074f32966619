"""Distinct values and histograms."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, overload

import jax
import numpy as np

from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import cast, divide
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core import host
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.declaring import no_derivative
from eagergrad._ops.shaping import places

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["bincount", "histc", "unique", "unique_consecutive"]


def _bincount(x: jax.Array, weights: jax.Array | None, *, length: int) -> jax.Array:
    bins = places.flat(jax.ShapeDtypeStruct((length,), jnp.int64), x)
    if weights is None:
        return bins.spread(jnp.ones((), jnp.int64))
    return bins.spread(cast(weights, jnp.float32 if weights.dtype == jnp.float32 else jnp.float64))


def _histc(x: jax.Array, low: jax.Array, high: jax.Array, *, bins: int) -> jax.Array:
    if bins <= 0:
        raise RuntimeError(f"torch.histc(): bins must be > 0, but got {bins}")
    if x.size:
        low, high = jnp.where(low == high, x.min(), low), jnp.where(low == high, x.max(), high)
    low, high = low - (low == high), high + (low == high)
    require(jnp.isfinite(low) & jnp.isfinite(high), RuntimeError, "torch.histc: the range is not finite")
    require(low <= high, RuntimeError, "torch.histc: max must be larger than min")
    index = jnp.clip(divide((x - low) * bins, high - low).astype(jnp.int32), 0, bins - 1)
    inside = ((x >= low) & (x <= high)).astype(jnp.int64)
    return places.flat(jax.ShapeDtypeStruct((bins,), x.dtype), index).spread(inside).astype(x.dtype)


# Ties values found on the host to their input, so that a backward pass through them fails, as in PyTorch.
UNIQUE = Op("unique", lambda x, values: values, grads={"x": no_derivative("unique")}, node="Unique2Backward0")
BINCOUNT = Op("bincount", _bincount, grads={"weights": no_derivative("bincount")}, node="NotImplemented")
HISTC = Op("histc", _histc, promote=promotion.excluding(promotion.same_floating, dtypes.COMPLEX))


def _runs(name: str, input: Tensor, dim: int | None, sort: bool, return_inverse: bool, return_counts: bool) -> Any:
    """Merge equal neighbours, after sorting if asked. NaN equals nothing."""
    check_tensors(name, input=input)
    if sort and input.dtype.is_complex:
        raise NotImplementedError(f"\"{name}\" not implemented for '{input.dtype._label}'")
    data = host.download(input)
    axis = 0 if dim is None else input._existing_dim(dim)
    items = data.ravel() if dim is None else np.moveaxis(data, axis, 0)
    if len(items) and not items.size:
        raise RuntimeError(f"{name}: There are 0 sized dimensions, and they aren't selected, so it cannot be applied")
    keys = items.reshape(len(items), -1 if len(items) else 1)
    keys = keys.astype(np.float32) if input.dtype in dtypes.HALVES else keys
    order = np.lexsort(keys.T[::-1]) if sort else np.arange(len(keys))
    keys = keys[order]
    starts = np.ones(len(keys), bool)
    starts[1:] = (keys[1:] != keys[:-1]).any(1)

    values = host.upload(np.moveaxis(items[order[starts]], 0, axis).copy(), input.device)
    results = [UNIQUE(input, values) if requires_grad(input) else values]
    if return_inverse:
        inverse = np.empty(len(keys), np.int64)
        inverse[order] = np.cumsum(starts) - 1
        results.append(host.upload(inverse.reshape(data.shape) if dim is None else inverse, input.device))
    if return_counts:
        results.append(host.upload(np.diff(np.flatnonzero(starts), append=len(keys)), input.device))
    return tuple(results) if len(results) > 1 else results[0]


@overload
def unique(input: Tensor, sorted: bool = True, *, dim: int | None = None) -> Tensor: ...
@overload
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any: ...
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along a dim, always in order; then each input's place among them, and counts."""
    return _runs("unique", input, dim, True, return_inverse, return_counts)


@overload
def unique_consecutive(input: Tensor, *, dim: int | None = None) -> Tensor: ...
@overload
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any: ...
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """As `unique`, but only equal neighbours are merged."""
    return _runs("unique_consecutive", input, dim, False, return_inverse, return_counts)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs, or the sum of its weights."""
    check_tensors("bincount", input=input)
    if input.dtype._category != dtypes.INTEGER:
        raise NotImplementedError(f"\"bincount\" not implemented for '{input.dtype._label}'")
    if minlength < 0:
        raise RuntimeError("bincount: minlength should be >= 0")
    data = host.download(input)
    if data.ndim != 1 or data.min(initial=0) < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is not None and weights.shape != input.shape:
        raise RuntimeError("bincount: weights should be 1-d and have the same length as input")
    length = max(int(data.max()) + 1 if data.size else 0, operator.index(minlength))
    return BINCOUNT(input, weights if data.size else None, length=length)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None) -> Tensor:
    """Counts in equal bins from `min` to `max`. If those are equal, the data's range is used."""
    check_tensors("histc", input=input)
    return HISTC(input, float(min), float(max), bins=operator.index(bins), out=out)


class Methods:
    bincount = bincount
    histc = histc
    unique = unique
    unique_consecutive = unique_consecutive
