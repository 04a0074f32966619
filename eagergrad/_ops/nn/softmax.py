"""Softmax and its relatives."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.callers import caller_level
from eagergrad._backend.dtypes import dtype
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import wrap_dim
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _axes(dim: int, ndim: int) -> tuple[int, ...]:
    axis = wrap_dim(dim, ndim)
    return (axis,) if ndim else ()


def _top(x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    return lax.stop_gradient(x).max(axes, keepdims=True, initial=-jnp.inf)


def probabilities(x: jax.Array, *, dim: int, dtype: dtype | None = None) -> jax.Array:
    axes = _axes(dim, x.ndim)
    weights = jnp.exp(x - _top(x, axes))
    return weights / weights.sum(axes, keepdims=True)


def log_probabilities(x: jax.Array, *, dim: int, dtype: dtype | None = None) -> jax.Array:
    axes = _axes(dim, x.ndim)
    top = _top(x, axes)
    # The shift is spelt in two ways, or XLA would compute it once and store it, in a second array as large as `x`.
    return (x + -top) - jnp.log(jnp.exp(x - top).sum(axes, keepdims=True))


def softmax_grad(grad: jax.Array, out: jax.Array, dim: int) -> jax.Array:
    return out * (grad - (grad * out).sum(_axes(dim, out.ndim), keepdims=True))


def log_softmax_grad(grad: jax.Array, out: jax.Array, dim: int) -> jax.Array:
    return grad - jnp.exp(out) * grad.sum(_axes(dim, out.ndim), keepdims=True)


def _requested_dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtype:
    return REAL(name, [participants[0]._replace(dtype=options["dtype"] or participants[0].dtype)], options)


SOFTMAX = Op("softmax", probabilities, grads={"x": softmax_grad}, promote=_requested_dtype)
LOG_SOFTMAX = Op("log_softmax", log_probabilities, grads={"x": log_softmax_grad}, promote=_requested_dtype)


def softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to one along a dim.

    Args:
        dtype: cast to this first.

    Example:
        >>> torch.softmax(torch.tensor([0., 1.]), dim=0)
        tensor([0.2689, 0.7311])
    """
    if not isinstance(input, TensorBase):
        check_tensors("softmax", input=input)
    return SOFTMAX(input, dim=operator.index(dim), dtype=dtype, out=out)


def log_softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    """`log(softmax(input, dim))`, without underflow."""
    if not isinstance(input, TensorBase):
        check_tensors("log_softmax", input=input)
    return LOG_SOFTMAX(input, dim=operator.index(dim), dtype=dtype, out=out)


def implicit_dim(name: str, input: Tensor, stacklevel: int) -> int:
    """The dim that `nn.functional` chooses when it is given none."""
    warnings.warn(
        f"Implicit dimension choice for {name} has been deprecated. Change the call to include dim=X as an argument.",
        stacklevel=max(stacklevel, caller_level()),
    )
    return 0 if input.ndim in (0, 1, 3) else 1


class Methods:
    log_softmax = log_softmax
    softmax = softmax
