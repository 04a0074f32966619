"""Ops that put any number of tensors together, in time that is linear in that number."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax

from eagergrad._autograd import tape_ops
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Rule
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.kernel import in_chunks
from eagergrad._runtime.policy import MOST_OPERANDS

_IGNORED = (0,)  # a tensor of this shape joins tensors of any other


def concatenated(*xs: jax.Array, dim: int) -> jax.Array:
    for position, x in enumerate(xs):
        if not x.ndim:
            raise RuntimeError(f"zero-dimensional tensor (at position {position}) cannot be concatenated")
    parts = [x for x in xs if x.shape != _IGNORED]
    if not parts:
        return xs[0]
    first, dim = parts[0], geometry.wrap_dim(dim, parts[0].ndim)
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


def pieces(grad: jax.Array, xs_like: Sequence[Any], dim: int) -> list[jax.Array]:
    sizes = [0 if x.shape == _IGNORED else x.shape[dim] for x in xs_like]
    ends = itertools.accumulate(sizes)
    return [
        lax.slice_in_dim(grad, end - size, end, axis=dim % grad.ndim).reshape(x.shape)
        for x, size, end in zip(xs_like, sizes, ends, strict=True)
    ]


class Join(Op):
    """Many operands go in chunks, which share a kernel, and whose results are then concatenated."""

    def __init__(self, name: str, forward: Any, rule: Rule, **declaration: Any) -> None:
        super().__init__(name, forward, grads={"xs": rule}, promote=promotion.common, widen=False, **declaration)

    @functools.cached_property
    def _of_chunks(self) -> Join:
        return Join("cat", concatenated, pieces, node=self.node, layout=self.layout)

    def __call__(self, *tensors: Any, out: Any = None, **options: Any) -> Any:
        if len(tensors) <= MOST_OPERANDS or any(each._spec.sparse for each in tensors):
            return super().__call__(*tensors, out=out, **options)
        dtype = functools.reduce(promotion.promote_types, {each.dtype: None for each in tensors})
        alike = [tape_ops.convert(each, dtype, each.device) for each in tensors]
        if self.forward is concatenated or len({each.shape for each in tensors}) == 1:
            with contextlib.suppress(RuntimeError):
                chunks = [self(*chunk, **options) for chunk in in_chunks(alike)]
                return self._of_chunks(*chunks, out=out, **options)
        return super().__call__(*tensors, out=out, **options)  # it raises, and names the tensor by its own number
