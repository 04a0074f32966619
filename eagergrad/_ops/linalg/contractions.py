"""Products of two tensors whose dims are paired by label, and the cross product."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import widened
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import geometry
from eagergrad._core.signature import Signature
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.linalg.products import ONE_NUMERIC_DTYPE

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cross", "ger", "inner", "kron", "outer", "tensordot"]

# One label for each dim of a tensor, without repeats.
Labels = tuple[Hashable, ...]


def _arranged(x: jax.Array, labels: Labels, wanted: Labels) -> jax.Array:
    """`x` with its axes in the wanted order, and size 1 for the labels that it lacks."""
    x = x.transpose([labels.index(label) for label in wanted if label in labels])
    return jnp.expand_dims(x, [axis for axis, label in enumerate(wanted) if label not in labels])


def _without(x: jax.Array, labels: Labels, dropped: set[Hashable]) -> tuple[jax.Array, Labels]:
    axes = [axis for axis, label in enumerate(labels) if label in dropped]
    total = widened(x).sum(axes).astype(x.dtype) if axes else x
    return total, tuple(label for label in labels if label not in dropped)


def _contract(a: jax.Array, b: jax.Array, *, left: Labels, right: Labels, result: Labels) -> jax.Array:
    # A dim of size 1 broadcasts, which is the same as not being there.
    a, left = _without(a, left, {label for label, size in zip(left, a.shape, strict=True) if size == 1})
    b, right = _without(b, right, {label for label, size in zip(right, b.shape, strict=True) if size == 1})
    unshared = (set(left) ^ set(right)) - set(result)
    (a, left), (b, right) = _without(a, left, unshared), _without(b, right, unshared)
    summed = [label for label in left if label not in result]
    if not summed:
        # Widened for the sake of second derivatives, in which this broadcast becomes a sum.
        return (_arranged(widened(a), left, result) * _arranged(widened(b), right, result)).astype(a.dtype)
    batch = [label for label in result if label in left and label in right]
    inner_axes, batch_axes = (
        ([left.index(label) for label in group], [right.index(label) for label in group]) for group in (summed, batch)
    )
    free = [label for label in (*left, *right) if label not in summed and label not in batch]
    return _arranged(lax.dot_general(a, b, (inner_axes, batch_axes)), (*batch, *free), result)


def _sums_products(options: Mapping[str, Any]) -> bool:
    return any(label in options["right"] and label not in options["result"] for label in options["left"])


def _contraction_dtype(
    name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]
) -> dtypes.dtype:
    return (ONE_NUMERIC_DTYPE if _sums_products(options) else promotion.common)(name, participants, options)


def _contraction_node(signature: Signature) -> str:
    return "ViewBackward0" if _sums_products(dict(signature.options)) else "MulBackward0"


_GRADS = {
    "a": lambda grad, b, left, right, result: _contract(grad, jnp.conj(b), left=result, right=right, result=left),
    "b": lambda grad, a, left, right, result: _contract(jnp.conj(a), grad, left=left, right=result, result=right),
}
# Ops of their own, because autocast goes by name.
CONTRACT, TENSORDOT, OUTER = (
    Op(name, _contract, grads=_GRADS, promote=_contraction_dtype, widen=False, node=_contraction_node)
    for name in ("einsum", "tensordot", "outer")
)


def _cross(a: jax.Array, b: jax.Array, *, dim: int) -> jax.Array:
    if a.ndim != b.ndim:
        raise RuntimeError("linalg.cross: inputs must have the same number of dimensions.")
    axis = geometry.wrap_dim(dim, a.ndim)
    lengths = [x.shape[axis] if x.ndim else 1 for x in (a, b)]
    if lengths != [3, 3]:
        raise RuntimeError(
            f"linalg.cross: inputs dimension {dim} must have length 3. Got {lengths[0]} and {lengths[1]}"
        )
    geometry.broadcast_shapes(a.shape, b.shape)
    return jnp.roll(a, -1, axis) * jnp.roll(b, 1, axis) - jnp.roll(a, 1, axis) * jnp.roll(b, -1, axis)


CROSS = Op(
    "linalg_cross",
    _cross,
    grads={
        "a": lambda grad, b, dim: _cross(jnp.conj(b), grad, dim=dim),
        "b": lambda grad, a, dim: _cross(grad, jnp.conj(a), dim=dim),
    },
    promote=ONE_NUMERIC_DTYPE,
)


def check_outer(name: str, **vectors: Tensor) -> None:
    check_tensors(name, **vectors)
    for argument, vector in vectors.items():
        if vector.ndim != 1:
            raise RuntimeError(f"{name}: Expected 1-D argument {argument}, but got {vector.ndim}-D")


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix of all products of an element of one vector and an element of another."""
    check_outer("outer", self=input, vec2=vec2)
    return OUTER(input, vec2, left=(0,), right=(1,), result=(0, 1), out=out)


