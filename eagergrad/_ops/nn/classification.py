"""Negative log-likelihood and cross entropy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.value_checks import require
from eagergrad._core.plan import ArgumentError
from eagergrad._core.signature import Signature
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL, along, check_constant, label
from eagergrad._ops.nn.reduction import chosen
from eagergrad._ops.nn.softmax import log_probabilities, log_softmax, log_softmax_grad
from eagergrad._ops.pointwise.scalars import integer

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cross_entropy", "nll_loss"]


def _class_axis(x: Any) -> int:
    return 1 if x.ndim > 1 else 0


def _check_weight(weight: Any, classes: int) -> None:
    if weight is not None and tuple(weight.shape) != (classes,):
        raise RuntimeError(
            f"weight tensor should be defined either for all {classes} classes or no classes "
            f"but got weight tensor of shape: {list(weight.shape)}"
        )


def _check_labels(x: jax.Array, target: jax.Array, weight: jax.Array | None, ignore_index: int) -> None:
    if not x.ndim:
        raise IndexError("Dimension out of range: the input needs a dim of classes, but it has no dimensions")
    if x.ndim > 1 and x.shape[:1] != target.shape[:1]:
        batch = target.shape[0] if target.ndim else 0
        raise ArgumentError(f"Expected input batch_size ({x.shape[0]}) to match target batch_size ({batch}).")
    if x.ndim == 1 and target.ndim == 1 and target.size != 1:
        raise ArgumentError(f"For 1D input, 1D target must have size 1, but got target size: {target.size}")
    if x.ndim <= 2 and target.ndim > 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    if x.ndim > 2 and target.shape[1:] != x.shape[2:]:
        hint = ": only batches of spatial targets supported" if target.ndim != x.ndim - 1 else ""
        raise RuntimeError(
            f"size mismatch. Expected target size {[x.shape[0], *x.shape[2:]]}, got {list(target.shape)}{hint}"
        )
    if x.ndim > 2 and target.dtype != jnp.int64:
        raise RuntimeError(f"expected scalar type Long but found {label(target)}")
    if target.dtype not in (jnp.int64, jnp.uint8):
        raise RuntimeError(f"expected target dtype to be Long or Byte, but got {label(target)}")
    classes, labels = x.shape[_class_axis(x)], target.astype(jnp.int64)
    _check_weight(weight, classes)
    in_range = (labels == ignore_index) | ((labels >= 0) & (labels < classes))
    require(in_range, IndexError, "Target {} is out of bounds.", labels)


class _Labels:
    """Class indices, shaped to broadcast against the scores, and what each counts for."""

    def __init__(self, scores: Any, target: jax.Array, weight: jax.Array | None, ignore_index: int) -> None:
        self.axis = axis = _class_axis(scores)
        self.classes = scores.shape[axis]
        labels = target.astype(jnp.int64).reshape(*scores.shape[:axis], 1, *scores.shape[axis + 1 :])
        self.counted = labels != ignore_index
        self._shape, self._labels = scores.shape, jnp.where(self.counted, labels, -1).astype(jnp.int32)
        self.class_weights = 1 if weight is None else along(weight, axis, scores.ndim)
        own = jnp.ones((), scores.dtype) if weight is None else weight.at[labels].get(mode="clip")
        self.weights = jnp.where(self.counted, own, 0)

    def picked(self, scores: jax.Array) -> jax.Array:
        """Each label's score. That of an ignored one is arbitrary."""
        if not self.classes:
            return scores.sum(self.axis, keepdims=True)
        return jnp.take_along_axis(scores, self._labels, self.axis, mode="clip")

    def placed(self, values: jax.Array) -> jax.Array:
        """An array like the scores, with these values at the labels and zeros elsewhere."""
        return jnp.where(self._labels == lax.broadcasted_iota(jnp.int32, self._shape, self.axis), values, 0)


def _nll(
    x: jax.Array, target: jax.Array, weight: jax.Array | None, smoothing: Any, *, ignore_index: int, reduction: str
) -> jax.Array:
    _check_labels(x, target, weight, ignore_index)
    labels = _Labels(x, target, weight, ignore_index)
    losses = jnp.where(labels.counted, -labels.picked(x) * labels.weights, 0)
    if smoothing is not None:
        uniform = -(x * labels.class_weights).sum(labels.axis, keepdims=True) / labels.classes
        losses = (1 - smoothing) * losses + smoothing * jnp.where(labels.counted, uniform, 0)
    if reduction == "none":
        return losses.squeeze(labels.axis)
    return losses.sum() / labels.weights.sum() if reduction == "mean" else losses.sum()


def _shares_of_grad(labels: _Labels, grad: jax.Array, smoothing: Any, reduction: str) -> tuple[jax.Array, Any]:
    """For each sample: the gradient of its label's score, and with smoothing that of any class of weight one."""
    if reduction == "none":
        grad = jnp.expand_dims(grad, labels.axis)
    elif reduction == "mean":
        grad = grad / jnp.where(labels.counted.any(), labels.weights.sum(), 1)
    grad = jnp.where(labels.counted, -grad, 0)
    if smoothing is None:
        return grad * labels.weights, None
    return (1 - smoothing) * grad * labels.weights, smoothing * grad / labels.classes


