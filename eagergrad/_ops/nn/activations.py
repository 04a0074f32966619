"""Smooth activations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import wrap_dim
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL, like_image
from eagergrad._ops.nn.rectifiers import activate, activation
from eagergrad._ops.pointwise.scalars import check_number

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "logsigmoid", "mish", "selu", "selu_", "sigmoid", "silu",
    "softplus", "softsign", "tanh", "tanhshrink",
]  # fmt: skip

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_GELU_CUBIC, _GELU_SLOPE = 0.044715, math.sqrt(2 / math.pi)


def log_sigmoid(x: jax.Array) -> jax.Array:
    return -jnp.logaddexp(-x, 0)


def _normal_cdf(x: jax.Array) -> jax.Array:
    return 0.5 * (1 + lax.erf(x * math.sqrt(0.5)))


def _gelu_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    return grad * (_normal_cdf(x) + x * jnp.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi)))


def _gelu_tanh(x: jax.Array) -> jax.Array:
    return jnp.tanh(_GELU_SLOPE * (x + _GELU_CUBIC * x * x * x))


def _tanh_gelu_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    squashed = _gelu_tanh(x)
    inner_slope = _GELU_SLOPE * (1 + 3 * _GELU_CUBIC * x * x)
    return grad * 0.5 * (1 + squashed + x * (1 - squashed * squashed) * inner_slope)


def _silu_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    gate = lax.logistic(x)
    return grad * jnp.conj(gate * (1 + x * (1 - gate)))


def _mish_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    gate = jnp.tanh(jnp.logaddexp(x, 0))
    return grad * (gate + x * lax.logistic(x) * (1 - gate * gate))


def _elu(x: jax.Array, alpha: jax.Array, scale: jax.Array, rate: jax.Array) -> jax.Array:
    return scale * jnp.where(x > 0, x, alpha * jnp.expm1(jnp.where(x > 0, 0, x) * rate))


def _elu_grad(grad: jax.Array, x: jax.Array, alpha: jax.Array, scale: jax.Array, rate: jax.Array) -> jax.Array:
    return grad * scale * jnp.where(x > 0, 1, alpha * rate * jnp.exp(jnp.where(x > 0, 0, x) * rate))


GELUS = {
    "none": activation("gelu", lambda x: x * _normal_cdf(x), _gelu_grad),
    "tanh": activation("gelu", lambda x: 0.5 * x * (1 + _gelu_tanh(x)), _tanh_gelu_grad),
}
SILU = activation("silu", lambda x: x * lax.logistic(x), _silu_grad, promote=promotion.same_floating)
MISH = activation("mish", lambda x: x * jnp.tanh(jnp.logaddexp(x, 0)), _mish_grad)
ELU = activation("elu", _elu, _elu_grad)
CELU = activation("celu", _elu, _elu_grad)
LOG_SIGMOID = activation("log_sigmoid", log_sigmoid, lambda grad, x: grad * lax.logistic(-x))
SOFTPLUS = activation(
    "softplus",
    lambda x, beta, limit: jnp.where(x * beta > limit, x, jnp.logaddexp(x * beta, 0) / beta),
    lambda grad, x, beta, limit: jnp.where(x * beta > limit, grad, grad * lax.logistic(x * beta)),
)


def _glu(x: jax.Array, *, dim: int) -> jax.Array:
    if not x.ndim:
        raise RuntimeError("glu does not support scalars because halving size must be even")
    axis = wrap_dim(dim, x.ndim)
    if x.shape[axis] % 2:
        raise RuntimeError(f"Halving dimension must be even, but dimension {axis} is size {x.shape[axis]}")
    value, gate = jnp.split(x, 2, axis)
    return value * lax.logistic(gate)


def _glu_grad(grad: jax.Array, x: jax.Array, dim: int) -> jax.Array:
    value, gate = jnp.split(x, 2, dim)
    gate = lax.logistic(gate)
    return jnp.concatenate([grad * gate, grad * value * gate * (1 - gate)], dim)


GLU = Op("glu", _glu, grads={"x": _glu_grad}, promote=REAL, layout=like_image)


def gelu(input: Tensor, approximate: str = "none", *, out: Tensor | None = None) -> Tensor:
    """`input` times the normal distribution function: exact, or with `approximate="tanh"`.

    Example:
        >>> F.gelu(torch.tensor([-1., 1.]))
        tensor([-0.1587,  0.8413])
    """
    if approximate not in GELUS:
        raise RuntimeError("approximate argument must be either none or tanh.")
    return activate(GELUS[approximate], False, input, out=out)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`.

    Example:
        >>> F.silu(torch.tensor([-1., 1.]))
        tensor([-0.2689,  0.7311])
    """
    return activate(SILU, inplace, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return activate(MISH, inplace, input)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `alpha * expm1(input)` elsewhere."""
    check_number(alpha, input, widens=True)
    return activate(ELU, inplace, input, alpha, 1.0, 1.0)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`elu`, in place."""
    return elu(input, alpha, True)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a zero mean and a unit variance."""
    return activate(ELU, inplace, input, SELU_ALPHA, SELU_SCALE, 1.0)


def selu_(input: Tensor) -> Tensor:
    """`selu`, in place."""
    return selu(input, True)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `alpha * expm1(input / alpha)` elsewhere."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    check_number(alpha, input, widens=True)
    return activate(CELU, inplace, input, alpha, 1.0, 1 / alpha)


def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`celu`, in place."""
    return celu(input, alpha, True)


def logsigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(sigmoid(input))`, without overflow."""
    return activate(LOG_SIGMOID, False, input, out=out)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None) -> Tensor:
    """`log1p(exp(beta * input)) / beta`, or `input` itself where `beta * input` exceeds the threshold."""
    check_number(beta, input, widens=True)
    check_number(threshold, input, widens=True)
    return activate(SOFTPLUS, False, input, beta, threshold, out=out)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along a dim, times the sigmoid of the second."""
    check_tensors("glu", input=input)
    return GLU(input, dim=dim)


def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - input.tanh()


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return input.tanh()


def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""
    return input.sigmoid()
