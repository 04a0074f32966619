"""Sorting. It is always stable, and NaN is the largest value."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import check_flags, check_tensors, named_result
from eagergrad._ops.reductions.dims import Axis, check_real, lanes, one_dim, positions
from eagergrad._ops.reductions.picking import picks_many

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["argsort", "msort", "sort", "topk"]


def order(x: jax.Array, axis: int, descending: bool = False) -> jax.Array:
    """The indices that sort `x`."""
    x, indices = lax.stop_gradient(x), positions(x, axis)
    if not descending:
        return lax.sort_key_val(x, indices, axis)[1]
    # Reversed before and after, equal elements keep their order.
    return jnp.flip(lax.sort_key_val(jnp.flip(x, axis), jnp.flip(indices, axis), axis)[1], axis)


def _argsort(x: jax.Array, *, dim: int, descending: bool) -> jax.Array:
    check_real("argsort", x)
    return order(*lanes(x, dim), descending).astype(jnp.int64).reshape(x.shape)


def _top(x: jax.Array, axis: int, k: int, largest: bool) -> jax.Array:
    if x.dtype == jnp.bool_:
        raise RuntimeError("topk does not support bool dtypes")
    if not 0 <= k <= x.shape[axis]:
        raise RuntimeError(f"selected index k out of range: k is {k}, and the dim has size {x.shape[axis]}")
    keys = lax.stop_gradient(jnp.moveaxis(x, axis, -1))
    if jnp.issubdtype(x.dtype, jnp.floating):
        # XLA ranks a NaN by its sign bit. It also has a fast path for float32 alone.
        keys = jnp.where(jnp.isnan(keys), jnp.nan, keys).astype(jnp.promote_types(x.dtype, jnp.float32))
        keys = keys if largest else -keys
    elif not largest:
        keys = ~keys
    return jnp.moveaxis(lax.top_k(keys, k)[1], -1, axis)


SORT, TOPK = picks_many("sort", order), picks_many("topk", _top)
ARGSORT = Op("argsort", _argsort)
_SORT_RESULT, _TOPK_RESULT = named_result("sort", "values", "indices"), named_result("topk", "values", "indices")


def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    out: Any = None,
    **numpy: Unpack[Axis],
) -> return_types.sort:
    """The values in order along a dim, and the indices that they had.

    Args:
        descending: put the largest first.
        stable: keep equal elements in their order.

    Example:
        >>> values, indices = torch.sort(torch.tensor([30, 10, 20]))
        >>> values, indices
        (tensor([10, 20, 30]), tensor([1, 2, 0]))
    """
    check_tensors("sort", input=input)
    if type(descending) is not bool:
        check_flags("sort", descending=descending)
    return _SORT_RESULT(*SORT(input, dim=one_dim("sort", numpy, dim, -1), how=(descending,), out=out))


def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """The indices that sort the tensor along a dim."""
    check_tensors("argsort", input=input)
    if type(descending) is not bool:
        check_flags("argsort", descending=descending)
    return ARGSORT(input, dim=one_dim("argsort", numpy, dim, -1), descending=descending, out=out)


def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The values in order along the first dim."""
    return deliver(sort(input, 0).values, out, "msort")


def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Any = None,
    **numpy: Unpack[Axis],
) -> return_types.topk:
    """The `k` largest or smallest values along a dim, always in order, and their indices.

    Both results have the input's shape, with size `k` in that dim.

    Example:
        >>> values, indices = torch.topk(torch.tensor([10, 40, 20, 30]), k=2)
        >>> values, indices
        (tensor([40, 30]), tensor([1, 3]))
    """
    check_tensors("topk", input=input)
    if type(largest) is not bool or type(sorted) is not bool:
        check_flags("topk", largest=largest, sorted=sorted)
    return _TOPK_RESULT(*TOPK(input, dim=one_dim("topk", numpy, dim, -1), how=(operator.index(k), largest), out=out))


class Methods:
    argsort = argsort
    msort = msort
    sort = sort
    topk = topk
