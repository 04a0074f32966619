"""Dropout of elements and of channels, and the randomised rectifier."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.arrays import times_mask
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import layouts
from eagergrad._core.random import UndoneIfRefused, draw
from eagergrad._ops.creation import noise
from eagergrad._ops.creation.samplers import dropout_key
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.activations import SELU_ALPHA, SELU_SCALE
from eagergrad._ops.nn.arguments import REAL
from eagergrad._ops.nn.rectifiers import leaky_relu

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout", "rrelu", "rrelu_",
]  # fmt: skip

_SATURATION = -SELU_ALPHA * SELU_SCALE  # what SELU tends to, and so what alpha dropout drops to


def survivors(key: jax.Array, p: jax.Array, shape: Sequence[int]) -> jax.Array:
    """A mask that is false with probability `p`."""
    if jnp.result_type(key) == jnp.bool_:  # the mask itself, drawn on the host
        return key
    return noise.uniform(key, shape) >= jnp.real(p).astype(jnp.float32)


def rescaled(x: jax.Array, kept: jax.Array, p: jax.Array) -> jax.Array:
    """Zero what is not kept, and scale the rest to keep the mean. A product, so that a NaN stays one."""
    return x * jnp.where(kept, 1 / jnp.where(p == 1, 1, 1 - p), 0).astype(x.dtype)


def _kept(x: jax.Array, key: jax.Array, p: jax.Array, independent: int | None) -> jax.Array:
    """One draw for each index of the first `independent` dims, or of all."""
    shape = x.shape[:independent]
    return survivors(key, p, shape).reshape(shape + (1,) * (x.ndim - len(shape)))


def _dropout(x: jax.Array, key: jax.Array, p: jax.Array, *, independent: int | None) -> tuple[jax.Array, jax.Array]:
    kept = _kept(x, key, p, independent)
    return rescaled(x, kept, p), kept


def _alpha_scale(p: jax.Array) -> jax.Array:
    return jnp.where(p == 1, 0, lax.rsqrt((_SATURATION**2 * p + 1) * (1 - p)))


def _alpha_dropout(x: jax.Array, key: jax.Array, p: jax.Array, *, independent: int | None) -> tuple[Any, Any]:
    kept = _kept(x, key, p, independent)
    return _alpha_scale(p) * (
        times_mask(x, kept) + jnp.where(kept, jnp.zeros((), x.dtype), _SATURATION) - _SATURATION * p
    ), kept


def _rrelu(x: jax.Array, key: jax.Array, lower: jax.Array, upper: jax.Array) -> tuple[jax.Array, jax.Array]:
    slopes = jnp.where(x > 0, 1, lower + (upper - lower) * noise.uniform(key, x.shape).astype(x.dtype))
    return x * slopes, slopes


def _like_input(operands: Any, shape: Any, options: Any) -> Any:
    return layouts.like_operands(operands[:1], shape, options) if shape == operands[0].shape else None


_MASKED: dict[str, Any] = {"exact": ("key",), "residuals": ("kept",), "constants": ("kept",), "layout": _like_input}
DROPOUT = Op(
    "dropout",
    _dropout,
    grads={"x": lambda grad, kept, p: rescaled(grad, kept, p)},
    promote=promotion.same_floating,
    node="MulBackward0",
    **_MASKED,
)
ALPHA_DROPOUT = Op(
    "alpha_dropout",
    _alpha_dropout,
    grads={"x": lambda grad, kept, p: times_mask(grad * _alpha_scale(p), kept)},
    promote=REAL,
    **_MASKED,
)
RRELU = Op(
    "rrelu_with_noise",
    _rrelu,
    grads={"x": lambda grad, slopes: grad * slopes},
    promote=REAL,
    exact=("key",),
    residuals=("slopes",),
    constants=("slopes",),
    layout=_like_input,
)


def drop(op: Op, input: Tensor, p: float, training: bool, inplace: bool, independent: int | None = None) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    check_tensors(op.name, input=input)
    if not training or p == 0 or not input.numel():
        return input
    if independent is not None and input.ndim < independent:
        raise RuntimeError("Feature dropout requires at least 2 dimensions in the input")
    spec = input._spec
    layout = spec.device, spec.shape[:independent], spec.strides if independent is None else None
    if not inplace and spec.dtype.is_floating_point and not spec.sparse:  # nothing to refuse, so spare the block's cost
        return op(input, dropout_key(p, *layout), p, independent=independent)
    with UndoneIfRefused(None, input.device):
        return op(input, dropout_key(p, *layout), p, independent=independent, out=IN_PLACE if inplace else None)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    Args:
        training: False returns the input. In a module, pass `self.training`: `eval()` does not reach a function.
        inplace: write the result into the input.

    Example:
        >>> F.dropout(torch.ones(100), p=0.5).unique()
        tensor([0., 2.])
    """
    return drop(DROPOUT, input, p, training, inplace)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: Expected 2D or 3D input, but received a {input.ndim}D input.")
    return drop(DROPOUT, input, p, training, inplace, input.ndim - 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, H, W)."""
    if input.ndim != 4:
        warnings.warn(
            "dropout2d: Received a 3D input to dropout2d and assuming that channel-wise 1D dropout is meant: (N, C, L)."
            if input.ndim == 3
            else f"dropout2d: Received a {input.ndim}-D input to dropout2d, whose dim 1 is taken as the channels.",
            stacklevel=caller_level(),
        )
    return drop(DROPOUT, input, p, training, inplace, 2)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    if input.ndim not in (4, 5):
        warnings.warn(
            f"dropout3d: Received a {input.ndim}-D input to dropout3d, whose dim 0 is taken as the channels.",
            stacklevel=caller_level(),
        )
    return drop(DROPOUT, input, p, training, inplace, 2 if input.ndim == 5 else 1)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout that keeps the zero mean and unit variance of `selu`'s results."""
    return drop(ALPHA_DROPOUT, input, p, training, inplace)


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return drop(ALPHA_DROPOUT, input, p, training, inplace, 2)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu` with slopes drawn from a range while training, and with their mean otherwise."""
    for name, bound in (("lower", lower), ("upper", upper)):
        if not math.isfinite(bound):
            raise RuntimeError(f"rrelu: {name} bound must be finite, got {bound}")
    if lower > upper:
        raise RuntimeError("Lower bound should be less than or equal to the upper bound")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    check_tensors("rrelu", input=input)
    with UndoneIfRefused(None, input.device):
        return RRELU(input, draw(None, input.device), lower, upper, out=IN_PLACE if inplace else None)


def rrelu_(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Tensor:
    """`rrelu`, in place."""
    return rrelu(input, lower, upper, training, True)
