"""Norms of and distances between vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import rules
from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry, host
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]

# Keeps a denominator away from zero, unseen by autograd.
AT_LEAST = Op(
    "clamp_value",
    lambda x, floor: jnp.where(x < floor, floor, x),
    grads={"x": rules.passthrough},
    promote=REAL,
    pointwise=True,
    kink=rules.Kink("a value that is raised to the floor keeps its gradient", lambda x, floor: x < floor),
)


def normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12, out: Tensor | None = None) -> Tensor:
    """`input` divided by its p-norm along a dim, or by `eps` if that is larger.

    Example:
        >>> F.normalize(torch.tensor([[3., 4.]]), dim=1)
        tensor([[0.6000, 0.8000]])
    """
    return deliver(input / input.norm(p, dim, keepdim=True).clamp_min(eps), out, "normalize")


@as_one_op("cosine_similarity")
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along a dim. Each norm counts as at least `eps`.

    Shapes:
        `x1` and `x2` broadcast together, and the result lacks `dim`.

    Example:
        >>> F.cosine_similarity(torch.tensor([[3., 4.]]), torch.eye(2))
        tensor([0.6000, 0.8000])
    """
    check_tensors("cosine_similarity", x1=x1, x2=x2)
    dtype = promotion.promote_types(x1.dtype, x2.dtype)
    if not dtype.is_floating_point:
        raise RuntimeError(f"expected common dtype to be floating point, yet common dtype is {dtype._label}")
    if not eps >= 0:
        raise RuntimeError(f"eps must be non-negative, got: {eps}")
    shape = geometry.broadcast_shapes(x1.shape, x2.shape)
    vectors = (x.to(dtype).expand(shape) for x in (x1, x2))
    first, second = (x / AT_LEAST(x.norm(2, dim, keepdim=True), eps) for x in vectors)
    return (first * second).sum(dim)


def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dim."""
    check_tensors("pairwise_distance", x1=x1, x2=x2)
    return (x1 - x2 + eps).norm(p, -1, keepdim=keepdim)


@as_one_op("pdist")
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The distance between each two rows, in the order of the distance matrix's upper triangle."""
    check_tensors("pdist", input=input)
    if input.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, got: {input.ndim}D")
    if not input.dtype.is_floating_point:
        raise RuntimeError("pdist only supports floating-point dtypes")
    if not p >= 0:
        raise RuntimeError("pdist only supports non-negative p values")
    pairs = np.triu_indices(input.shape[0], 1)
    first, second = (input.index_select(0, host.upload(rows, input.device)) for rows in pairs)
    differences = first - second
    return differences.norm(p, 1) if differences.numel() else differences.sum(1)
