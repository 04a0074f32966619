"""Losses that ask one score or distance to exceed another by a margin."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL, check_constant, label
from eagergrad._ops.nn.distances import pairwise_distance
from eagergrad._ops.nn.reduction import chosen, reduce_tensor, reduced, spread

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip

_LEAST_SQUARED_NORM = 1e-12


def _check_scores(x: jax.Array) -> None:
    if x.ndim > 2 or x.shape[-1:] == (0,):
        raise RuntimeError(
            f"Expected non-empty vector or matrix with optional 0-dim batch size, but got: {list(x.shape)}"
        )


def _check_labels(target: jax.Array) -> None:
    if target.dtype != jnp.int64:
        raise RuntimeError(f"expected scalar type Long but found {label(target)}")


def _hinge(shortfall: jax.Array) -> jax.Array:
    return jnp.where(shortfall <= 0, 0, shortfall)


def _shortfalls(x: jax.Array, target: jax.Array, margin: jax.Array, weight: Any) -> tuple[Any, Any, Any]:
    """By how much each class misses the margin, which class is the label, and the factor of each row."""
    scores, labels = jnp.atleast_2d(x), target.reshape(target.size, 1)
    classes = scores.shape[1]
    is_label = labels == jnp.arange(classes, dtype=labels.dtype)
    own = jnp.where(is_label, scores, 0).sum(1, keepdims=True)
    factors = 1 if weight is None else weight.reshape(classes).at[labels].get(mode="clip")
    return jnp.where(is_label, 0, _hinge(margin - own + scores)), is_label, factors / classes


def _multi_margin(x: jax.Array, target: jax.Array, margin: Any, weight: Any, *, p: int, reduction: str) -> jax.Array:
    _check_scores(x)
    rows, classes = jnp.atleast_2d(x).shape
    if target.ndim > 1 or target.size != rows:
        raise RuntimeError(
            "multi_margin_loss: target tensor should be 1-D with size equal to the batch's. "
            f"Expected target size [{rows}], but got {list(target.shape)}"
        )
    if weight is not None and weight.size != classes:
        raise RuntimeError(f"inconsistent weight size, expected {classes} but got {list(weight.shape)}")
    _check_labels(target)
    require((target >= 0) & (target < classes), RuntimeError, "target out of range: {}", target)
    shortfalls, _, factors = _shortfalls(x, target, margin, weight)
    return reduced((shortfalls**p * factors).sum(1).reshape(target.shape), reduction)


def _multi_margin_grad(grad: Any, x: Any, target: Any, margin: Any, weight: Any, p: int, reduction: str) -> jax.Array:
    shortfalls, is_label, factors = _shortfalls(x, target, margin, weight)
    of_rows = spread(grad, target.shape, reduction).reshape(target.size, 1)
    slopes = cast(shortfalls > 0, x.dtype) if p == 1 else 2 * shortfalls
    return (jnp.where(is_label, -slopes.sum(1, keepdims=True), slopes) * factors * of_rows).reshape(x.shape)


def _pairs(x: jax.Array, target: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The shortfall of each class i that is a label against each class j that is not, and how often it counts."""
    scores, labels = jnp.atleast_2d(x), jnp.atleast_2d(target)
    listed = jnp.cumsum(labels < 0, 1) == 0
    matches = (labels[..., None] == jnp.arange(scores.shape[1], dtype=labels.dtype)) & listed[..., None]
    times = matches.sum(1, dtype=x.dtype)
    counts = times[:, :, None] * (times == 0)[:, None, :] / scores.shape[1]
    return jnp.where(counts == 0, 0, _hinge(1 - scores[:, :, None] + scores[:, None, :])), counts


