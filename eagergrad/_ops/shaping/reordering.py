"""Flip, roll and rotate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import layouts
from eagergrad._core.geometry import Shape, wrap_dim, wrap_dims
from eagergrad._ops.forms import check_tensors, integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["flip", "fliplr", "flipud", "roll", "rot90"]


def _flip(x: jax.Array, *, dims: Shape) -> jax.Array:
    axes = wrap_dims(dims, x.ndim)
    return jnp.flip(x, axes) if x.ndim else x


def _roll(x: jax.Array, *shifts: jax.Array, dims: Shape) -> jax.Array:
    if x.size == 0:
        return x
    if not dims:
        return _roll(x.ravel(), *shifts, dims=(0,)).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        start = (-shift % size).astype(jnp.int32 if size < 2**30 else jnp.int64)
        x = lax.dynamic_slice_in_dim(jnp.concatenate([x, x], dim), start, size, dim)
    return x


FLIP = Op("flip", _flip, grads={"x": lambda grad, dims: _flip(grad, dims=dims)}, layout=layouts.like_operands)
ROLL = Op("roll", _roll, grads={"x": lambda grad, shifts, dims: _roll(grad, *(-each for each in shifts), dims=dims)})
ROT90 = Op(
    "rot90",
    lambda x, *, k, dims: jnp.rot90(x, k, dims),
    grads={"x": lambda grad, k, dims: jnp.rot90(grad, -k, dims)},
)


def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A copy with the order reversed along these dims."""
    check_tensors("flip", input=input)
    return FLIP(input, dims=integers((dims,)))


def _flip_method(input: Tensor, *each: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A copy with the order reversed along these dims."""
    return flip(input, integers(each) if dims is None else dims)


def _flip_existing(name: str, input: Tensor, dim: int) -> Tensor:
    check_tensors(name, input=input)
    if input.ndim <= dim:
        raise RuntimeError(f"{name}(): Input must be >= {dim + 1}-d.")
    return FLIP(input, dims=(dim,))


def flipud(input: Tensor) -> Tensor:
    """`flip` along dim 0."""
    return _flip_existing("flipud", input, 0)


def fliplr(input: Tensor) -> Tensor:
    """`flip` along dim 1."""
    return _flip_existing("fliplr", input, 1)


def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = ()) -> Tensor:
    """Shift elements along dims, wrapping round. Without dims, the flattened tensor is shifted."""
    check_tensors("roll", input=input)
    amounts, axes = integers((shifts,)), () if dims is None else integers((dims,))
    if not amounts:
        raise RuntimeError("roll(): `shifts` required")
    if len(amounts) != (len(axes) or 1):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(amounts)}, dims:{len(axes)}")
    if not all(-(2**63) <= amount < 2**63 for amount in amounts):
        raise ValueError(f"roll(): Overflow when unpacking long long: shifts {amounts} do not fit in int64")
    if input.numel():
        axes = tuple(map(input._existing_dim, axes))
    return ROLL(input, *amounts, dims=axes)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn `k` quarter turns, from the first of two dims towards the second."""
    check_tensors("rot90", input=input)
    if len(dims) != 2:
        raise RuntimeError(f"expected total rotation dims == 2, but got dims = {len(dims)}")
    if input.ndim < 2:
        raise RuntimeError(f"expected total dims >= 2, but got total dims = {input.ndim}")
    first, second = (wrap_dim(dim, input.ndim) for dim in dims)
    if first == second:
        raise RuntimeError(f"expected rotation dims to be different, but got dim0 = {dims[0]} and dim1 = {dims[1]}")
    return ROT90(input, k=int(k) % 4, dims=(first, second))


class Methods:
    flip = _flip_method
    fliplr = fliplr
    flipud = flipud
    roll = roll
    rot90 = rot90
