"""Write whole slices: the inverses of `index_select`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._core.geometry import wrap_dim
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType
from eagergrad._ops.forms import check_tensors, in_place
from eagergrad._ops.pointwise.masking import fill_copies, fills_copies
from eagergrad._ops.shaping import places, writes

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["index_add", "index_copy", "index_fill", "index_reduce"]


def _check_source(
    name: str, x: jax.Array, index: jax.Array, source: jax.Array, dim: int, miscount: type[Exception]
) -> None:
    axis = wrap_dim(dim, x.ndim)
    places.check_vector_index(name, index)
    writes.check_same_dtype(name, x, source)
    ours, theirs = x.shape or (1,), source.shape or (1,)
    if axis < len(theirs) and theirs[axis] != index.size:
        raise miscount(
            f"{name}(): Number of indices ({index.size}) should be equal to source.size(dim) ({theirs[axis]})"
        )
    if theirs != (*ours[:axis], index.size, *ours[axis + 1 :]):
        raise RuntimeError(
            f"{name}(): source tensor shape must match self tensor shape, excluding the specified dimension. "
            f"Got self.shape = {list(x.shape)} source.shape = {list(source.shape)}"
        )


def _check_copy(name: str, x: jax.Array, index: jax.Array, source: jax.Array, dim: int) -> None:
    _check_source(name, x, index, source, dim, IndexError)
    places.check_bounds(x, index, dim, IndexError)


def _check_accumulate(name: str, x: jax.Array, index: jax.Array, source: jax.Array, dim: int) -> None:
    _check_source(name, x, index, source, dim, RuntimeError)
    # PyTorch's CPU kernel hands these cases to `scatter_add`, which raises another class.
    scatters = name == "index_add" and x.ndim > 1 and wrap_dim(dim, x.ndim) in (0, x.ndim - 1)
    places.check_bounds(x, index, dim, RuntimeError if scatters else IndexError, lead="index out of range in self: ")


def _filled(x: Any, index: jax.Array, dim: int) -> jax.Array:
    """A mask that broadcasts against `x`. Through it a repeated index counts once."""
    axis = wrap_dim(dim, x.ndim)
    shape = tuple(size if each == axis else 1 for each, size in enumerate(x.shape))
    return places.slices(jax.ShapeDtypeStruct(shape, x.dtype), index, dim).hits() > 0


def _index_fill(x: jax.Array, index: jax.Array, value: jax.Array, *, dim: int) -> jax.Array:
    places.check_vector_index("index_fill", index)
    writes.check_fill_value("index_fill", x, value)
    places.check_bounds(x, index, dim, IndexError, from_end=True)
    return jnp.where(_filled(x, index, dim), cast(value, x.dtype), x)


def _fill_node(signature: Signature) -> str:
    return f"IndexFillBackward{int(isinstance(signature.operands[2], TensorType))}"


_ACCUMULATE = writes.Indexing(places.slices, _check_accumulate)
INDEX_COPY = writes.overwriting("index_copy", writes.Indexing(places.slices, _check_copy))
INDEX_ADD = writes.adding("index_add", _ACCUMULATE)
INDEX_REDUCE = writes.reducing("index_reduce", _ACCUMULATE, ("mean", "prod", "amax", "amin"))
INDEX_FILL = Op(
    "index_fill",
    _index_fill,
    grads={
        "x": lambda grad, index, dim: jnp.where(_filled(grad, index, dim), 0, grad),
        "value": lambda grad, index, dim: jnp.where(_filled(grad, index, dim), grad, 0),
    },
    node=_fill_node,
    layout=writes.like_target,
)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """Add the slices of `alpha * source` at these indices of a dim."""
    check_tensors("index_add", input=input, index=index, source=source)
    return INDEX_ADD(input, index, source, None if type(alpha) is int and alpha == 1 else alpha, dim=dim, out=out)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Write the slices of `source` at these indices of a dim."""
    check_tensors("index_copy", input=input, index=index, source=source)
    return INDEX_COPY(input, index, source, dim=dim, out=out)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """Fill the slices at these indices of a dim with one value."""
    check_tensors("index_fill", input=input, index=index)
    return INDEX_FILL(input, index, value, dim=dim)


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """`index_fill`, in place."""
    check_tensors("index_fill_", index=index)
    if 0 in input._spec.strides and fills_copies(input, value):
        axis = wrap_dim(dim, input.ndim)
        blank = input.new_zeros(
            [size if each == axis else 1 for each, size in enumerate(input.shape)], dtype=dtypes.bool_
        )
        return fill_copies("index_fill_", input, INDEX_FILL(blank, index, True, dim=dim), value)
    return INDEX_FILL(input, index, value, dim=dim, out=IN_PLACE)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """As `index_add`, but the slices that meet are reduced by "prod", "mean", "amax" or "amin"."""
    check_tensors("index_reduce", input=input, index=index, source=source)
    if reduce not in INDEX_REDUCE:
        raise RuntimeError(f"index_reduce(): Expected reduce to be one of prod, mean, amax or amin but got {reduce}.")
    return INDEX_REDUCE[reduce](input, index, source, dim=dim, reduce=reduce, include_self=include_self, out=out)


class Methods:
    index_add, index_add_ = index_add, in_place(index_add)
    index_copy, index_copy_ = index_copy, in_place(index_copy)
    index_fill, index_fill_ = index_fill, index_fill_
    index_reduce, index_reduce_ = index_reduce, in_place(index_reduce)
