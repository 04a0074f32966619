"""Join tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.op import Op
from eagergrad._autograd.primitives import STACK
from eagergrad._backend import promotion
from eagergrad._core.geometry import wrap_dim
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cat", "stack"]

_IGNORED = (0,)  # a tensor of this shape joins tensors of any other


def _cat(*xs: jax.Array, dim: int) -> jax.Array:
    for position, x in enumerate(xs):
        if not x.ndim:
            raise RuntimeError(f"zero-dimensional tensor (at position {position}) cannot be concatenated")
    parts = [x for x in xs if x.shape != _IGNORED]
    if not parts:
        return xs[0]
    first, dim = parts[0], wrap_dim(dim, parts[0].ndim)
    for position, x in enumerate(parts):
        if x.ndim != first.ndim:
            raise RuntimeError(f"Tensors must have same number of dimensions: got {first.ndim} and {x.ndim}")
        for axis, (expected, size) in enumerate(zip(first.shape, x.shape, strict=True)):
            if axis != dim and size != expected:
                raise RuntimeError(
                    f"Sizes of tensors must match except in dimension {dim}. Expected size {expected} "
                    f"but got size {size} for tensor number {position} in the list."
                )
    return jnp.concatenate(parts, dim)


def _cat_grads(grad: jax.Array, xs_like: Sequence[Any], dim: int) -> list[jax.Array]:
    sizes = [0 if x.shape == _IGNORED else x.shape[dim] for x in xs_like]
    ends = itertools.accumulate(sizes)
    return [
        jax.lax.slice_in_dim(grad, end - size, end, axis=dim % grad.ndim).reshape(x.shape)
        for x, size, end in zip(xs_like, sizes, ends, strict=True)
    ]


CAT = Op("cat", _cat, grads={"xs": _cat_grads}, promote=promotion.common, widen=False)


def tensor_list(name: str, tensors: Any) -> Sequence[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}")
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, TensorBase):
            raise TypeError(f"expected Tensor as element {position} in argument 0, but got {type(tensor).__name__}")
    return tensors


def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors along a dim that they have."""
    if not tensor_list("cat", tensors):
        raise ValueError("torch.cat(): expected a non-empty list of Tensors")
    return CAT(*tensors, dim=dim, out=out)


def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new dim."""
    if not tensor_list("stack", tensors):
        raise RuntimeError("stack expects a non-empty TensorList")
    return STACK(*tensors, dim=dim, out=out)
