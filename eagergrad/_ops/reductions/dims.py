"""The `dim` and `keepdim` arguments that reductions share, and NumPy's names for them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape, wrap_dim, wrap_dims
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_flags, check_tensors

Dims = int | Sequence[int] | None


class Axis(TypedDict, total=False):
    """NumPy's name for `dim`, taken as `**numpy: Unpack[Axis]`."""

    axis: Dims


class AxisAndKeepdims(Axis, total=False):
    """NumPy's names for `dim` and `keepdim`."""

    keepdims: bool


def respelled(name: str, numpy: Axis, dim: Any, default: int | None = None) -> Any:
    """`dim`, or what the caller passed as `axis`. `default` is the value of a `dim` that was not passed."""
    for keyword in numpy:
        if keyword != "axis" or dim != default:
            raise TypeError(f"{name}() got an unexpected keyword argument '{keyword}'")
    return numpy.get("axis", dim)


def respelled_pair(
    name: str, numpy: AxisAndKeepdims, dim: Any, keepdim: bool, default: int | None = None
) -> tuple[Any, bool]:
    """As `respelled`, for `dim` and `keepdim`."""
    if type(keepdim) is not bool:
        check_flags(name, keepdim=keepdim)
    others: Any = {keyword: value for keyword, value in numpy.items() if keyword != "keepdims" or keepdim}
    return respelled(name, others, dim, default), numpy.get("keepdims", keepdim)


def one_dim(name: str, numpy: Axis, dim: Any, default: int | None = None) -> int:
    """The single dim that a function needs, under either name."""
    if numpy:
        dim = respelled(name, numpy, dim, default)
    if dim is None:
        raise TypeError(f"{name}() missing required argument 'dim'")
    return operator.index(dim)


def hashable(dim: Any) -> int | Shape | None:
    if dim is None or type(dim) is int:
        return dim
    if isinstance(dim, Iterable) and getattr(dim, "ndim", None) != 0:
        return tuple(map(operator.index, dim))
    if type(dim) is bool:  # `x.sum(True)` was surely meant as `keepdim`
        raise TypeError("received an invalid combination of arguments: argument 'dim' must be int, not bool")
    return operator.index(dim)


def reduce_by(op: Op, input: Any, dim: Dims, keepdim: bool, numpy: AxisAndKeepdims, **options: Any) -> Any:
    """Call a reduction with the user's arguments."""
    if not isinstance(input, TensorBase):
        check_tensors(op.name, input=input)
    if numpy:
        dim, keepdim = respelled_pair(op.name, numpy, dim, keepdim)
    if type(keepdim) is not bool:
        check_flags(op.name, keepdim=keepdim)
    return op(input, dim=hashable(dim), keepdim=keepdim, **options)


def axes(dim: Dims, ndim: int) -> Shape:
    """The axes to reduce. None and an empty list both mean all."""
    wrapped = () if dim is None else wrap_dims(dim, ndim)
    return tuple(sorted(wrapped)) if wrapped and ndim else tuple(range(ndim))


def count(x: Any, dim: Dims) -> int:
    """How many elements each result is reduced from."""
    return math.prod(x.shape[axis] for axis in axes(dim, x.ndim))


def restore(reduced: jax.Array, dim: Dims, keepdim: bool, ndim: int) -> jax.Array:
    """Put the reduced axes back with size 1, so that the result broadcasts against the input."""
    return reduced if keepdim else jnp.expand_dims(reduced, axes(dim, ndim))


def drop(kept: jax.Array, dim: Dims, keepdim: bool, ndim: int) -> jax.Array:
    """The inverse of `restore`. A 0-dim input may have been treated as a vector."""
    if ndim == 0:
        return kept.reshape(())
    return kept if keepdim else jnp.squeeze(kept, axes(dim, ndim))


def lanes(x: jax.Array, dim: int) -> tuple[jax.Array, int]:
    """An array and axis to work along: a 0-dim array counts as a vector of one element."""
    return jnp.atleast_1d(x), wrap_dim(dim, x.ndim)


def positions(x: Any, axis: int) -> jax.Array:
    """Each element's index along an axis."""
    return lax.broadcasted_iota(jnp.int32, x.shape, axis)


def check_nonempty(name: str, x: jax.Array, dim: Dims, error: type[Exception] = RuntimeError) -> None:
    """For reductions without an identity. `error` is raised when no dim is named."""
    if dim is None or dim == ():
        if x.size == 0:
            raise error(f"{name}(): Expected reduction dim to be specified for input.numel() == 0.")
        return
    for axis in axes(dim, x.ndim):
        if x.shape[axis] == 0:
            raise IndexError(f"{name}(): Expected reduction dim {axis} to have non-zero size.")


def check_real(name: str, x: jax.Array, error: type[Exception] = RuntimeError) -> None:
    """For ops that need an order."""
    if jnp.iscomplexobj(x):
        raise error(f"{name}(): does not support complex input")
