"""The ways to write a source into indexed places of a tensor: overwrite, add, or reduce.

Each is declared once here, for any kind of index.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.arrays import cast, times_mask, widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import layouts
from eagergrad._core.geometry import Shape
from eagergrad._ops.shaping.places import Places


class Indexing(NamedTuple):
    """A kind of index."""

    locate: Callable[[Any, jax.Array, Any], Places]  # (x, index, dim)
    check: Callable[[str, jax.Array, jax.Array, jax.Array, Any], None]  # (name, x, index, source, dim)

    def prepare(self, name: str, x: jax.Array, index: jax.Array, source: jax.Array, dim: Any) -> tuple[Places, Any]:
        """The checked places, and the source in their shape."""
        self.check(name, x, index, source, dim)
        places = self.locate(x, index, dim)
        return places, _fitted(cast(source, x.dtype), places.shape)


def check_same_dtype(name: str, x: jax.Array, source: jax.Array) -> None:
    if x.dtype != source.dtype:
        ours, theirs = (dtypes.from_numpy(each.dtype)._label for each in (x, source))
        raise RuntimeError(f"{name}(): self ({ours}) and source ({theirs}) must have the same scalar type")


def check_fill_value(name: str, x: jax.Array, value: jax.Array) -> None:
    if value.ndim:
        raise RuntimeError(
            f"{name}_ only supports a 0-dimensional value tensor, but got tensor with {value.ndim} dimension(s)."
        )
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(x):
        raise RuntimeError(f"{name}(): a complex value cannot be converted to type {x.dtype} without overflow")


def _fitted(source: jax.Array, shape: Shape) -> jax.Array:
    """A scalar is broadcast, and a source that is larger than the index is cropped."""
    if 0 in shape:
        return jnp.zeros(shape, source.dtype)
    if source.size == math.prod(shape):
        return source.reshape(shape)
    if source.ndim == 0:
        return jnp.broadcast_to(source, shape)
    return source[tuple(slice(size) for size in shape or (1,))].reshape(shape)


def _unfitted(grad: jax.Array, source_like: Any) -> jax.Array:
    if grad.size == 0:
        return jnp.zeros(source_like.shape, grad.dtype)
    if grad.size == math.prod(source_like.shape):
        return grad.reshape(source_like.shape)
    if source_like.ndim == 0:
        return grad.sum()
    grad = jnp.atleast_1d(grad)
    return jnp.pad(grad, [(0, full - used) for full, used in zip(source_like.shape, grad.shape, strict=True)])


def like_target(operands: Any, shape: Shape, options: Any) -> Shape:
    return layouts.preserved_strides(operands[0])


def overwriting(name: str, indexing: Indexing, **declaration: Any) -> Op:
    """An op of `(x, index, source)`."""

    def forward(x: jax.Array, index: jax.Array, source: jax.Array, *, dim: int | None = None) -> jax.Array:
        places, values = indexing.prepare(name, x, index, source, dim)
        return places.write(x, values)

    def target_grad(grad: jax.Array, index: jax.Array, dim: int | None) -> jax.Array:
        return jnp.where(indexing.locate(grad, index, dim).hits() > 0, 0, grad)

    def source_grad(grad: jax.Array, index: jax.Array, source_like: Any, dim: int | None) -> jax.Array:
        return _unfitted(indexing.locate(grad, index, dim).read(grad), source_like)

    kink = rules.Kink(
        "a value overwritten through a repeated index gets the gradient in PyTorch, and 0 in JAX",
        lambda x_like, index, dim: indexing.locate(x_like, index, dim).hits() > 1,
    )
    return Op(name, forward, grads={"x": target_grad, "source": source_grad}, kink=kink, **declaration)


def adding(name: str, indexing: Indexing, **declaration: Any) -> Op:
    """An op of `(x, index, source, alpha)`, where `alpha` scales the source and may be None."""

    def forward(x: jax.Array, index: jax.Array, source: jax.Array, alpha: Any, *, dim: int | None = None) -> jax.Array:
        places, values = indexing.prepare(name, x, index, source, dim)
        total, values = widened(x), widened(values)
        return cast(places.write(total, values if alpha is None else values * cast(alpha, total.dtype), "add"), x.dtype)

    def source_grad(grad: jax.Array, index: jax.Array, source_like: Any, alpha: Any, dim: int | None) -> jax.Array:
        read = _unfitted(indexing.locate(grad, index, dim).read(grad), source_like)
        return read if alpha is None else read * jnp.conj(cast(alpha, grad.dtype))

    return Op(name, forward, grads={"x": rules.passthrough, "source": source_grad}, **declaration)


def _running_products(values: jax.Array, restarts: jax.Array, reverse: bool = False) -> jax.Array:
    def join(done: Any, following: Any) -> tuple[jax.Array, jax.Array]:
        return jnp.where(following[1], following[0], done[0] * following[0]), done[1] | following[1]

    return lax.associative_scan(join, (values, restarts), reverse=reverse)[0]


def _products(places: Places, values: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The product of the values sent to each place; and for each value, the product of the others sent there.

    JAX cannot differentiate a multiplying scatter, and a quotient fails at zeros. So sort by place, and scan.
    """
    if values.size == 0:
        return jnp.ones(places.whole, values.dtype), values
    size = math.prod(places.whole)
    targets = places.read(jnp.arange(size, dtype=jnp.int32)).ravel()
    targets, order = lax.sort_key_val(targets, jnp.arange(values.size, dtype=jnp.int32))
    changes = targets[1:] != targets[:-1]
    first, last = jnp.insert(changes, 0, True), jnp.append(changes, True)
    factors = values.ravel()[order]
    upto, onward = _running_products(factors, first), _running_products(factors, last, reverse=True)
    others = jnp.where(first, 1, jnp.roll(upto, 1)) * jnp.where(last, 1, jnp.roll(onward, -1))
    totals = jnp.zeros(size, values.dtype).at[targets].add(jnp.where(last, upto, 0)).reshape(places.whole)
    unsorted = jnp.zeros_like(others).at[order].add(others).reshape(values.shape)
    return jnp.where(places.hits() > 0, totals, 1), unsorted


