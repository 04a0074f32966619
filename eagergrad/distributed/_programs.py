"""What each collective computes, as a JAX function of one rank's arrays. Small arrays of one dtype travel together."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

AXIS = "ranks"
_MOST_BYTES_PACKED = 2**20  # copying a larger array in and out costs more than a message of its own
Program = Callable[..., list[jax.Array]]


class ReduceOp(enum.Enum):
    """How a reduction combines the ranks' values: `SUM`, `AVG`, `PRODUCT`, `MIN`, `MAX`, `BAND`, `BOR` or `BXOR`."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]  # PyTorch's name for the class of the members

_COLLECTIVES: dict[ReduceOp, Any] = {ReduceOp.SUM: lax.psum, ReduceOp.MIN: lax.pmin, ReduceOp.MAX: lax.pmax}
# XLA has no collective for these.
_FOLDS: dict[ReduceOp, Any] = {
    ReduceOp.PRODUCT: jnp.multiply,
    ReduceOp.BAND: jnp.bitwise_and,
    ReduceOp.BOR: jnp.bitwise_or,
    ReduceOp.BXOR: jnp.bitwise_xor,
}


def _packed(send: Callable[[jax.Array], jax.Array], arrays: Sequence[jax.Array], kept_dims: int = 0) -> list[jax.Array]:
    """Apply `send` to each message: arrays that are flattened after their first `kept_dims`, and joined there."""
    results: dict[int, jax.Array] = {}
    messages: dict[Any, dict[int, tuple[int, ...]]] = {}
    for place, array in enumerate(arrays):
        is_small = array.size * array.dtype.itemsize <= _MOST_BYTES_PACKED
        messages.setdefault(array.dtype.name if is_small else place, {})[place] = array.shape[kept_dims:]
    for shapes in messages.values():
        sizes = [math.prod(shape) for shape in shapes.values()]
        flat = [arrays[p].reshape(*arrays[p].shape[:kept_dims], size) for p, size in zip(shapes, sizes, strict=True)]
        parts = jnp.split(send(jnp.concatenate(flat, -1)), np.cumsum(sizes[:-1]), -1)
        for (place, shape), part in zip(shapes.items(), parts, strict=True):
            results[place] = part.reshape(*part.shape[:-1], *shape)
    return [results[place] for place in range(len(arrays))]


def _reduced(x: jax.Array, op: ReduceOp) -> jax.Array:
    if x.dtype == jnp.bool_:
        return _reduced(x.astype(jnp.int32), op) != 0
    if op is ReduceOp.AVG:
        return _reduced(x / lax.axis_size(AXIS), ReduceOp.SUM)  # dividing first keeps half precision from overflowing
    if op in _COLLECTIVES:
        return _COLLECTIVES[op](x, AXIS)
    return functools.reduce(_FOLDS[op], jnp.unstack(lax.all_gather(x, AXIS)))


def all_reduce(*arrays: jax.Array, op: ReduceOp) -> list[jax.Array]:
    return _packed(functools.partial(_reduced, op=op), arrays)


def broadcast(*arrays: jax.Array, root: int) -> list[jax.Array]:
    def send(x: jax.Array) -> jax.Array:
        """A sum of integers, which keeps every bit."""
        bits = x.view(f"uint{8 * min(x.dtype.itemsize, 8)}")
        return _reduced(jnp.where(lax.axis_index(AXIS) == root, bits, 0), ReduceOp.SUM).view(x.dtype)

    return _packed(send, arrays)


def all_gather(*arrays: jax.Array) -> list[jax.Array]:
    """Each result has a new first dim, with a row for each rank."""
    return _packed(lambda x: lax.all_gather(x, AXIS), arrays)


def reduce_scatter(*arrays: jax.Array, op: ReduceOp) -> list[jax.Array]:
    """Each array has a row for each rank, which receives the reduction of its own."""

    def send(x: jax.Array) -> jax.Array:
        if op in (ReduceOp.SUM, ReduceOp.AVG) and jnp.issubdtype(x.dtype, jnp.floating):
            return lax.psum_scatter(x / len(x) if op is ReduceOp.AVG else x, AXIS)
        return _reduced(x, op)[lax.axis_index(AXIS)]

    return _packed(send, arrays, kept_dims=1)


def all_to_all(*arrays: jax.Array) -> list[jax.Array]:
    """Row `i` of each array goes to rank `i`, and row `i` of its result comes from there."""
    return _packed(lambda x: lax.all_to_all(x, AXIS, 0, 0), arrays, kept_dims=1)


def carry(array: jax.Array, *, route: tuple[int, int]) -> list[jax.Array]:
    """The second rank of the route receives the array of the first."""
    return [lax.ppermute(array, AXIS, [route])]
