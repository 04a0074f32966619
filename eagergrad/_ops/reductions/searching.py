"""Find elements: nonzero ones, members of a set, and places in a sorted sequence."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any, Literal, overload

import jax
import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._backend.value_checks import require
from eagergrad._core import host
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.shaping import places

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["argwhere", "bucketize", "isin", "nonzero", "nonzero_static", "searchsorted"]

_FEW = 64  # up to this many candidates, comparing with each beats a search


def _search_vector(sequence: jax.Array, values: jax.Array, right: bool) -> jax.Array:
    method = "compare_all" if sequence.size <= _FEW else "scan"
    found = jnp.searchsorted(sequence, values, side="right" if right else "left", method=method)
    return jnp.where(jnp.isnan(values), sequence.size, found)


def _searchsorted(sequence: jax.Array, values: jax.Array, sorter: Any, *, right: bool, int32: bool) -> jax.Array:
    if sequence.ndim == 0:
        raise RuntimeError("torch.searchsorted(): boundaries tensor should have positive dimension, but got 0")
    if sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]:
        raise RuntimeError(
            "torch.searchsorted(): boundaries tensor should be 1 dimension or the first N-1 dimensions of boundaries "
            f"tensor and input value tensor must match, but got {list(sequence.shape)} and {list(values.shape)}"
        )
    if sorter is not None:
        if sorter.shape != sequence.shape:
            raise RuntimeError("torch.searchsorted(): boundary and sorter must have the same size")
        places.check_index_dtype("searchsorted", sorter)
        in_range = (sorter >= 0) & (sorter < sequence.shape[-1])
        require(in_range, RuntimeError, "torch.searchsorted(): sorter index out of range")
        sequence = places.along(sequence, sorter, -1).read(sequence)
    search: Any = functools.partial(_search_vector, right=right)
    for _ in range(sequence.ndim - 1):
        search = jax.vmap(search)
    return search(sequence, values).astype(jnp.int32 if int32 else jnp.int64)


def _isin(elements: jax.Array, candidates: jax.Array, *, invert: bool) -> jax.Array:
    if elements.dtype == jnp.bool_ or jnp.iscomplexobj(elements):
        raise RuntimeError(f"Unsupported input type encountered for isin(): {dtypes.from_numpy(elements.dtype)._label}")
    candidates = candidates.ravel()
    if candidates.size <= _FEW:
        found = (elements[..., None] == candidates).any(-1)
    else:
        ordered = jnp.sort(candidates)
        found = ordered.at[jnp.searchsorted(ordered, elements)].get(mode="clip") == elements
    return found != invert


def _nonzero_static(x: jax.Array, fill: jax.Array, *, size: int) -> jax.Array:
    if not x.ndim or not x.size:
        return jnp.full((size, x.ndim), fill, jnp.int64)
    # The element at which the running count first exceeds k is the kth nonzero one.
    running = jnp.cumsum((x != 0).ravel(), dtype=jnp.int32)
    flat = _search_vector(running, jnp.arange(size, dtype=jnp.int32), right=True)
    found = jnp.stack(jnp.unravel_index(flat, x.shape), -1).astype(jnp.int64)
    return jnp.where(flat[:, None] < x.size, found, fill)


SEARCHSORTED = Op("searchsorted", _searchsorted, promote=promotion.real, exact=("sorter",))
NONZERO_STATIC = Op("nonzero_static", _nonzero_static)
ISIN = Op("isin", _isin, promote=promotion.common)


@overload
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@overload
def nonzero(input: Tensor, *, as_tuple: bool) -> Any: ...
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Any:
    """The indices of the nonzero elements: one row for each, or with `as_tuple` one vector for each dim."""
    check_tensors("nonzero", input=input)
    mask = host.download(input) != 0
    if not as_tuple:
        return deliver(host.upload(np.argwhere(mask).copy(), input.device), out, "nonzero")
    if out is not None:
        raise TypeError("nonzero() does not support the out kwarg when as_tuple is True")
    return tuple(host.upload(each.copy(), input.device) for each in np.nonzero(np.atleast_1d(mask)))


def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1, out: Tensor | None = None) -> Tensor:
    """`nonzero`, cut or padded to `size` rows, so that it can be traced."""
    check_tensors("nonzero_static", input=input)
    if operator.index(size) < 0:
        raise RuntimeError("nonzero_static: 'size' must be an non-negative integer")
    return NONZERO_STATIC(input, operator.index(fill_value), size=operator.index(size), out=out)


def argwhere(input: Tensor) -> Tensor:
    """The indices of the nonzero elements, one row for each."""
    return nonzero(input)


def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | Number,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Where each value would be inserted to keep the last dim sorted: before equal elements, or to their right."""
    check_tensors("searchsorted", sorted_sequence=sorted_sequence)
    if side not in (None, "left", "right"):
        raise RuntimeError(f"torch.searchsorted(): side can only be 'left' or 'right' but got {side}")
    if right and side == "left":
        raise RuntimeError("torch.searchsorted(): side and right can't be set to opposites")
    return SEARCHSORTED(sorted_sequence, input, sorter, right=right or side == "right", int32=out_int32, out=out)


def bucketize(
    input: Tensor | Number,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The number of the bucket that each value falls in."""
    check_tensors("bucketize", boundaries=boundaries)
    if boundaries.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, but got dim({boundaries.ndim})")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right, out=out)


def isin(
    elements: Tensor | Number,
    test_elements: Tensor | Number,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Whether each element is among the test elements."""
    return ISIN(elements, test_elements, invert=invert, out=out)


class Methods:
    argwhere = argwhere
    nonzero = nonzero
    nonzero_static = nonzero_static
