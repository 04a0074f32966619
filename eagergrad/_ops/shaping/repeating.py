"""Repeat whole tensors, or their elements one by one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core import host
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.reductions.dims import Axis, respelled
from eagergrad._ops.shaping.gathering import INDEX_SELECT

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["repeat_interleave", "tile"]

_NEGATIVE = "repeats can not be negative"
_WRONG_SIZE = (
    "repeat_interleave: output_size is not the sum of the repeats (allocated size does not match required size)"
)


def _repeat(x: jax.Array, *, repeats: Shape) -> jax.Array:
    if len(repeats) < x.ndim:
        raise RuntimeError("Number of dimensions of repeat dims can not be smaller than number of dimensions of tensor")
    if min(repeats, default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: repeats are {list(repeats)}")
    return jnp.tile(x, repeats)


def _repeat_grad(grad: jax.Array, x_like: Any, repeats: Shape) -> jax.Array:
    shape = (1,) * (len(repeats) - x_like.ndim) + x_like.shape
    copies = grad.reshape([size for pair in zip(repeats, shape, strict=True) for size in pair])
    return copies.sum(tuple(range(0, copies.ndim, 2))).reshape(x_like.shape)


def _repeat_each_grad(grad: jax.Array, x_like: Any, times: int, dim: int) -> jax.Array:
    return grad.reshape(*x_like.shape[: dim + 1], times, *x_like.shape[dim + 1 :]).sum(dim + 1)


def _repeated_positions(repeats: jax.Array, *, total: int) -> jax.Array:
    require(repeats >= 0, RuntimeError, _NEGATIVE)
    require(repeats.sum() == total, RuntimeError, _WRONG_SIZE)
    return jnp.repeat(jnp.arange(repeats.size, dtype=repeats.dtype), repeats, total_repeat_length=total)


REPEAT = Op("repeat", _repeat, grads={"x": _repeat_grad})
REPEAT_EACH = Op(
    "repeat_interleave",
    lambda x, *, times, dim: jnp.repeat(x, times, dim),
    grads={"x": _repeat_each_grad},
    node="ViewBackward0",
)
REPEATED_POSITIONS = Op("repeat_interleave", _repeated_positions)


def repeat(input: Tensor, *sizes: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """Copies of the tensor side by side, this many along each dim. Extra counts add leading dims.

    Example:
        >>> torch.tensor([1, 2]).repeat(2, 2)
        tensor([[1, 2, 1, 2],
                [1, 2, 1, 2]])
    """
    return REPEAT(input, repeats=integers(sizes if repeats is None else repeats))


def tile(input: Tensor, dims: Sequence[int]) -> Tensor:
    """`repeat`, where missing leading counts are 1."""
    check_tensors("tile", input=input)
    repeats = integers((dims,))
    return REPEAT(input, repeats=(1,) * (input.ndim - len(repeats)) + repeats)


def _tile_method(input: Tensor, *sizes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """`repeat`, where missing leading counts are 1."""
    return tile(input, integers(sizes) if dims is None else dims)


def _positions(repeats: Tensor, output_size: int | None) -> Tensor:
    if repeats.ndim != 1:
        raise RuntimeError("repeat_interleave only accept 1D vector as repeat")
    if repeats.dtype not in (dtypes.int32, dtypes.int64):
        raise NotImplementedError(f"\"repeat_interleave\" not implemented for '{repeats.dtype._label}'")
    if output_size is not None:
        if output_size < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension {output_size}: [{output_size}]")
        return REPEATED_POSITIONS(repeats, total=operator.index(output_size))
    counts = host.download(repeats)
    if (counts < 0).any():
        raise RuntimeError(_NEGATIVE)
    return host.upload(np.repeat(np.arange(len(counts), dtype=counts.dtype), counts), repeats.device)


def repeat_interleave(
    input: Tensor,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """Repeat each slice along a dim, or each element. With one argument, repeat each index that many times.

    Given `output_size`, a tensor of repeats is not read on the host.
    """
    check_tensors("repeat_interleave", input=input)
    if repeats is None:
        return _positions(input, output_size)
    dim = respelled("repeat_interleave", numpy, dim)
    if dim is None or input.ndim == 0:
        input, dim = input.reshape(-1), dim or 0
    dim = wrap_dim(dim, input.ndim)
    size = input.shape[dim]
    if isinstance(repeats, TensorBase):
        if repeats.shape not in ((), (1,), (size,)):
            raise RuntimeError(
                "repeats must have the same size as input along dim, "
                f"but got repeats of shape {list(repeats.shape)} and input.size({dim}) = {size}"
            )
        return INDEX_SELECT(input, _positions(repeats.expand(size), output_size), dim=dim)
    times = operator.index(repeats)
    if times < 0:
        raise RuntimeError("Repeats must be non-negative")
    if output_size not in (None, times * size):
        raise RuntimeError(_WRONG_SIZE)
    return REPEAT_EACH(input, times=times, dim=dim)


class Methods:
    repeat = repeat
    repeat_interleave = repeat_interleave
    tile = _tile_method
