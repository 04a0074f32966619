"""The elements of an array that an index tensor names. Gathers, scatters and their gradients share this."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax

from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.value_checks import require
from eagergrad._core.geometry import Shape, wrap_dim


class Places(NamedTuple):
    whole: Shape  # the array's shape
    frame: Shape  # the shape in which `key` indexes it
    key: tuple[Any, ...]
    shape: Shape  # of the named elements

    def read(self, x: jax.Array) -> jax.Array:
        if 0 in self.shape:
            return jnp.zeros(self.shape, x.dtype)
        return x.reshape(self.frame).at[self.key].get(mode="clip")

    def write(self, x: jax.Array, values: Any, how: str = "set") -> jax.Array:
        """`how` names a method of `Array.at`."""
        if 0 in self.shape:
            return x
        if x.dtype == jnp.bool_:
            how = {"add": "max", "multiply": "min"}.get(how, how)
        return getattr(x.reshape(self.frame).at[self.key], how)(values).reshape(self.whole)

    def spread(self, values: jax.Array) -> jax.Array:
        """Add values into zeros: the transpose of `read`."""
        return self.write(jnp.zeros(self.whole, values.dtype), values, "add")

    def hits(self) -> jax.Array:
        """How many times each element is named."""
        return self.spread(jnp.ones((), jnp.int32))


def _narrow(index: jax.Array, size: int) -> jax.Array:
    # JAX cannot transpose 64-bit indexing under a user's 32-bit `jax.jit`.
    return index.astype(jnp.int32 if size < 2**31 else jnp.int64)


def along(x: Any, index: jax.Array, dim: int) -> Places:
    """As in `gather`: `index` gives one coordinate, and its own position the others."""
    frame, axis = x.shape or (1,), wrap_dim(dim, x.ndim)
    key = [lax.broadcasted_iota(jnp.int32, index.shape, each) for each in range(index.ndim)]
    key[axis : axis + 1] = [_narrow(index, frame[axis])]
    return Places(x.shape, frame, tuple(key), index.shape)


def slices(x: Any, index: jax.Array, dim: int) -> Places:
    """As in `index_select`: whole slices across one dim."""
    frame, axis = x.shape or (1,), wrap_dim(dim, x.ndim)
    key = (*(slice(None),) * axis, _narrow(index.ravel(), frame[axis]))
    return Places(x.shape, frame, key, (*frame[:axis], index.size, *frame[axis + 1 :]))


def flat(x: Any, index: jax.Array, dim: None = None) -> Places:
    """As in `take`: positions in the flattened array."""
    size = math.prod(x.shape)
    return Places(x.shape, (size,), (_narrow(index, size),), index.shape)


def check_index_dtype(name: str, index: jax.Array) -> None:
    if index.dtype not in (jnp.int32, jnp.int64):
        raise RuntimeError(f"{name}(): Expected dtype int32/int64 for index, but got {index.dtype}")


def check_bounds(
    x: jax.Array, index: jax.Array, dim: int, error: type[Exception], *, from_end: bool = False, lead: str = ""
) -> None:
    """`from_end` allows negative indices, and `lead` opens the message."""
    axis = wrap_dim(dim, x.ndim)
    size = (x.shape or (1,))[axis]
    message = f"{lead}index {{}} is out of bounds for dimension {axis} with size {size}"
    if size == 0 and index.size:
        raise error(message.replace("{} ", ""))
    require((index >= (-size if from_end else 0)) & (index < size), error, message, index)


def check_flat_index(name: str, x: jax.Array, index: jax.Array) -> None:
    check_index_dtype(name, index)
    if x.size == 0 and index.size:
        raise IndexError(f"{name}(): tried to {name} elements of an empty tensor")
    message = f"out of range: tried to access index {{}} on a tensor of {x.size} elements."
    require((index >= -x.size) & (index < x.size), IndexError, message, index)


def check_vector_index(name: str, index: jax.Array) -> None:
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector, but got shape {list(index.shape)}")
    check_index_dtype(name, index)


def check_same_rank(index: jax.Array, other: jax.Array, role: str) -> None:
    if max(index.ndim, 1) != max(other.ndim, 1):
        raise RuntimeError(f"Index tensor must have the same number of dimensions as {role} tensor")


def overhang(index: jax.Array, other: jax.Array, apart_from: int | None = None) -> int | None:
    """The first dim in which `index` is larger than `other`."""
    sizes = enumerate(zip(index.shape or (1,), other.shape or (1,), strict=True))
    return next((axis for axis, (size, limit) in sizes if axis != apart_from and size > limit), None)
