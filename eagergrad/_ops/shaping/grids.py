"""Grids of coordinates, and tuples of elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import host
from eagergrad._core.geometry import Shape, contiguous_strides
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.shaping.gathering import TAKE
from eagergrad._ops.shaping.joining import some_tensors, stack

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cartesian_prod", "combinations", "meshgrid", "unravel_index"]


def _unravel_index(indices: jax.Array, *, shape: Shape) -> jax.Array:
    flat = indices.astype(jnp.int64)
    return jnp.stack([flat // step % size for step, size in zip(contiguous_strides(shape), shape, strict=True)])


UNRAVEL_INDEX = Op("unravel_index", _unravel_index)


def _check_vector(tensor: Tensor) -> None:
    if tensor.ndim != 1:
        raise RuntimeError(f"Expect a 1D vector, but got shape {list(tensor.shape)}")


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Views of each vector, expanded over the grid that they span. "xy" indexing swaps the first two dims."""
    vectors = some_tensors(
        "meshgrid", tensors[0] if len(tensors) == 1 and type(tensors[0]) in (list, tuple) else tensors
    )
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'torch.meshgrid: indexing must be one of "xy" or "ij", but received: {indexing}')
    for vector in vectors:
        if vector.ndim > 1:
            raise RuntimeError(f"torch.meshgrid: Expected 0D or 1D tensor, but got shape {list(vector.shape)}")
        if vector.dtype is not vectors[0].dtype:
            raise RuntimeError("meshgrid expects all tensors to have the same dtype")
        if vector.device is not vectors[0].device:
            raise RuntimeError("meshgrid expects all tensors to have the same device")
    if indexing is None:
        warn_once("torch.meshgrid: it will be required to pass the indexing argument, now 'ij'.", caller_level())
    owners = list(range(len(vectors)))  # the vector that varies along each dim
    if indexing == "xy":
        owners[:2] = reversed(owners[:2])
    shape = [vectors[owner].numel() for owner in owners]
    return tuple(
        vector.view([vector.numel() if owner == number else 1 for owner in owners]).expand(shape)
        for number, vector in enumerate(vectors)
    )


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """One row for each way to take an element from every vector."""
    for tensor in some_tensors("cartesian_prod", tensors):
        _check_vector(tensor)
    return tensors[0] if len(tensors) == 1 else stack(meshgrid(*tensors, indexing="ij"), -1).reshape(-1, len(tensors))


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """One row for each way to choose `r` elements of a vector."""
    check_tensors("combinations", input=input)
    _check_vector(input)
    if r < 0:
        raise RuntimeError(f"Expect a non-negative number, but got {r}")
    if r == 0:
        return input.new_zeros(0)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    index = np.fromiter(itertools.chain.from_iterable(choose(range(len(input)), r)), np.int64).reshape(-1, r)
    return TAKE(input, host.upload(index, input.device))


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """The coordinates, in a tensor of this shape, of positions in its flattened form. Positions wrap round."""
    check_tensors("unravel_index", indices=indices)
    if indices.dtype._category != dtypes.INTEGER:
        raise TypeError(f"expected 'indices' to be integer tensor, but got {indices.dtype}")
    sizes = integers((shape,))
    if min(sizes, default=0) < 0:
        raise ValueError(f"'shape' cannot have negative values, but got {sizes}")
    if indices.numel() and not math.prod(sizes):
        raise RuntimeError(f"ZeroDivisionError: a tensor of shape {list(sizes)} has no positions")
    return UNRAVEL_INDEX(indices, shape=sizes).unbind() if sizes else ()
