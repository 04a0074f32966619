"""The few differentiable ops that the tape itself needs."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules, tape_ops
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.joins import Join
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import state
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.arrays import cast, sum_to_shape
from eagergrad._backend.devices import device
from eagergrad._backend.dtypes import dtype
from eagergrad._backend.namespaces import jnp
from eagergrad._core import access, geometry, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import Spec, TensorType, fresh_spec
from eagergrad._core.tensor import TensorBase, lazy_copy
from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

ADD = Op(
    "add",
    lambda a, b: jnp.add(a, b),
    grads={"a": rules.passthrough, "b": rules.passthrough},
    promote=promotion.common,
    pointwise=True,
)
SUM_TO_SHAPE = Op(
    "sum_to_size",
    lambda x, *, shape: sum_to_shape(x, shape),
    grads={"x": lambda grad: grad},
    promote=promotion.accumulating,
    node="SumBackward1",
)
CLONE = Op("clone", lambda x, *, strides: x, grads={"x": rules.passthrough}, layout=layouts.given)
CONVERT = Op(
    "to",
    lambda x, *, dtype, device, strides: cast(x, dtype._numpy),
    grads={"x": rules.passthrough},
    layout=layouts.given,
    node="ToCopyBackward0",
)
FULL = Op(
    "full",
    lambda value, *, shape, dtype, device, strides: jnp.broadcast_to(cast(value, dtype._numpy), shape),
    layout=layouts.given,
)


def _stack(*xs: jax.Array, dim: int) -> jax.Array:
    for index, x in enumerate(xs):
        if x.shape != xs[0].shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(xs[0].shape)} at entry 0 "
                f"and {list(x.shape)} at entry {index}"
            )
    return jnp.stack(xs, geometry.wrap_dim(dim, xs[0].ndim + 1))


STACK = Join("stack", _stack, lambda grad, dim: jnp.unstack(grad, axis=dim))


def _overwrite(target: jax.Array, source: jax.Array) -> jax.Array:
    shape = geometry.broadcast_shapes(target.shape, jnp.shape(source))
    return jnp.broadcast_to(cast(source, target.dtype), shape)


def _copy(target: jax.Array, source: jax.Array, *, device: device | None = None) -> jax.Array:
    return _overwrite(target, source)


_OVERWRITE: dict[str, Any] = {"pointwise": True, "overwrites": True}
_OVERWRITE_GRADS = {"target": rules.zero, "source": rules.passthrough}
COPY = Op("copy", _copy, grads=_OVERWRITE_GRADS, node="CopyBackwards", **_OVERWRITE)
FILL = Op(
    "fill",
    _overwrite,
    grads=_OVERWRITE_GRADS,
    node=lambda signature: "FillBackward3" if isinstance(signature.operands[1], TensorType) else "FillBackward2",
    fills=True,
    **_OVERWRITE,
)
ZERO = Op("zero", lambda target: jnp.zeros_like(target), grads={"target": rules.zero}, fills=True, **_OVERWRITE)


def _blank(spec: Spec) -> jax.Array:
    return jnp.zeros(spec.stored.shape, spec.stored.dtype._numpy)


def _relayout(
    x: jax.Array, source_at: access.Offset, target_at: access.Offset, *, source: Spec, target: Spec, shared: Spec
) -> jax.Array:
    """Add `x` into a blank storage through one window, and read it through another.

    `shared` is the base's window, one of the two. Where it shows an element several times, each
    copy gets an equal share.
    """
    stored = access.write(_blank(source), source, source_at, x, add=True)
    if geometry.may_overlap_itself(shared.shape, shared.strides):
        ones = jnp.ones(shared.shape, shared.dtype._numpy)
        copies = access.write(_blank(shared), shared, target_at if shared is target else source_at, ones, add=True)
        stored = stored / jnp.maximum(jnp.abs(copies), 1)
    return access.read(stored, target, target_at)


def _relayout_backward(
    grad: jax.Array, source_at: access.Offset, target_at: access.Offset, source: Spec, target: Spec, shared: Spec
) -> Any:
    return _relayout(grad, target_at, source_at, source=target, target=source, shared=shared)


def _splice(
    x: jax.Array, part: jax.Array | None, base_at: access.Offset, view_at: access.Offset, *, base: Spec, view: Spec
) -> jax.Array:
    """`x`, laid out as the base, with the view's window replaced."""
    part = jnp.zeros(view.shape, view.dtype._numpy) if part is None else part
    stored = access.write(_blank(base), base, base_at, x)
    return access.read(access.write(stored, view, view_at, part), base, base_at)


RELAYOUT = Op("relayout", _relayout, grads={"x": _relayout_backward}, node="AsStridedBackwardBackward0", widen=False)
SPLICE = Op(
    "splice",
    _splice,
    grads={
        "x": lambda grad, base_at, view_at, base, view: _splice(grad, None, base_at, view_at, base=base, view=view),
        "part": lambda grad, base_at, view_at, base, view: _relayout(
            grad, base_at, view_at, source=base, target=view, shared=base
        ),
    },
    node="AsStridedScatterBackward0",
    widen=False,
)


def add_(target: TensorBase, other: TensorBase) -> Tensor:
    return ADD(target, other, out=IN_PLACE)


def clone(tensor: TensorBase, strides: Shape | None = None) -> Tensor:
    """A copy with these dense strides, by default like the original's. It costs no kernel if it can share the array."""
    spec = tensor._spec
    if strides is None:
        strides = spec.strides if spec.plain or spec.sparse else layouts.preserved_strides(spec)
    observed = state.interceptors or local.scope is not None or (state.grad_enabled and requires_grad(tensor))
    if spec.whole and not observed and (spec is fresh_spec(spec.type, strides)):
        return lazy_copy(tensor, spec)
    return CLONE(tensor, strides=strides)


def convert(tensor: TensorBase, dtype: dtype, device: device) -> Tensor:
    """The tensor itself if it already has this dtype and device."""
    if tensor.dtype is dtype and tensor.device is device:
        return tensor  # type: ignore[return-value]
    return CONVERT(tensor, dtype=dtype, device=device, strides=layouts.preserved_strides(tensor._spec))


def full(type: TensorType, value: Any, strides: Shape | None = None) -> Tensor:
    return FULL(value, shape=tuple(type.shape), dtype=type.dtype, device=type.device, strides=strides)


tape_ops.add, tape_ops.add_, tape_ops.sum_to_shape = ADD, add_, SUM_TO_SHAPE
tape_ops.clone, tape_ops.convert, tape_ops.copy_ = clone, convert, functools.partial(COPY, out=IN_PLACE)
tape_ops.relayout, tape_ops.splice = RELAYOUT, SPLICE
