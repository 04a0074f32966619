"""Write single elements: the inverses of `gather`, `take` and `masked_select`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._backend.value_checks import require
from eagergrad._backend.warn_once import warn_once
from eagergrad._core.geometry import broadcast_shapes, wrap_dim
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, in_place
from eagergrad._ops.reductions.dims import Axis, one_dim
from eagergrad._ops.shaping import places, writes

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["masked_scatter", "put", "scatter", "scatter_add", "scatter_reduce"]


def _check_scatter(name: str, x: jax.Array, index: jax.Array, source: jax.Array | None, dim: int) -> None:
    axis = wrap_dim(dim, x.ndim)
    if source is not None and source.dtype != x.dtype:
        raise RuntimeError(f"{name}(): Expected self.dtype to be equal to src.dtype, got {x.dtype} and {source.dtype}")
    if index.size == 0:
        return
    places.check_index_dtype(name, index)
    places.check_same_rank(index, x, "self")
    expected = (
        f"Expected index {list(index.shape)} to be no larger than self {list(x.shape)} apart from dimension {axis}"
    )
    too_large = places.overhang(index, x, axis) is not None
    if source is not None:
        places.check_same_rank(index, source, "src")
        expected += f" and to be no larger size than src {list(source.shape)}"
        too_large |= places.overhang(index, source) is not None
    if too_large:
        raise RuntimeError(expected)
    places.check_bounds(x, index, dim, RuntimeError)


def _check_scatter_value(name: str, x: jax.Array, index: jax.Array, value: jax.Array, dim: int) -> None:
    writes.check_fill_value(name, x, value)
    _check_scatter(name, x, index, None, dim)


def _check_put(name: str, x: jax.Array, index: jax.Array, source: jax.Array, dim: None) -> None:
    writes.check_same_dtype(name, x, source)
    if source.size != index.size:
        raise IndexError(
            f"{name}(): Expected source and index to have the same number of elements, "
            f"but got source.numel() = {source.size}, index.numel() = {index.size}"
        )
    places.check_flat_index(name, x, index)


def _turns(mask: jax.Array) -> jax.Array:
    """For each true element, how many come before it."""
    return jnp.maximum(jnp.cumsum(mask.ravel(), dtype=jnp.int32) - 1, 0).reshape(mask.shape)


def _masked_scatter(x: jax.Array, mask: jax.Array, source: jax.Array) -> jax.Array:
    if mask.dtype != jnp.bool_:
        label = dtypes.from_numpy(mask.dtype)._label
        raise RuntimeError(f"masked_scatter_ only supports boolean masks, but got mask with dtype {label}")
    writes.check_same_dtype("masked_scatter", x, source)
    mask = jnp.broadcast_to(mask, broadcast_shapes(x.shape, mask.shape))
    require(mask.sum() <= source.size, RuntimeError, "Number of elements of source < number of ones in mask")
    return jnp.where(mask, places.flat(source, _turns(mask)).read(source) if source.size else x, x)


def _masked_source_grad(grad: jax.Array, mask: jax.Array, source_like: Any) -> jax.Array:
    if 0 in source_like.shape:
        return jnp.zeros(source_like.shape, grad.dtype)
    return places.flat(source_like, _turns(jnp.broadcast_to(mask, grad.shape))).spread(jnp.where(mask, grad, 0))


_TENSOR = writes.Indexing(places.along, _check_scatter)
_VALUE = writes.Indexing(places.along, _check_scatter_value)
_FLAT = writes.Indexing(places.flat, _check_put)

SCATTER, SCATTER_VALUE = (
    writes.overwriting("scatter", _TENSOR),
    writes.overwriting("scatter", _VALUE, node="ScatterBackward1"),
)
SCATTER_ADD = writes.adding("scatter_add", _TENSOR)
SCATTER_REDUCE = writes.reducing("scatter_reduce", _TENSOR)
PUT, PUT_ADD = (declare("put", _FLAT, layout=writes.like_target) for declare in (writes.overwriting, writes.adding))
MASKED_SCATTER = Op(
    "masked_scatter",
    _masked_scatter,
    grads={"x": lambda grad, mask: jnp.where(mask, 0, grad), "source": _masked_source_grad},
)


def scatter(
    input: Tensor,
    dim: int | None = None,
    index: Tensor | None = None,
    src: Tensor | Number | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """Write a tensor, or one value, at the places that `gather` would read. `reduce` is "add" or "multiply"."""
    check_tensors("scatter", input=input, index=index)
    if (src is None) == (value is None):
        raise TypeError("scatter() received an invalid combination of arguments: pass either src or value")
    dim, source = one_dim("scatter", numpy, dim), value if src is None else src
    is_tensor = isinstance(src, TensorBase)
    if reduce is None:
        return (SCATTER if is_tensor else SCATTER_VALUE)(input, index, source, dim=dim, out=out)
    if reduce not in ("add", "multiply"):
        raise RuntimeError("scatter(): reduce argument must be either add or multiply.")
    if is_tensor:
        warn_once(
            "The reduce argument of torch.scatter with Tensor src is deprecated: use scatter_reduce.", caller_level()
        )
    reduce = "sum" if reduce == "add" else "prod"
    if not is_tensor:
        source = input.new_full((), source).expand(index.shape)  # type: ignore[arg-type, union-attr]
    return SCATTER_REDUCE[reduce](input, index, source, dim=dim, reduce=reduce, include_self=True, out=out)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None) -> Tensor:
    """As `scatter`, but adding."""
    check_tensors("scatter_add", input=input, index=index, src=src)
    return SCATTER_ADD(input, index, src, None, dim=dim, out=out)


def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """As `scatter`, but what meets at one place is reduced: by "sum", "prod", "mean", "amax" or "amin"."""
    check_tensors("scatter_reduce", input=input, index=index, src=src)
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in SCATTER_REDUCE:
        raise RuntimeError(f"reduce argument must be either sum, prod, mean, amax or amin, got {reduce}")
    return SCATTER_REDUCE[reduce](input, index, src, dim=dim, reduce=reduce, include_self=include_self, out=out)


def _put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool, out: Any) -> Tensor:
    check_tensors("put", input=input, index=index, source=source)
    return PUT_ADD(input, index, source, None, out=out) if accumulate else PUT(input, index, source, out=out)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write, or add, at these positions of the flattened input."""
    return _put(input, index, source, accumulate, None)


def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """`put`, in place."""
    return _put(input, index, source, accumulate, IN_PLACE)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Where the mask is true, take the source's elements one after another."""
    check_tensors("masked_scatter", input=input, mask=mask, source=source)
    return MASKED_SCATTER(input, mask, source)


def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter`, in place."""
    check_tensors("masked_scatter_", mask=mask, source=source)
    return MASKED_SCATTER(input, mask, source, out=IN_PLACE)


class Methods:
    masked_scatter, masked_scatter_ = masked_scatter, masked_scatter_
    put, put_ = put, put_
    scatter, scatter_ = scatter, in_place(scatter)
    scatter_add, scatter_add_ = scatter_add, in_place(scatter_add)
    scatter_reduce, scatter_reduce_ = scatter_reduce, in_place(scatter_reduce)