def _multilabel_margin(x: jax.Array, target: jax.Array, *, reduction: str) -> jax.Array:
    _check_scores(x)
    if jnp.atleast_1d(target).shape != jnp.atleast_1d(x).shape:
        raise RuntimeError(f"inconsistent target size: {list(target.shape)} for input of size: {list(x.shape)}")
    _check_labels(target)
    in_range = (target >= -1) & (target < jnp.atleast_1d(x).shape[-1])
    require(in_range, RuntimeError, "argument #2 'target' is out of range: {}", target)
    shortfalls, counts = _pairs(x, target)
    return reduced((shortfalls * counts).sum((1, 2)).reshape(x.shape[:-1]), reduction)


def _multilabel_margin_grad(grad: jax.Array, x: jax.Array, target: jax.Array, reduction: str) -> jax.Array:
    shortfalls, counts = _pairs(x, target)
    slopes = jnp.where(shortfalls > 0, counts, 0)
    return (slopes.sum(1) - slopes.sum(2)).reshape(jnp.atleast_1d(x).shape) * spread(grad, x.shape[:-1], reduction)[
        ..., None
    ]


MULTI_MARGIN_LOSS = Op(
    "multi_margin_loss", _multi_margin, grads={"x": _multi_margin_grad}, promote=REAL, exact=("target",)
)
MULTILABEL_MARGIN_LOSS = Op(
    "multilabel_margin_loss", _multilabel_margin, grads={"x": _multilabel_margin_grad}, promote=REAL, exact=("target",)
)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean over classes of how far each comes within `margin` of the target class, to the power p."""
    check_tensors("multi_margin_loss", input=input, target=target)
    if p not in (1, 2):
        raise ValueError("only p == 1 and p == 2 supported")
    if weight is not None and weight.ndim != 1:
        raise ValueError("weight must be one-dimensional")
    check_constant("multi_margin_loss", weight=weight)
    return MULTI_MARGIN_LOSS(input, target, margin, weight, p=int(p), reduction=chosen(size_average, reduce, reduction))


def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """The hinge loss of every target class against every other. Each row of targets ends at its first -1."""
    check_tensors("multilabel_margin_loss", input=input, target=target)
    return MULTILABEL_MARGIN_LOSS(input, target, reduction=chosen(size_average, reduce, reduction))


@as_one_op("margin_ranking_loss")
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`."""
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError(
            "margin_ranking_loss : All input tensors should have same dimension but got sizes: "
            f"input1: {input1.shape}, input2: {input2.shape}, target: {target.shape}"
        )
    return reduce_tensor((margin - target * (input1 - input2)).clamp_min(0), chosen(size_average, reduce, reduction))


@as_one_op("hinge_embedding_loss")
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`input` where the target is 1, and `max(0, margin - input)` where it is -1."""
    losses = input.where(target != -1, 0) + (margin - input).clamp_min(0).where(target != 1, 0)
    return reduce_tensor(losses, chosen(size_average, reduce, reduction))


@as_one_op("cosine_embedding_loss")
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine where the target is 1, and `max(0, cosine - margin)` where it is -1."""
    if target.ndim > 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    if not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            f"{target.ndim}D target tensor expects {target.ndim + 1}D input tensors, "
            f"but found inputs with sizes {list(input1.shape)} and {list(input2.shape)}."
        )
    first, second = ((x * x).sum(-1) + _LEAST_SQUARED_NORM for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    losses = (1 - cosine).where(target == 1, 0) + (cosine - margin).clamp_min(0).where(target == -1, 0)
    return reduce_tensor(losses, chosen(size_average, reduce, reduction))


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """How far the negative is from being `margin` further from the anchor than the positive is.

    With `swap`, the negative's distance is to the nearer of the other two.
    """
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            "The anchor, positive, and negative tensors are expected to have the same number of dimensions, "
            f"but got: anchor {anchor.ndim}D, positive {positive.ndim}D, and negative {negative.ndim}D inputs"
        )
    distance: Any = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return reduce_tensor((margin + near - far).clamp_min(0), chosen(None, None, reduction))


@as_one_op("triplet_margin_loss")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss`, with a p-norm as the distance."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda first, second: pairwise_distance(first, second, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen(size_average, reduce, reduction),
    )
