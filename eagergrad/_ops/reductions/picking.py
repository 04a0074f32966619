"""Ops that pick elements along a dim and say where they were, as `max(dim)` and `sort` do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.reductions.dims import check_nonempty, check_real, drop, lanes, positions, restore
from eagergrad._ops.shaping import places

_OUTPUTS = ("values", "indices")


def pick(x: jax.Array, indices: jax.Array, axis: int) -> tuple[jax.Array, jax.Array]:
    return places.along(x, indices, axis).read(x), indices.astype(jnp.int64)


def _one_grad(grad: jax.Array, x_like: Any, indices: jax.Array, dim: int, keepdim: bool) -> jax.Array:
    if x_like.ndim == 0:
        return grad
    grad, indices = (restore(each, dim, keepdim, x_like.ndim) for each in (grad, indices))
    return jnp.where(positions(x_like, dim % x_like.ndim) == indices, grad, 0)


def picks_one(name: str, choose: Callable[..., jax.Array], **declaration: Any) -> Op:
    """Declare a reduction. `choose(x, axis)` gives each lane's index; it also gets `rank`, if the call has one."""

    def forward(x: jax.Array, rank: jax.Array | None = None, *, dim: int, keepdim: bool) -> tuple[jax.Array, ...]:
        check_real(name, x)
        vectors, axis = lanes(x, dim)
        check_nonempty(name, x, dim)
        chosen = choose(vectors, axis) if rank is None else choose(vectors, axis, rank)
        return tuple(drop(each, dim, keepdim, x.ndim) for each in pick(vectors, jnp.expand_dims(chosen, axis), axis))

    return Op(name, forward, grads={"x": _one_grad}, outputs=_OUTPUTS, **declaration)


def picks_many(name: str, choose: Callable[..., jax.Array]) -> Op:
    """Declare an op that keeps its dim. `choose(x, axis, *how)` gives the indices."""

    def forward(x: jax.Array, *, dim: int, how: tuple[Any, ...] = ()) -> tuple[jax.Array, ...]:
        check_real(name, x)
        vectors, axis = lanes(x, dim)
        results = pick(vectors, choose(vectors, axis, *how), axis)
        return results if x.ndim or not results[0].size else tuple(each.reshape(()) for each in results)

    def backward(grad: jax.Array, x_like: Any, indices: jax.Array, dim: int) -> jax.Array:
        return places.along(x_like, indices, dim).spread(grad)

    return Op(name, forward, grads={"x": backward}, outputs=_OUTPUTS)