def _counts(places: Places, kept: Any, dtype: Any) -> jax.Array:
    return (places.hits() + kept).astype(dtype)


def _reduce(x: jax.Array, places: Places, values: jax.Array, kept: Any, reduce: str) -> jax.Array:
    """`kept` says which elements of `x` take part."""
    if reduce in ("amax", "amin"):
        if jnp.iscomplexobj(x):
            raise NotImplementedError(f"\"{reduce}\" not implemented for '{dtypes.from_numpy(x.dtype)._label}'")
        start = jnp.where(kept, x, _losing_value(x.dtype, reduce))
        return places.write(start, values, reduce.removeprefix("a"))
    if reduce == "prod":
        start = jnp.where(kept, x, jnp.ones_like(x))
        if jnp.issubdtype(x.dtype, jnp.inexact):
            return start * _products(places, values)[0]
        return places.write(start, values, "multiply")
    total = places.write(jnp.where(kept, x, jnp.zeros_like(x)), values, "add")
    if reduce == "sum":
        return total
    if jnp.issubdtype(x.dtype, jnp.inexact):
        return total / _counts(places, kept, x.dtype)
    return (total // _counts(places, kept, jnp.int64)).astype(x.dtype)


def _losing_value(dtype: Any, reduce: str) -> jax.Array:
    low: Any
    high: Any
    if jnp.issubdtype(dtype, jnp.integer):
        low, high = jnp.iinfo(dtype).min, jnp.iinfo(dtype).max
    else:
        low, high = (False, True) if dtype == jnp.bool_ else (-jnp.inf, jnp.inf)
    return jnp.asarray(low if reduce == "amax" else high, dtype)


def _kept(places: Places, include_self: bool) -> Any:
    return include_self or places.hits() == 0


def reducing(
    name: str, indexing: Indexing, reductions: Sequence[str] = ("sum", "mean", "prod", "amax", "amin")
) -> dict[str, Op]:
    """An op of `(x, index, source)` for each reduction, by its name."""

    def forward(x: jax.Array, index: jax.Array, source: jax.Array, *, dim: int, reduce: str, include_self: bool) -> Any:
        places, values = indexing.prepare(name, x, index, source, dim)
        return cast(_reduce(widened(x), places, widened(values), _kept(places, include_self), reduce), x.dtype)

    def linear_grads(
        grad: jax.Array, index: jax.Array, source_like: Any, dim: int, reduce: str, include_self: bool
    ) -> Any:
        places = indexing.locate(grad, index, dim)
        kept = _kept(places, include_self)
        if reduce == "mean":
            grad = grad / _counts(places, kept, grad.dtype)
        return jnp.where(kept, grad, 0), _unfitted(places.read(grad), source_like)

    def product_grads(
        grad: jax.Array, x: jax.Array, index: jax.Array, source: jax.Array, dim: int, include_self: bool
    ) -> Any:
        places = indexing.locate(x, index, dim)
        kept = _kept(places, include_self)
        totals, others = _products(places, _fitted(cast(source, x.dtype), places.shape))
        source_grad = places.read(grad * jnp.conj(jnp.where(kept, x, 1))) * jnp.conj(others)
        return jnp.where(kept, grad * jnp.conj(totals), 0), _unfitted(source_grad, source)

    def extreme_grads(
        grad: jax.Array, x: jax.Array, index: jax.Array, source: jax.Array, out: jax.Array, dim: int, include_self: bool
    ) -> Any:
        places = indexing.locate(x, index, dim)
        kept = _kept(places, include_self)
        self_won, source_won = (x == out) & kept, _fitted(source, places.shape) == places.read(out)
        share = grad / (places.spread(source_won.astype(jnp.int32)) + self_won).astype(grad.dtype)
        source_grad = times_mask(places.read(share), source_won)
        return jnp.where(kept, times_mask(share, self_won), 0), _unfitted(source_grad, source)

    @functools.cache
    def declare(rule: rules.Rule) -> Op:
        return Op(name, forward, grads={("x", "source"): rule})

    rule_of: dict[str, rules.Rule] = {"sum": linear_grads, "mean": linear_grads, "prod": product_grads}
    return {reduce: declare(rule_of.get(reduce, extreme_grads)) for reduce in reductions}
