"""Sums and means."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.arrays import divide
from eagergrad._backend.dtypes import dtype
from eagergrad._ops.reductions.dims import Dims, axes, hashable, restore

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["mean", "sum"]


def _count(x: Any, dim: Dims) -> int:
    return math.prod(x.shape[axis] for axis in axes(dim, x.ndim))


def _sum(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return x.sum(axes(dim, x.ndim), dtype=x.dtype, keepdims=keepdim)


def _mean(x: jax.Array, *, dim: Dims, keepdim: bool, dtype: dtype | None) -> jax.Array:
    return divide(x.sum(axes(dim, x.ndim), keepdims=keepdim), _count(x, dim))


def _mean_dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtype:
    result = options["dtype"] or participants[0].dtype
    if not result._differentiable:
        raise RuntimeError(
            f"{name}(): could not infer output dtype. Input dtype must be either a floating point or complex dtype. "
            f"Got: {result._label}"
        )
    return result


SUM = Op(
    "sum",
    _sum,
    grads={"x": lambda grad, x_like, dim, keepdim: restore(grad, dim, keepdim, x_like.ndim)},
    promote=promotion.accumulating,
    node=lambda signature: f"SumBackward{int(dict(signature.options)['dim'] is not None)}",
)
MEAN = Op(
    "mean",
    _mean,
    grads={"x": lambda grad, x_like, dim, keepdim: restore(grad, dim, keepdim, x_like.ndim) / _count(x_like, dim)},
    promote=_mean_dtype,
    node=lambda signature: f"MeanBackward{int(dict(signature.options)['dim'] is not None)}",
)


def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Tensor | None = None
) -> Tensor:
    """The sum over some dims, or all."""
    return SUM(input, dim=hashable(dim), keepdim=keepdim, dtype=dtype, out=out)


def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Tensor | None = None
) -> Tensor:
    """The mean over some dims, or all."""
    return MEAN(input, dim=hashable(dim), keepdim=keepdim, dtype=dtype, out=out)


class Methods:
    mean = mean
    sum = sum
