"""The kernel that layer, batch, group and RMS normalisation share, and its gradients.

They differ only in how they split the input into axes to average over and axes that the weight spans.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import sum_to_shape, widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._ops.nn.arguments import label


class Split(NamedTuple):
    """A shape to see the input in, the axes of it that one mean covers, and the weight's shape against it."""

    shape: Shape
    axes: Shape
    weight_shape: Shape
    centered: bool = True

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(self.shape[axis] for axis in self.axes)

    def mean(self, x: jax.Array) -> jax.Array:
        return x.sum(self.axes, keepdims=True) / max(self.count, 1)


def check_dtypes(name: str, x: Any, *parameters: Any) -> None:
    """Parameters have the input's dtype, or float32 beside a half-precision input."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        raise NotImplementedError(f"\"{name}\" not implemented for '{label(x)}'")
    for each in parameters:
        if each is not None and each.dtype not in (x.dtype, jnp.promote_types(x.dtype, jnp.float32)):
            raise RuntimeError(f"{name}: mixed dtype: expected scalar type {label(x)} but found {label(each)}")


def affine(unit: jax.Array, weight: jax.Array | None, bias: jax.Array | None, shape: Shape) -> jax.Array:
    scaled = unit if weight is None else unit * weight.reshape(shape).astype(unit.dtype)
    return scaled if bias is None else scaled + bias.reshape(shape).astype(unit.dtype)


def standardize(x: jax.Array, weight: Any, bias: Any, split: Split, eps: float) -> tuple[jax.Array, ...]:
    """The result, the mean, the inverse deviation and the variance."""
    values = widened(x).reshape(split.shape)
    mean = split.mean(values) if split.centered else jnp.zeros((), values.dtype)
    deviations = values - mean
    variance = split.mean(deviations * deviations)
    rstd = lax.rsqrt(variance + eps)
    out = affine(deviations * rstd, weight, bias, split.weight_shape)
    return out.reshape(x.shape).astype(x.dtype), mean, rstd, variance


def standardize_grads(
    grad: jax.Array, x: jax.Array, weight: Any, bias_like: Any, mean: jax.Array, rstd: jax.Array, split: Split
) -> tuple[Any, Any, Any]:
    grad = grad.reshape(split.shape)
    unit = (x.reshape(split.shape) - mean) * rstd
    if all(split.weight_shape[axis] == 1 for axis in split.axes):
        # The weight is constant within each mean, so two sums serve all three gradients.
        grad_sum, product_sum = grad.sum(split.axes, keepdims=True), (grad * unit).sum(split.axes, keepdims=True)
        pull = unit * product_sum + grad_sum if split.centered else unit * product_sum
        x_grad = affine((grad - pull / split.count) * rstd, weight, None, split.weight_shape)
    else:
        grad_sum, product_sum = grad, grad * unit
        unit_grad = affine(grad, weight, None, split.weight_shape)
        pull = unit * split.mean(unit_grad * unit) + (split.mean(unit_grad) if split.centered else 0)
        x_grad = (unit_grad - pull) * rstd
    return (
        x_grad.reshape(x.shape),
        None if weight is None else sum_to_shape(product_sum, split.weight_shape).reshape(weight.shape),
        None if bias_like is None else sum_to_shape(grad_sum, split.weight_shape).reshape(bias_like.shape),
    )


def normalization(name: str, split_of: Callable[..., Split], **declaration: Any) -> Op:
    """Declare a normalisation. `split_of(x, weight, bias, over)` checks the shapes and splits the input."""

    def forward(x: jax.Array, weight: Any, bias: Any, *, over: Any, eps: float) -> tuple[jax.Array, ...]:
        split = split_of(x, weight, bias, over)
        check_dtypes(name, x, weight, bias)
        return standardize(x, weight, bias, split, eps)[:3]

    def rule(grad: jax.Array, x: jax.Array, weight: Any, bias_like: Any, mean: Any, rstd: Any, over: Any) -> Any:
        return standardize_grads(grad, x, weight, bias_like, mean, rstd, split_of(x, weight, bias_like, over))

    return Op(name, forward, grads={("x", "weight", "bias"): rule}, residuals=("mean", "rstd"), **declaration)
