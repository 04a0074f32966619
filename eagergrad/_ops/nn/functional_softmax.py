"""The softmax functions as `nn.functional` spells them, with an optional dim."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from eagergrad._backend.callers import caller_level
from eagergrad._backend.dtypes import dtype
from eagergrad._ops.creation.functions import empty_like, zeros_like
from eagergrad._ops.nn import softmax as ops

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["gumbel_softmax", "log_softmax", "softmax", "softmin"]


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to one along a dim.

    Args:
        dim: the dim of the classes. Without it, one is guessed, with a warning.
        dtype: cast to this first.

    Example:
        >>> F.softmax(torch.tensor([0., 1.]), dim=-1)
        tensor([0.2689, 0.7311])
    """
    return ops.softmax(input, ops.implicit_dim("softmax", input, _stacklevel) if dim is None else dim, dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """`softmax(-input, dim)`."""
    return ops.softmax(-input, ops.implicit_dim("softmin", input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """`log(softmax(input, dim))`, without underflow.

    Example:
        >>> F.log_softmax(torch.tensor([0., 200.]), dim=-1)
        tensor([-200.,    0.])
    """
    return ops.log_softmax(input, ops.implicit_dim("log_softmax", input, _stacklevel) if dim is None else dim, dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """A relaxed sample of a category. With `hard` it is one-hot, and keeps the relaxed sample's gradient."""
    if eps != 1e-10:
        warnings.warn("`eps` parameter is deprecated and has no effect.", stacklevel=caller_level())
    relaxed = ops.softmax((logits - empty_like(logits).exponential_().log()) / tau, dim)
    if not hard:
        return relaxed
    chosen = zeros_like(logits).scatter_(dim, relaxed.argmax(dim, keepdim=True), 1.0)
    return chosen + (relaxed - relaxed.detach())
