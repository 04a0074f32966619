"""Linear and bilinear maps."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import NUMERIC

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["bilinear", "linear"]

# A product repacks its right operand. Putting a few rows there, as in decoding a batch, is 1.3 to 4 times faster.
_FEW_ROWS, _LARGE_MATRIX = 64, 2**19


def _rows(x: jax.Array, trailing: int = 1) -> jax.Array:
    """All leading dims as one: XLA is faster on one tall matrix than on a batch."""
    split = x.ndim - trailing
    return x.reshape(math.prod(x.shape[:split]), math.prod(x.shape[split:]))


def _contract(a: jax.Array, a_axis: int, b: jax.Array, b_axis: int) -> jax.Array:
    return lax.dot_general(a, b, (((a_axis,), (b_axis,)), ((), ())))


def _linear(x: jax.Array, weight: jax.Array, bias: jax.Array | None) -> jax.Array:
    if not x.ndim or not weight.ndim:
        raise RuntimeError(
            f"both arguments to linear need to be at least 1D, but they are {x.ndim}D and {weight.ndim}D"
        )
    if weight.ndim > 2:
        raise RuntimeError(f"linear expects a weight with <= 2 dimensions, but it is {weight.ndim}D")
    rows, matrix = _rows(x), _rows(weight)
    if rows.shape[1] != matrix.shape[1]:
        raise RuntimeError(
            "mat1 and mat2 shapes cannot be multiplied "
            f"({rows.shape[0]}x{rows.shape[1]} and {matrix.shape[1]}x{matrix.shape[0]})"
        )
    if 1 < len(rows) <= _FEW_ROWS and matrix.size >= _LARGE_MATRIX:
        product = lax.optimization_barrier(_contract(matrix, 1, rows, 1)).T
    else:
        product = _contract(rows, 1, matrix, 1)
    out = product.reshape(*x.shape[:-1], *weight.shape[:-1])
    if bias is None:
        return out
    if not geometry.is_expandable(bias.shape, out.shape):
        raise RuntimeError(
            f"The expanded size of the tensor must match the existing size: linear cannot add a bias of shape "
            f"{list(bias.shape)} to a result of shape {list(out.shape)}"
        )
    return out + bias


def _linear_input_grad(grad: jax.Array, x_like: Any, weight: jax.Array) -> jax.Array:
    return _contract(_rows(grad, weight.ndim - 1), 1, jnp.conj(_rows(weight)), 0).reshape(x_like.shape)


def _linear_weight_grad(grad: jax.Array, x: jax.Array, weight_like: Any) -> jax.Array:
    return _contract(_rows(grad, weight_like.ndim - 1), 0, jnp.conj(_rows(x)), 0).reshape(weight_like.shape)


LINEAR = Op(
    "linear",
    _linear,
    grads={"x": _linear_input_grad, "weight": _linear_weight_grad, "bias": rules.passthrough},
    promote=NUMERIC,
    widen=False,
    node=lambda signature: "MmBackward0" if signature.operands[2] is None else "AddmmBackward0",
)


def _bilinear(a: jax.Array, b: jax.Array, weight: jax.Array, bias: jax.Array | None) -> jax.Array:
    if a.ndim != b.ndim or a.shape[:-1] != b.shape[:-1]:
        raise RuntimeError(f"bilinear(): input batch dimensions do not match: got {list(a.shape)} and {list(b.shape)}")
    if weight.shape[1:] != (*a.shape[-1:], *b.shape[-1:]) or weight.ndim != 3:
        raise RuntimeError(
            f"bilinear(): input size does not match weight size: got inputs {list(a.shape)} and {list(b.shape)} "
            f"for a weight {list(weight.shape)}"
        )
    if bias is not None and bias.shape[:1] != weight.shape[:1]:
        raise RuntimeError(
            f"bilinear(): bias size does not match weight size: got {list(bias.shape)} but expected {weight.shape[0]}"
        )
    out = jnp.einsum("...i,oij,...j->...o", a, weight, b)
    return out if bias is None else out + bias


BILINEAR = Op(
    "bilinear",
    _bilinear,
    grads={
        "a": lambda grad, b, weight: jnp.einsum("...o,oij,...j->...i", grad, weight.conj(), b.conj()),
        "b": lambda grad, a, weight: jnp.einsum("...o,oij,...i->...j", grad, weight.conj(), a.conj()),
        "weight": lambda grad, a, b: jnp.einsum("no,ni,nj->oij", _rows(grad), _rows(a).conj(), _rows(b).conj()),
        "bias": rules.passthrough,
    },
    promote=NUMERIC,
    widen=False,
)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`.

    Shapes:
        `input` is (..., in_features), `weight` (out_features, in_features) and `bias` (out_features,).
        The result is (..., out_features).

    Example:
        >>> F.linear(torch.tensor([1., 2.]), torch.ones(3, 2))
        tensor([3., 3., 3.])
    """
    if not (isinstance(input, TensorBase) and isinstance(weight, TensorBase)):
        check_tensors("linear", input=input, weight=weight)
    return LINEAR(input, weight, bias, out=out)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]`, for each output feature k."""
    check_tensors("bilinear", input1=input1, input2=input2, weight=weight)
    return BILINEAR(input1, input2, weight, bias)