ger = outer


def _paired_dims(dims: Any, a: Tensor, b: Tensor) -> tuple[geometry.Shape, geometry.Shape]:
    if isinstance(dims, TensorBase):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()  # type: ignore[attr-defined]
    if isinstance(dims, Sequence):
        if len(dims) != 2:
            raise RuntimeError(f"tensordot expects dims to be an int or two lists of dims, but got dims={dims}")
        return geometry.wrap_dims(dims[0], a.ndim), geometry.wrap_dims(dims[1], b.ndim)
    count = operator.index(dims)
    if count < 0:
        raise RuntimeError(f"tensordot expects dims >= 0, but got dims={count}")
    if count > min(a.ndim, b.ndim):
        raise RuntimeError(f"tensordot expects dims < ndim_a or ndim_b, but got dims={count}")
    return tuple(range(a.ndim - count, a.ndim)), tuple(range(count))


def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Tensor | None = None) -> Tensor:
    """Sum products over the last `dims` dims of `a` and the first of `b`, or over two lists of dims."""
    check_tensors("tensordot", a=a, b=b)
    dims_a, dims_b = _paired_dims(dims, a, b)
    if len(dims_a) != len(dims_b):
        raise RuntimeError("both dimension lists should have same length")
    for first, second in zip(map(a.size, dims_a), map(b.size, dims_b), strict=True):
        if first != second and 1 not in (first, second):
            raise RuntimeError(f"contracted dimensions need to match, but first has size {first} and second {second}")
    partners = dict(zip(dims_b, dims_a, strict=True))
    left = tuple(range(a.ndim))
    right = tuple(partners.get(dim, a.ndim + dim) for dim in range(b.ndim))
    result = tuple(label for label in left + right if label not in dims_a)
    return TENSORDOT(a, b, left=left, right=right, result=result, out=out)


def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sum products over the last dim of both tensors. A 0-dim tensor simply multiplies the other."""
    check_tensors("inner", input=input, other=other)
    if not input.ndim or not other.ndim:
        left, right = tuple(range(input.ndim)), tuple(range(other.ndim))
        return OUTER(input, other, left=left, right=right, result=left + right, out=out)
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(
            "inner() the last dimension must match on both input tensors "
            f"but got shapes {list(input.shape)} and {list(other.shape)}"
        )
    return tensordot(input, other, ((-1,), (-1,)), out)


def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Kronecker product: a block for each element of `input`, holding `other` times that element."""
    check_tensors("kron", input=input, other=other)
    ndim = max(input.ndim, other.ndim)
    labels = tuple(range(2 * ndim))
    # With as many dims as the other, a 0-dim tensor has an equal say in the dtype.
    a, b = (x if x.ndim == ndim else x.reshape(*(1,) * (ndim - x.ndim), *x.shape) for x in (input, other))
    blocks = OUTER(a, b, left=labels[::2], right=labels[1::2], result=labels)
    shape = list(map(operator.mul, blocks.shape[::2], blocks.shape[1::2]))
    return deliver(blocks.reshape(shape), out, "kron")


@as_one_op("linalg_vecdot")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """`vdot` along one dim of two tensors that broadcast."""
    check_tensors("linalg.vecdot", x=x, y=y)
    if not x.dtype._differentiable or x.dtype is not y.dtype:
        raise RuntimeError(
            "linalg.vecdot: Expected x and y to have the same dtype, floating point or complex, "
            f"but found {x.dtype._label} and {y.dtype._label}"
        )
    return deliver(((x.conj() if x.dtype.is_complex else x) * y).sum(dim), out, "linalg.vecdot")


def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """The cross product of the 3-vectors along `dim`."""
    check_tensors("cross", input=input, other=other)
    return CROSS(input, other, dim=dim, out=out)


@as_one_op("cross")
def cross(input: Tensor, other: Tensor, dim: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """The cross product of the 3-vectors along `dim`, by default the first dim of size 3."""
    check_tensors("cross", input=input)
    if dim is None and 3 not in input.shape:
        raise RuntimeError("no dimension of size 3 in input")
    if dim is None:
        warn_once("Using torch.cross without specifying the dim arg is deprecated: pass dim.", caller_level())
    return linalg_cross(input, other, dim=input.shape.index(3) if dim is None else dim, out=out)


class Methods:
    cross = cross
    ger = outer = outer
    inner = inner
    kron = kron
