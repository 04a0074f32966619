"""Clamping, and the larger or smaller of two."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import promotion
from eagergrad._backend.arrays import times_mask
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.numbers import Number
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType
from eagergrad._ops.forms import Binary, binary, check_tensors, in_place
from eagergrad._ops.pointwise.declaring import (
    is_inexact,
    node_by_operand,
    of_first,
    of_tensors,
    refusing_complex,
)
from eagergrad._ops.pointwise.scalars import check_fits

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["clamp", "clamp_max", "clamp_min", "clip", "fmax", "fmin", "maximum", "minimum", "nan_to_num"]

_ORDERED = refusing_complex("{} not implemented for complex tensors.")


def _clamp(x: jax.Array, low: jax.Array | None, high: jax.Array | None) -> jax.Array:
    x = x if low is None else jnp.maximum(x, low)
    return x if high is None else jnp.minimum(x, high)


def _input_grad(grad: jax.Array, x: jax.Array, low: jax.Array | None, high: jax.Array | None) -> jax.Array:
    return jnp.where((True if low is None else x >= low) & (True if high is None else x <= high), grad, 0)


def _low_grad(grad: jax.Array, x: jax.Array, low: jax.Array, high: jax.Array | None) -> jax.Array:
    return jnp.where((x < low) & (True if high is None else low < high), grad, 0)


def _high_grad(grad: jax.Array, x: jax.Array, low: jax.Array | None, high: jax.Array) -> jax.Array:
    return jnp.where((x > high) | (False if low is None else high < low), grad, 0)


def _on_a_bound(x: jax.Array, low: jax.Array | None, high: jax.Array | None) -> Any:
    if low is None or high is None:
        return x == (high if low is None else low)
    return (x == low) | (x == high) | (low == high)


def _clamp_node(signature: Signature) -> str:
    return f"ClampBackward{int(not any(isinstance(each, TensorType) for each in signature.operands[1:]))}"


_CLAMPING: dict[str, Any] = {
    "grads": {"x": _input_grad, "low": _low_grad, "high": _high_grad},
    "promote": promotion.real,
    "pointwise": True,
    "widen": False,
    "kink": Kink("on a bound the input gets the whole gradient, where JAX gives it half", _on_a_bound),
}
CLAMP = Op("clamp", _clamp, node=_clamp_node, **_CLAMPING)
CLAMP_MIN = Op("clamp_min", _clamp, node=node_by_operand(1, "ClampMinBackward1", "ClampMinBackward0"), **_CLAMPING)
CLAMP_MAX = Op("clamp_max", _clamp, node=node_by_operand(2, "ClampMaxBackward1", "ClampMaxBackward0"), **_CLAMPING)


def _clamped(op: Op, input: Tensor, low: Any, high: Any, out: Tensor | None) -> Tensor:
    check_tensors(op.name, input=input)
    if low is None and high is None:
        raise RuntimeError(f"torch.{op.name}: At least one of 'min' or 'max' must not be None")
    if input.dtype.is_floating_point or not (isinstance(low, float) or isinstance(high, float)):
        check_fits(low, input.dtype)
        check_fits(high, input.dtype)
    return op(input, low, high, out=out)


def clamp(
    input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Each element raised to at least `min`, then lowered to at most `max`.

    Args:
        min, max: numbers, or tensors that broadcast with `input`. One of them may be None.

    Example:
        >>> torch.clamp(torch.tensor([-2, 3, 9]), min=0, max=5)
        tensor([0, 3, 5])
    """
    return _clamped(CLAMP, input, min, max, out)


def clamp_min(input: Tensor, min: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """Each element raised to at least `min`."""
    return _clamped(CLAMP_MIN, input, min, None, out)


def clamp_max(input: Tensor, max: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """Each element lowered to at most `max`."""
    return _clamped(CLAMP_MAX, input, None, max, out)


def _extremum(name: str, doc: str, forward: Callable[..., Any], loses: Callable[..., Any]) -> Binary:
    def share(grad: jax.Array, own: jax.Array, rival: jax.Array) -> jax.Array:
        return jnp.where(loses(own, rival), 0, jnp.where(own == rival, grad / 2, grad))

    rules = (lambda grad, a, b: share(grad, a, b), lambda grad, a, b: share(grad, b, a))
    kink = Kink("beside a NaN both operands get the gradient, where JAX gives none", lambda out: jnp.isnan(out))
    return of_tensors(binary(name, doc, forward, *rules, promote=_ORDERED, widen=False, kink=kink))


def _extremum_of_numbers(name: str, doc: str, wins: Callable[..., Any]) -> Binary:
    def choose(a: jax.Array, b: jax.Array, first: Any, second: Any) -> jax.Array:
        return jnp.where(wins(a, b) | jnp.isnan(b), first, second)

    rules = (lambda grad, a, b: choose(a, b, grad, 0), lambda grad, a, b: choose(a, b, 0, grad))
    return of_tensors(binary(name, doc, lambda a, b: choose(a, b, a, b), *rules, promote=_ORDERED, widen=False))


clip = clamp
maximum = _extremum("maximum", "The larger of two, or NaN if either is.", jnp.maximum, jnp.less)
minimum = _extremum("minimum", "The smaller of two, or NaN if either is.", jnp.minimum, jnp.greater)
fmax = _extremum_of_numbers("fmax", "The larger of two, ignoring a NaN.", jnp.greater_equal)
fmin = _extremum_of_numbers("fmin", "The smaller of two, ignoring a NaN.", jnp.less_equal)


def _nan_to_num(x: jax.Array, nan: Any, posinf: Any, neginf: Any) -> jax.Array:
    if jnp.iscomplexobj(x):
        return lax.complex(_nan_to_num(x.real, nan, posinf, neginf), _nan_to_num(x.imag, nan, posinf, neginf))
    if not is_inexact(x):
        return x
    result, limits = x, jnp.finfo(x.dtype)
    cases = ((jnp.isnan(x), nan, 0), (x == jnp.inf, posinf, limits.max), (x == -jnp.inf, neginf, limits.min))
    for found, given, default in cases:
        result = jnp.where(found, jnp.asarray(default if given is None else given).astype(x.dtype), result)
    return result


NAN_TO_NUM = Op(
    "nan_to_num",
    _nan_to_num,
    grads={"x": lambda grad, x: times_mask(grad, jnp.isfinite(x))},
    promote=of_first,
    exact=("nan", "posinf", "neginf"),
    pointwise=True,
    widen=False,
)


def nan_to_num(
    input: Tensor,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Replace NaN and the infinities, by default with zero and the extremes of the dtype."""
    check_tensors("nan_to_num", input=input)
    return NAN_TO_NUM(input, nan, posinf, neginf, out=out)


class Methods:
    clamp, clamp_ = clip, clip_ = clamp, in_place(clamp)
    clamp_max, clamp_max_ = clamp_max, in_place(clamp_max)
    clamp_min, clamp_min_ = clamp_min, in_place(clamp_min)
    nan_to_num, nan_to_num_ = nan_to_num, in_place(nan_to_num)
    fmax = fmax
    fmin = fmin
    maximum = maximum
    minimum = minimum
