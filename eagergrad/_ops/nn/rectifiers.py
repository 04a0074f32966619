"""Piecewise-linear activations.

Each forward kernel selects its pieces as its rule does, so JAX's derivative agrees with PyTorch's at the kinks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Rule
from eagergrad._backend import dtypes
from eagergrad._backend.namespaces import jnp
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import ORDERED, REAL, along
from eagergrad._ops.pointwise.scalars import check_number

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "prelu", "relu",
    "relu6", "relu_", "softshrink", "threshold", "threshold_",
]  # fmt: skip


def activation(name: str, forward: Callable[..., Any], rule: Rule, **declaration: Any) -> Op:
    """Declare an elementwise op of a real `x` and any number of scalars."""
    return Op(name, forward, grads={"x": rule}, pointwise=True, **{"promote": REAL, **declaration})


def activate(op: Op, inplace: bool, input: Tensor, *scalars: Any, out: Tensor | None = None) -> Tensor:
    if not isinstance(input, TensorBase):
        check_tensors(op.name, input=input)
    return op(input, *scalars, out=IN_PLACE if inplace else out)


def _hardtanh(x: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


def _hardsigmoid(x: jax.Array) -> jax.Array:
    return jnp.where(x <= -3, 0, jnp.where(x >= 3, 1, (x + 3) / 6))


RELU = activation(
    "relu", lambda x: jnp.where(x <= 0, 0, x), lambda grad, out: jnp.where(out <= 0, 0, grad), promote=ORDERED
)
LEAKY_RELU = activation(
    "leaky_relu",
    lambda x, slope: jnp.where(x > 0, x, x * slope),
    lambda grad, x, slope: jnp.where(x > 0, grad, grad * slope),
)
THRESHOLD = activation(
    "threshold",
    lambda x, limit, value: jnp.where(x <= limit, value, x),
    lambda grad, x, limit: jnp.where(x <= limit, 0, grad),
    promote=ORDERED,
)
HARDTANH = activation(
    "hardtanh", _hardtanh, lambda grad, x, low, high: jnp.where((x <= low) | (x >= high), 0, grad), promote=ORDERED
)
HARDSIGMOID = activation("hardsigmoid", _hardsigmoid, lambda grad, x: jnp.where(abs(x) < 3, grad / 6, 0))
HARDSWISH = activation(
    "hardswish",
    lambda x: x * _hardsigmoid(x),
    lambda grad, x: jnp.where(x <= -3, 0, jnp.where(x < 3, grad * (x / 3 + 0.5), grad)),
)
HARDSHRINK = activation(
    "hardshrink",
    lambda x, width: jnp.where(abs(x) <= width, 0, x),
    lambda grad, x, width: jnp.where(abs(x) <= width, 0, grad),
)
SOFTSHRINK = activation(
    "softshrink",
    lambda x, width: jnp.where(abs(x) <= width, 0, x - jnp.sign(x) * width),
    lambda grad, x, width: jnp.where(abs(x) <= width, 0, grad),
)


def _slopes(weight: jax.Array, ndim: int) -> jax.Array:
    return weight.reshape(()) if weight.size == 1 else along(weight, 1, ndim)


def _prelu(x: jax.Array, weight: jax.Array) -> jax.Array:
    if weight.ndim > 1:
        raise RuntimeError(f"prelu: Expected `weight` to be a scalar or 1D tensor, but got: ndim = {weight.ndim}")
    if not x.ndim and weight.size != 1:
        raise RuntimeError(f"Not allow zero-dim input tensor. It has no channels for {weight.size} slopes.")
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.size not in (1, channels):
        raise RuntimeError(
            "Mismatch of parameter numbers and input channel size. "
            f"Found parameter numbers = {weight.size} and channel size = {channels}."
        )
    return jnp.where(x > 0, x, x * _slopes(weight, x.ndim))


def _prelu_grads(grad: jax.Array, x: jax.Array, weight: jax.Array) -> tuple[jax.Array, jax.Array]:
    shared = [axis for axis in range(x.ndim) if axis != 1 or weight.size == 1]
    weight_grad = jnp.where(x > 0, 0, grad * x).sum(shared).reshape(weight.shape)
    return jnp.where(x > 0, grad, grad * _slopes(weight, x.ndim)), weight_grad


PRELU = Op("prelu", _prelu, grads={("x", "weight"): _prelu_grads}, promote=REAL, node="PreluKernelBackward0")


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)` of each element, written into the input if `inplace`. The gradient at zero is zero.

    Example:
        >>> F.relu(torch.tensor([-1., 2.]))
        tensor([0., 2.])
    """
    if not isinstance(input, TensorBase):
        check_tensors("relu", input=input)
    return RELU(input, out=IN_PLACE if inplace else None)


def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""
    return relu(input, True)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `negative_slope * input` elsewhere."""
    check_number(negative_slope, input, widens=True)
    return activate(LEAKY_RELU, inplace, input, negative_slope)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu`, in place."""
    return leaky_relu(input, negative_slope, True)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learnt slope, one in all or one for each channel."""
    check_tensors("prelu", input=input, weight=weight)
    return PRELU(input, weight)


def _thresholded(inplace: bool, input: Tensor, limit: float, value: float, out: Tensor | None) -> Tensor:
    check_number(limit, input, widens=True)
    check_number(value, input)
    return activate(THRESHOLD, inplace, input, limit, value, out=out)


def threshold(
    input: Tensor, threshold: float, value: float, inplace: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """`input` where it exceeds the threshold, and `value` elsewhere."""
    return _thresholded(inplace, input, threshold, value, out)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """`threshold`, in place."""
    return _thresholded(True, input, threshold, value, None)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` clamped to a range. The gradient at the bounds is zero."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    if min_val < 0 and getattr(input, "dtype", None) is dtypes.uint8:
        raise RuntimeError("cannot do hardtanh on an unsigned type with negative limits")
    check_number(min_val, input)
    check_number(max_val, input)
    return activate(HARDTANH, inplace, input, min_val, max_val)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """`hardtanh`, in place."""
    return hardtanh(input, min_val, max_val, True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`min(max(input, 0), 6)`."""
    return activate(HARDTANH, inplace, input, 0, 6)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu6(input + 3) / 6`."""
    return activate(HARDSIGMOID, inplace, input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return activate(HARDSWISH, inplace, input)


def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """`input`, with zeros where it is within `lambd` of zero."""
    check_tensors("hardshrink", input=input)
    check_number(lambd, input)
    return HARDSHRINK(input, lambd, out=out)


def softshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """`input`, moved towards zero by at most `lambd`."""
    check_tensors("softshrink", input=input)
    if not lambd >= 0:
        raise RuntimeError(f"lambda must be in range [0, inf) for input dtype {input.dtype._label}, but found {lambd}")
    check_number(lambd, input)
    return SOFTSHRINK(input, lambd, out=out)


class Methods:
    hardshrink = hardshrink
    prelu = prelu
    relu, relu_ = relu, relu_
