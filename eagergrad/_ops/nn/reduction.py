"""The `reduction` argument of a loss."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax

from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_REDUCTIONS = ("mean", "sum", "none")


def chosen(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction to use. Either of the two deprecated flags overrides it."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is not None and not reduce else "mean" if size_average in (None, True) else "sum"
        warnings.warn(
            f"size_average and reduce args will be deprecated, please use reduction='{reduction}' instead.",
            stacklevel=caller_level(),
        )
    if reduction not in _REDUCTIONS:
        if reduction == "elementwise_mean":
            warnings.warn("reduction='elementwise_mean' is deprecated. Use 'mean'.", stacklevel=caller_level())
            return "mean"
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return reduction


def reduced(losses: jax.Array, reduction: str) -> jax.Array:
    """Inside a kernel: the mean or sum of the losses, or all of them."""
    return losses if reduction == "none" else losses.sum() / losses.size if reduction == "mean" else losses.sum()


def spread(grad: jax.Array, shape: Sequence[int], reduction: str) -> jax.Array:
    """Inside a rule: the gradient of each loss before `reduced`."""
    each = jnp.broadcast_to(grad, shape)
    return each / each.size if reduction == "mean" else each


def reduce_tensor(losses: Tensor, reduction: str) -> Tensor:
    """`reduced`, for a loss that is composed of other ops."""
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()