def _nll_grad(
    grad: jax.Array, x_like: Any, target: jax.Array, weight: Any, smoothing: Any, ignore_index: int, reduction: str
) -> jax.Array:
    labels = _Labels(x_like, target, weight, ignore_index)
    own, uniform = _shares_of_grad(labels, grad, smoothing, reduction)
    return labels.placed(own) if uniform is None else labels.placed(own) + uniform * labels.class_weights


def _cross_entropy(
    x: jax.Array, target: jax.Array, weight: jax.Array | None, smoothing: Any, *, ignore_index: int, reduction: str
) -> tuple[jax.Array, jax.Array]:
    log_probs = log_probabilities(x, dim=_class_axis(x))
    return _nll(log_probs, target, weight, smoothing, ignore_index=ignore_index, reduction=reduction), log_probs


def _cross_entropy_grad(
    grad: jax.Array | None,
    grad_log_probs: jax.Array | None,
    log_probs: jax.Array,
    target: jax.Array,
    weight: jax.Array | None,
    smoothing: jax.Array | None,
    ignore_index: int,
    reduction: str,
) -> jax.Array:
    labels = _Labels(log_probs, target, weight, ignore_index)
    result: Any = None if grad_log_probs is None else log_softmax_grad(grad_log_probs, log_probs, labels.axis)
    if grad is None:
        return result
    # The sum of the log-probabilities' gradients is known without them, so the whole is one elementwise pass.
    total, uniform = _shares_of_grad(labels, grad, smoothing, reduction)
    from_loss = labels.placed(total)
    if uniform is not None:
        from_loss = from_loss + uniform * labels.class_weights
        total = total + uniform * (labels.classes if weight is None else weight.sum())
    from_loss = from_loss - jnp.exp(log_probs) * total
    return from_loss if result is None else result + from_loss


def _node(signature: Signature) -> str:
    return "NllLoss2DBackward0" if len(signature.operands[0].shape) > 2 else "NllLossBackward0"  # type: ignore[union-attr]


NLL_LOSS = Op("nll_loss", _nll, grads={"x": _nll_grad}, promote=REAL, exact=("target",), node=_node)
# The log-probabilities are an output, not a residual, so that the logits are not saved and may be overwritten.
CROSS_ENTROPY = Op(
    "cross_entropy",
    _cross_entropy,
    grads={"x": _cross_entropy_grad},
    outputs=("out", "log_probs"),
    optional_grads=True,
    promote=REAL,
    exact=("target",),
    node=_node,
)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability that `input` gives to each target class."""
    check_tensors("nll_loss", input=input, target=target)
    check_constant("nll_loss", weight=weight)
    reduction = chosen(size_average, reduce, reduction)
    if not input.ndim:
        raise ValueError("Expected 1 or more dimensions (got 0)")
    ignore_index = integer(ignore_index, "nll_loss", "ignore_index")
    return NLL_LOSS(input, target, weight, None, ignore_index=ignore_index, reduction=reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross entropy between the softmax of `input` and class indices or class probabilities.

    With class indices it keeps one array of the size of `input`, the log-probabilities, for the backward pass.

    Args:
        input: logits, of shape `(C,)`, `(N, C)` or `(N, C, d1, ...)`.
        target: int64 class indices, shaped as `input` without `C`; or probabilities, shaped as `input`.
        weight: `(C,)`, what each class counts for.
        size_average, reduce: deprecated forms of `reduction`.
        ignore_index: a class index that adds nothing to the loss or the gradient.
        reduction: "mean", "sum" or "none". With class indices, "mean" divides by the total weight of those counted.
        label_smoothing: the share of each target that is spread evenly over all classes.

    Returns:
        A scalar; or for "none" the losses, shaped as `input` without `C`.

    Example:
        >>> F.cross_entropy(torch.zeros(2, 4), torch.tensor([3, -100]), reduction="none")
        tensor([1.3863, 0.0000])
    """
    if not (isinstance(input, TensorBase) and isinstance(target, TensorBase)):
        check_tensors("cross_entropy", input=input, target=target)
    reduction = chosen(size_average, reduce, reduction)
    if type(ignore_index) is not int:
        ignore_index = integer(ignore_index, "cross_entropy", "ignore_index")
    if label_smoothing > 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    if input._spec.shape == target._spec.shape:
        return _against_probabilities(input, target, weight, ignore_index, reduction, label_smoothing)
    if weight is not None:
        check_constant("cross_entropy", weight=weight)
    smoothing = label_smoothing if label_smoothing > 0 else None
    return CROSS_ENTROPY(input, target, weight, smoothing, ignore_index=ignore_index, reduction=reduction)[0]


@as_one_op("cross_entropy")
def _against_probabilities(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, smoothing: float
) -> Tensor:
    if not target.dtype.is_floating_point:
        raise RuntimeError(
            f"Expected floating point type for target with class probabilities, got {target.dtype._label}"
        )
    if ignore_index >= 0:
        raise RuntimeError("ignore_index is not supported for floating point target")
    axis = _class_axis(input)
    classes = input.size(axis)
    _check_weight(weight, classes)
    if smoothing > 0:
        target = target * (1 - smoothing) + smoothing / classes
    terms = log_softmax(input, axis) * target
    if weight is not None:
        terms = terms * weight.reshape(classes, *(1,) * (input.ndim - axis - 1))
    if reduction == "none":
        return -terms.sum(axis)
    return -terms.sum() / (input.numel() // max(classes, 1)) if reduction == "mean" else -terms.sum()
