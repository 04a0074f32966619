"""Normalisation of each channel, by statistics of the input or by running ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import inplace
from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import sum_to_shape, widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.kernel import Kernel
from eagergrad._core.plan import ArgumentError
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import check_constant, label, like_image, like_image_if, runs_channels_last
from eagergrad._ops.nn.standardizing import Split, affine, check_dtypes, standardize, standardize_grads
from eagergrad._runtime.options import OLDER_GENERATOR

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["batch_norm", "instance_norm"]


def _by_channel(x: Any, across_batch: bool = True) -> Split:
    if x.ndim < 2:
        raise IndexError(f"Dimension out of range: expected an input of shape (N, C, ...), but got {list(x.shape)}")
    spatial = tuple(range(2, x.ndim))
    return Split(x.shape, (0, *spatial) if across_batch else spatial, (1, x.shape[1], *(1,) * len(spatial)))


def _check_sizes(channels: int, **vectors: Any) -> None:
    for name, vector in vectors.items():
        if vector is not None and vector.size != channels:
            raise RuntimeError(f"{name} should contain {channels} elements not {vector.size}")


def _as_rows(x: jax.Array) -> jax.Array:
    """A matrix with a column for each channel. Without the barrier, XLA transposes anew for each of its readers."""
    return lax.optimization_barrier(jnp.moveaxis(x, 1, -1).reshape(-1, x.shape[1]))


def _from_rows(rows: jax.Array, like: jax.Array) -> jax.Array:
    return jnp.moveaxis(rows.reshape(len(like), *like.shape[2:], like.shape[1]), -1, 1)


def _training(
    x: jax.Array, weight: Any, bias: Any, *, across_batch: bool, eps: float, by_rows: bool = False
) -> tuple[jax.Array, ...]:
    split = _by_channel(x, across_batch)
    if split.count == 1:
        subject = "value per channel" if across_batch else "spatial element"
        raise ArgumentError(f"Expected more than 1 {subject} when training, got input size {list(x.shape)}")
    _check_sizes(x.shape[1], weight=weight, bias=bias)
    check_dtypes("batch_norm", x, weight, bias)
    if by_rows:
        rows, *others = _training(_as_rows(x), weight, bias, across_batch=True, eps=eps)
        return _from_rows(rows, x), *others
    out, mean, rstd, variance = standardize(x, weight, bias, split, eps)
    unbiased = variance * (split.count / (split.count - 1))
    return out, jnp.stack([mean.mean(0).ravel(), unbiased.mean(0).ravel()]), mean, rstd


def _training_grads(
    grad: jax.Array,
    x: jax.Array,
    weight: Any,
    bias_like: Any,
    mean: jax.Array,
    rstd: jax.Array,
    across_batch: bool,
    by_rows: bool,
) -> tuple[Any, Any, Any]:
    if by_rows:
        rows, weight_grad, bias_grad = _training_grads(
            _as_rows(grad), _as_rows(x), weight, bias_like, mean, rstd, True, False
        )
        return _from_rows(rows, x), weight_grad, bias_grad
    return standardize_grads(grad, x, weight, bias_like, mean, rstd, _by_channel(x, across_batch))


def _blended(mean: jax.Array, variance: jax.Array, statistics: jax.Array, momentum: jax.Array) -> list[jax.Array]:
    _check_sizes(statistics.shape[1], running_mean=mean, running_var=variance)
    for old in (mean, variance):
        if widened(old).dtype != statistics.dtype:
            raise RuntimeError(
                f"batch_norm: mixed dtype: expected scalar type {label(statistics)} but found {label(old)}"
            )
    share = jnp.asarray(momentum, statistics.dtype)
    return [
        (1 - share) * old + share * new.reshape(old.shape)
        for old, new in zip((mean, variance), statistics, strict=True)
    ]


def _evaluating(
    x: jax.Array, weight: Any, bias: Any, mean: Any, variance: Any, *, eps: float
) -> tuple[jax.Array, jax.Array]:
    """The result, and the statistics that it used: a training call may update the running ones before backward."""
    shape = _by_channel(x).weight_shape
    _check_sizes(x.shape[1], running_mean=mean, running_var=variance, weight=weight, bias=bias)
    check_dtypes("batch_norm", x, weight, bias, mean, variance)
    mean, rstd = widened(mean).reshape(shape), lax.rsqrt(widened(variance).reshape(shape) + eps)
    return affine((widened(x) - mean) * rstd, weight, bias, shape).astype(x.dtype), jnp.stack([mean, rstd])


def _evaluating_grads(
    grad: jax.Array, x: jax.Array, weight: Any, bias_like: Any, statistics: jax.Array
) -> tuple[Any, Any, Any]:
    grad, mean, rstd = widened(grad), statistics[0], statistics[1]
    unit = (widened(x) - mean) * rstd
    return (
        affine(grad * rstd, weight, None, rstd.shape),
        None if weight is None else sum_to_shape(grad * unit, rstd.shape).reshape(weight.shape),
        None if bias_like is None else sum_to_shape(grad, rstd.shape).reshape(bias_like.shape),
    )


BATCH_NORM = Op(
    "batch_norm",
    _training,
    grads={("x", "weight", "bias"): _training_grads},
    outputs=("out", "statistics"),
    constants=("statistics",),
    residuals=("mean", "rstd"),
    layout=like_image_if(lambda shape, options: options["across_batch"]),
    cpu_options=OLDER_GENERATOR,  # as for convolutions, so that fusing it with one keeps its bits
    node="NativeBatchNormBackward0",
)
RUNNING_BATCH_NORM = Op(
    "batch_norm",
    _evaluating,
    grads={("x", "weight", "bias"): _evaluating_grads},
    constants=("statistics",),
    residuals=("statistics",),
    cpu_options=OLDER_GENERATOR,
    layout=like_image,
    node="NativeBatchNormBackward0",
)
_BLEND = Kernel("batch_norm", _blended)


def _normalize(
    input: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    across_batch: bool,
) -> Tensor:
    if not isinstance(input, TensorBase):
        check_tensors("batch_norm", input=input)
    if input._spec.shape == (0,):  # it has no dim of channels, but PyTorch takes it
        return input.clone()
    by_rows = across_batch and input._spec.numel > 0 and runs_channels_last(input)
    if mean is None or variance is None:
        if not training:
            raise RuntimeError(f"running_{'mean' if mean is None else 'var'} must be defined in evaluation mode")
        if mean is not variance:
            raise ValueError("running_mean and running_var must either both be None or neither be None")
        return BATCH_NORM(input, weight, bias, across_batch=across_batch, eps=eps, by_rows=by_rows)[0]
    if mean._autograd_meta is not None or variance._autograd_meta is not None:
        check_constant("batch_norm", running_mean=mean, running_var=variance)
    if not training:
        return RUNNING_BATCH_NORM(input, weight, bias, mean, variance, eps=eps)
    out, statistics = BATCH_NORM(input, weight, bias, across_batch=across_batch, eps=eps, by_rows=by_rows)
    if input._spec.numel:
        inplace.update(_BLEND, (mean, variance), statistics, momentum)
    return out


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel: by the batch, updating the running statistics, if `training`; else by those."""
    if eps < 0 or (eps == 0 and training):
        rule = "positive during training" if training else "non-negative"
        raise ValueError(f"batch_norm eps must be {rule}, but got {eps}")
    return _normalize(input, running_mean, running_var, weight, bias, training, momentum, eps, True)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of each sample, by its own statistics or by the running ones."""
    if not use_input_stats and (running_mean is None or running_var is None):
        raise RuntimeError("Expected running_mean and running_var to be defined when use_input_stats is false")
    return _normalize(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps, False)
