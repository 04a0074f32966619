"""Losses that are negative log-likelihoods of Bernoulli, Poisson and normal targets, and the KL divergence."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.promotion import Policy
from eagergrad._backend.value_checks import require
from eagergrad._core import geometry
from eagergrad._core.plan import ArgumentError
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.activations import log_sigmoid, logsigmoid
from eagergrad._ops.nn.arguments import PROMOTED_REAL, REAL, check_constant
from eagergrad._ops.nn.distances import AT_LEAST
from eagergrad._ops.nn.reduction import chosen, reduce_tensor, reduced, spread

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "gaussian_nll_loss", "kl_div",
    "multilabel_soft_margin_loss", "poisson_nll_loss", "soft_margin_loss",
]  # fmt: skip

_LOWEST_LOG, _LEAST_VARIANCE = -100, 1e-12


def _check_binary(x: jax.Array, target: jax.Array, *weights: jax.Array | None) -> None:
    if x.shape != target.shape:
        given, wanted = geometry.Size(target.shape), geometry.Size(x.shape)
        raise ArgumentError(
            f"Target size ({given}) must be the same as input size ({wanted}). "
            f"Using a target size ({given}) that is different to the input size ({wanted}) does not broadcast."
        )
    for weight in weights:
        if weight is not None:
            _check_broadcasts_to(x, weight)


def _check_broadcasts_to(x: Any, other: Any) -> None:
    if (shape := geometry.broadcast_shapes(x.shape, other.shape)) != x.shape:
        raise RuntimeError(f"output with shape {list(x.shape)} doesn't match the broadcast shape {list(shape)}")


def _times(values: jax.Array, weight: jax.Array | None) -> jax.Array:
    return values if weight is None else values * weight


def _bce(x: jax.Array, target: jax.Array, weight: jax.Array | None, *, reduction: str) -> jax.Array:
    _check_binary(x, target, weight)
    for name, values in (("input", x), ("target", target)):
        require((values >= 0) & (values <= 1), RuntimeError, f"all elements of {name} should be between 0 and 1")
    log_yes, log_no = jnp.maximum(jnp.log(x), _LOWEST_LOG), jnp.maximum(jnp.log1p(-x), _LOWEST_LOG)
    return reduced(_times((target - 1) * log_no - target * log_yes, weight), reduction)


def _bce_grads(grad: jax.Array, x: jax.Array, target: jax.Array, weight: Any, reduction: str) -> tuple[Any, Any]:
    grad = _times(spread(grad, x.shape, reduction), weight)
    return grad * (x - target) / jnp.maximum(x * (1 - x), _LEAST_VARIANCE), grad * (jnp.log1p(-x) - jnp.log(x))


def _logit_bce(x: jax.Array, target: jax.Array, weight: Any, pos_weight: Any, *, reduction: str) -> jax.Array:
    _check_binary(x, target, weight, pos_weight)
    emphasis = 1 if pos_weight is None else 1 + (pos_weight - 1) * target
    return reduced(_times((1 - target) * x - emphasis * log_sigmoid(x), weight), reduction)


def _logit_bce_grads(
    grad: jax.Array, x: jax.Array, target: jax.Array, weight: Any, pos_weight: Any, reduction: str
) -> tuple[jax.Array, jax.Array]:
    grad = _times(spread(grad, x.shape, reduction), weight)
    if pos_weight is None:
        return grad * (lax.logistic(x) - target), -grad * x
    positive = pos_weight * target
    return (
        grad * ((positive + 1 - target) * lax.logistic(x) - positive),
        grad * (log_sigmoid(-x) - pos_weight * log_sigmoid(x)),
    )


def _checked_variance(x: jax.Array) -> jax.Array:
    require(~(x < 0), ValueError, "var has negative entry/entries")
    return x


def _apart_from_weights(policy: Policy) -> Policy:
    """Weights take the dtype of the input and target. Those made from NumPy are often double."""
    return lambda name, participants, options: policy(name, participants[:2], options)


def _check_weights(name: str, **weights: Any) -> None:
    given = {argument: weight for argument, weight in weights.items() if weight is not None}
    if given:
        check_tensors(name, **given)
        check_constant(name, **given)
        if any(weight.dtype.is_complex for weight in given.values()):
            raise RuntimeError(f"{name}: a complex weight can't be cast to the desired output type")


BINARY_CROSS_ENTROPY = Op(
    "binary_cross_entropy",
    _bce,
    grads={("x", "target"): _bce_grads},
    promote=_apart_from_weights(REAL),
    kink=rules.Kink("the slope is capped near 0 and 1", lambda x: x * (1 - x) < _LEAST_VARIANCE),
)
BINARY_CROSS_ENTROPY_WITH_LOGITS = Op(
    "binary_cross_entropy_with_logits",
    _logit_bce,
    grads={("x", "target"): _logit_bce_grads},
    promote=_apart_from_weights(PROMOTED_REAL),
)
CHECKED_VARIANCE = Op("check_variance", _checked_variance, grads={"x": rules.passthrough})


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy between two probabilities of a yes. Each logarithm counts as at least -100."""
    check_tensors("binary_cross_entropy", input=input, target=target)
    _check_weights("binary_cross_entropy", weight=weight)
    return BINARY_CROSS_ENTROPY(input, target, weight, reduction=chosen(size_average, reduce, reduction))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy(sigmoid(input), target)`, without overflow. See `nn.BCEWithLogitsLoss` for the arguments.

    Example:
        >>> F.binary_cross_entropy_with_logits(torch.tensor([0.]), torch.tensor([1.]))
        tensor(0.6931)
    """
    check_tensors("binary_cross_entropy_with_logits", input=input, target=target)
    if not target.dtype._differentiable:
        raise RuntimeError(
            f"result type {input.dtype._label} can't be cast to the desired output type {target.dtype._label}: "
            "binary_cross_entropy_with_logits needs a floating-point target"
        )
    if not input.dtype._differentiable:
        raise NotImplementedError(f"\"binary_cross_entropy_with_logits\" not implemented for '{input.dtype._label}'")
    _check_weights("binary_cross_entropy_with_logits", weight=weight, pos_weight=pos_weight)
    reduction = chosen(size_average, reduce, reduction)
    return BINARY_CROSS_ENTROPY_WITH_LOGITS(input, target, weight, pos_weight, reduction=reduction)


@as_one_op("soft_margin_loss")
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """The logistic loss for targets of 1 and -1."""
    check_tensors("soft_margin_loss", input=input, target=target)
    check_constant("soft_margin_loss", target=target)
    if not input.dtype.is_floating_point:
        raise RuntimeError(f"soft_margin_loss needs a floating-point input, but got {input.dtype._label}")
    _check_broadcasts_to(input, target)
    return reduce_tensor(-logsigmoid(input * target.to(input.dtype)), chosen(size_average, reduce, reduction))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The logistic loss for targets of 1 and 0, averaged over the classes in the last dim."""
    losses = (target - 1) * logsigmoid(-input) - target * logsigmoid(input)
    losses = losses if weight is None else losses * weight
    return reduce_tensor(losses.sum(input.ndim - 1) / input.size(-1), chosen(size_average, reduce, reduction))


@as_one_op("kl_div")
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`. The reduction "batchmean" gives the Kullback-Leibler divergence."""
    check_tensors("kl_div", input=input, target=target)
    if not (input.dtype.is_floating_point and target.dtype.is_floating_point):
        kind = "Complex" if input.dtype.is_complex or target.dtype.is_complex else "Integral"
        raise RuntimeError(f"kl_div: {kind} inputs not supported, got {input.dtype} and {target.dtype}")
    by_batch = reduction == "batchmean"
    if reduction == "mean" and size_average is None and reduce is None:
        warnings.warn(
            "reduction: 'mean' divides the total loss by both the batch size and the support size. "
            "'batchmean' divides only by the batch size, as the KL divergence does.",
            stacklevel=caller_level(),
        )
    terms = target.exp() * (target - input) if log_target else target.xlogy(target) - target * input
    loss = reduce_tensor(terms, chosen(size_average, reduce, "sum" if by_batch else reduction))
    return loss / input.shape[0] if by_batch and input.ndim else loss


@as_one_op("poisson_nll_loss")
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss of counts under a Poisson rate or its logarithm. `full` adds Stirling's term for the factorial."""
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        stirling = target * target.log() - target + 0.5 * (2 * math.pi * target).log()
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return reduce_tensor(losses, chosen(size_average, reduce, reduction))


def _variance_for(input: Tensor, var: Any) -> Tensor:
    if not isinstance(var, TensorBase):
        var = input.new_full(input.shape, var)
    if var.shape != input.shape and var.shape == input.shape[:-1]:
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim or [
        size for size, full in zip(var.shape, input.shape, strict=True) if size != full
    ] not in ([], [1]):
        raise ValueError(f"var is of incorrect size: {list(var.shape)} for an input of size {list(input.shape)}")
    return CHECKED_VARIANCE(var)


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """The loss of targets under normal distributions with these means and variances. `full` adds the constant."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction} is not valid as a reduction")
    variance = AT_LEAST(_variance_for(input, var), eps)
    losses = 0.5 * (variance.log() + (input - target) ** 2 / variance)
    return reduce_tensor(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)
