"""Read and write the elements that integer tensors pick."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.arrays import cast
from eagergrad._backend.value_checks import require
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape


def _key(x: Any, indices: Sequence[jax.Array], dims: Shape) -> tuple[Any, ...]:
    # 32-bit indices where they fit: JAX cannot transpose 64-bit ones under a user's 32-bit `jax.jit`.
    picked = dict(zip(dims, (each.astype(jnp.int32) if x.size < 2**31 else each for each in indices), strict=True))
    return tuple(picked.get(dim, slice(None)) for dim in range(x.ndim))


def _check(x: jax.Array, indices: Sequence[jax.Array], dims: Shape) -> None:
    try:
        shape = geometry.broadcast_shapes(*(index.shape for index in indices))
    except RuntimeError:
        shapes = ", ".join(str(list(index.shape)) for index in indices)
        raise IndexError(
            f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
        ) from None
    for number, (dim, index) in enumerate(zip(dims, indices, strict=True)) if 0 not in shape else ():
        size = x.shape[dim]
        if size == 0:
            raise IndexError("index is out of bounds for dimension with size 0")
        message = f"index {{}} is out of bounds for dimension {number} with size {size}"
        require((index >= -size) & (index < size), IndexError, message, index)


def _index(x: jax.Array, *indices: jax.Array, dims: Shape) -> jax.Array:
    _check(x, indices, dims)
    return x[_key(x, indices, dims)]


def _index_grad(grad: jax.Array, x_like: Any, indices: Sequence[jax.Array], dims: Shape) -> jax.Array:
    return jnp.zeros(x_like.shape, grad.dtype).at[_key(x_like, indices, dims)].add(grad)


def _index_put(x: jax.Array, values: jax.Array, *indices: jax.Array, dims: Shape, accumulate: bool) -> jax.Array:
    _check(x, indices, dims)
    key = _key(x, indices, dims)
    shape = jax.eval_shape(lambda: x[key]).shape
    if not geometry.is_expandable(jnp.shape(values), shape):
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(values.shape)} cannot be broadcast to indexing result "
            f"of shape {list(shape)}"
        )
    values = jnp.broadcast_to(cast(values, x.dtype), shape)
    return x.at[key].add(values) if accumulate else x.at[key].set(values)


def _put_target_grad(grad: jax.Array, indices: Sequence[jax.Array], dims: Shape, accumulate: bool) -> jax.Array:
    return grad if accumulate else grad.at[_key(grad, indices, dims)].set(0)


def _repeats(x_like: Any, indices: Sequence[jax.Array], dims: Shape, accumulate: bool) -> Any:
    return (jnp.zeros(x_like.shape, jnp.int32).at[_key(x_like, indices, dims)].add(1) > 1) & (not accumulate)


INDEX = Op("index", _index, grads={"x": _index_grad})
INDEX_PUT = Op(
    "index_put",
    _index_put,
    grads={"x": _put_target_grad, "values": lambda grad, indices, dims: grad[_key(grad, indices, dims)]},
    kink=Kink("a value overwritten through a repeated index gets the gradient in PyTorch, and 0 in JAX", _repeats),
)
