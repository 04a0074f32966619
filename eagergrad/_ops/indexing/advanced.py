"""The kernels that read and write the elements that integer tensors or a mask pick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.arrays import cast, widened
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core import geometry, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import Spec


def _key(x: Any, indices: Sequence[jax.Array], dims: Shape) -> tuple[Any, ...]:
    # 32-bit indices where they fit: JAX cannot transpose 64-bit ones under a user's 32-bit `jax.jit`.
    picked = dict(zip(dims, (each.astype(jnp.int32) if x.size < 2**31 else each for each in indices), strict=True))
    return tuple(picked.get(dim, slice(None)) for dim in range(x.ndim))


def _around_picks(values: Sequence[int], dims: Shape) -> tuple[Shape, Shape]:
    """The sizes or strides of the dims that are not indexed: those before the picked ones in the result, and after."""
    rest = tuple(value for dim, value in enumerate(values) if dim not in dims)
    adjacent = dims[-1] - dims[0] + 1 == len(dims)
    split = dims[0] if adjacent else 0
    return rest[:split], rest[split:]


def _result_shape(x: Any, indices: Sequence[Any], dims: Shape) -> Shape:
    try:
        picked = geometry.broadcast_shapes(*(index.shape for index in indices))
    except RuntimeError:
        shapes = ", ".join(str(list(index.shape)) for index in indices)
        raise IndexError(
            f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
        ) from None
    if 0 not in picked and any(x.shape[dim] == 0 for dim in dims):
        raise IndexError("index is out of bounds for dimension with size 0")
    before, after = _around_picks(x.shape, dims)
    return (*before, *picked, *after)


def _result_strides(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """The result keeps the order that its dims have in the indexed tensor and in the indices."""
    x, *indices = operands
    before, after = _around_picks(x.strides, options["dims"])
    picked = shape[len(before) : len(shape) - len(after)]
    votes = [(*before, *[0] * len(picked), *after)]
    votes += [(*[0] * len(before), *layouts.broadcast_strides(index, picked), *[0] * len(after)) for index in indices]
    return layouts.strides_by_vote(votes, shape)


def _require_in_range(x: jax.Array, indices: Sequence[jax.Array], dims: Shape) -> jax.Array:
    """Also returns whether they all are."""
    all_valid = jnp.asarray(True)
    for number, (dim, index) in enumerate(zip(dims, indices, strict=True)):
        size = x.shape[dim]
        valid = (index >= -size) & (index < size)
        require(valid, IndexError, f"index {{}} is out of bounds for dimension {number} with size {size}", index)
        all_valid &= valid.all()
    return all_valid


def _gather(x: jax.Array, indices: Sequence[jax.Array], dims: Shape) -> jax.Array:
    shape = _result_shape(x, indices, dims)
    return jnp.zeros(shape, x.dtype) if 0 in shape else x[_key(x, indices, dims)]


def _index(x: jax.Array, *indices: jax.Array, dims: Shape) -> jax.Array:
    result = _gather(x, indices, dims)
    if result.size:
        _require_in_range(x, indices, dims)
    return result


def _index_grad(grad: jax.Array, x_like: Any, indices: Sequence[jax.Array], dims: Shape) -> jax.Array:
    zeros = jnp.zeros(x_like.shape, grad.dtype)
    return zeros.at[_key(x_like, indices, dims)].add(grad) if grad.size else zeros


def _index_put(x: jax.Array, values: jax.Array, *indices: jax.Array, dims: Shape, accumulate: bool) -> jax.Array:
    shape = _result_shape(x, indices, dims)
    if not geometry.is_expandable(jnp.shape(values), shape):
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(values.shape)} cannot be broadcast to indexing result "
            f"of shape {list(shape)}"
        )
    if 0 in shape:
        return x
    # One bad index sends all of them out of range, so a refused write changes nothing.
    first = jnp.where(_require_in_range(x, indices, dims), indices[0], x.shape[dims[0]])
    target = widened(x) if accumulate else x
    places = target.at[_key(x, (first, *indices[1:]), dims)]
    combine = places.set if not accumulate else places.max if x.dtype == jnp.bool_ else places.add
    return cast(combine(jnp.broadcast_to(cast(values, target.dtype), shape), mode="drop"), x.dtype)


def _put_target_grad(grad: jax.Array, indices: Sequence[jax.Array], dims: Shape, accumulate: bool) -> jax.Array:
    return grad if accumulate or not grad.size else grad.at[_key(grad, indices, dims)].set(0)


def _repeats(x_like: Any, indices: Sequence[jax.Array], dims: Shape, accumulate: bool) -> Any:
    return (jnp.zeros(x_like.shape, jnp.int32).at[_key(x_like, indices, dims)].add(1) > 1) & (not accumulate)


def _aligned(mask: jax.Array, ndim: int, dim: int) -> jax.Array:
    """A mask over the dims from `dim` on, shaped to broadcast."""
    return mask.astype(bool).reshape(mask.shape + (1,) * (ndim - dim - mask.ndim))


def _mask_put(x: jax.Array, value: jax.Array, mask: jax.Array, *, dim: int, accumulate: bool) -> jax.Array:
    value = cast(value, x.dtype).reshape(())
    return jnp.where(_aligned(mask, x.ndim, dim), x + value if accumulate else value, x)


def _mask_put_target_grad(grad: jax.Array, mask: jax.Array, dim: int, accumulate: bool) -> jax.Array:
    return grad if accumulate else jnp.where(_aligned(mask, grad.ndim, dim), 0, grad)


INDEX = Op("index", _index, grads={"x": _index_grad}, layout=_result_strides)
INDEX_PUT = Op(
    "index_put",
    _index_put,
    grads={"x": _put_target_grad, "values": lambda grad, indices, dims: _gather(grad, indices, dims)},
    kink=Kink("a value overwritten through a repeated index gets the gradient in PyTorch, and 0 in JAX", _repeats),
)
# One value goes everywhere, so the positions are never needed on the host, and the write can be traced.
MASK_PUT = Op(
    "index_put",
    _mask_put,
    grads={
        "x": _mask_put_target_grad,
        "value": lambda grad, mask, dim: jnp.where(_aligned(mask, grad.ndim, dim), grad, 0).sum(),
    },
)
