"""Losses on the difference between two tensors."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import PROMOTED_REAL
from eagergrad._ops.nn.reduction import chosen, reduce_tensor, reduced, spread

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["huber_loss", "l1_loss", "mse_loss", "smooth_l1_loss"]

_OfError = Callable[[jax.Array, Any], jax.Array]


def _loss_of_error(name: str, loss: _OfError, slope: _OfError) -> Op:
    """Declare a loss from its value and its slope at `x - target`. Both also get the op's one scalar."""

    def forward(x: jax.Array, target: jax.Array, width: Any, *, reduction: str) -> jax.Array:
        geometry.broadcast_shapes(x.shape, target.shape)
        return reduced(loss(x - target, width), reduction)

    def rule(grad: jax.Array, x: jax.Array, target: jax.Array, width: Any, reduction: str) -> tuple[Any, Any]:
        error = x - target
        gradient = spread(grad, error.shape, reduction) * slope(error, width)
        return gradient, -gradient

    return Op(name, forward, grads={("x", "target"): rule}, promote=PROMOTED_REAL)


def _huber(error: jax.Array, width: jax.Array) -> jax.Array:
    return jnp.where(abs(error) < width, 0.5 * error * error, width * (abs(error) - 0.5 * width))


def _huber_slope(error: jax.Array, width: jax.Array) -> jax.Array:
    return jnp.where(abs(error) > width, width * jnp.sign(error), error)


MSE_LOSS = _loss_of_error("mse_loss", lambda error, _: error * error, lambda error, _: 2 * error)
HUBER_LOSS = _loss_of_error("huber_loss", _huber, _huber_slope)
SMOOTH_L1_LOSS = _loss_of_error(
    "smooth_l1_loss",
    lambda error, width: _huber(error, width) / width,
    lambda error, width: _huber_slope(error, width) / width,
)


def _check_pair(name: str, input: Tensor, target: Tensor, weight: Tensor | None = None) -> None:
    if not (isinstance(input, TensorBase) and isinstance(target, TensorBase)):
        check_tensors(name, input=input, target=target)
    if input._spec.shape != target._spec.shape:
        warnings.warn(
            f"Using a target size ({target.shape}) that is different to the input size ({input.shape}). "
            "They will be broadcast together, which is rarely what is meant.",
            stacklevel=caller_level(),
        )
    if weight is not None and weight.shape != input.shape:
        raise ValueError(f"Weights and input must have the same size, but got {weight.shape} and {input.shape}")


def _weighted(losses: Tensor, weight: Tensor, reduction: str) -> Tensor:
    losses = losses * weight
    return losses.sum() / weight.sum() if reduction == "mean" else reduce_tensor(losses, reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared error between an input and a target of the same shape.

    Args:
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.
        weight: a factor for each element. The mean then divides by their sum.

    Example:
        >>> F.mse_loss(torch.tensor([1., 3.]), torch.zeros(2))
        tensor(5.)
    """
    _check_pair("mse_loss", input, target, weight)
    reduction = chosen(size_average, reduce, reduction)
    if weight is None:
        return MSE_LOSS(input, target, None, reduction=reduction)
    return _weighted(MSE_LOSS(input, target, None, reduction="none"), weight, reduction)


@as_one_op("l1_loss")
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute error. The arguments are those of `mse_loss`.

    Example:
        >>> F.l1_loss(torch.tensor([1., -3.]), torch.zeros(2))
        tensor(2.)
    """
    _check_pair("l1_loss", input, target, weight)
    reduction = chosen(size_average, reduce, reduction)
    errors = (input - target).abs()
    return reduce_tensor(errors, reduction) if weight is None else _weighted(errors, weight, reduction)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, rounded off by a parabola within `beta` of zero."""
    reduction = chosen(size_average, reduce, reduction)
    if not beta >= 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    _check_pair("smooth_l1_loss", input, target)
    return SMOOTH_L1_LOSS(input, target, beta, reduction=reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared error within `delta` of zero, and its tangents beyond."""
    _check_pair("huber_loss", input, target, weight)
    reduction = chosen(None, None, reduction)
    if not delta > 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    if weight is None:
        return HUBER_LOSS(input, target, delta, reduction=reduction)
    return reduce_tensor(HUBER_LOSS(input, target, delta, reduction="none") * weight, reduction)
