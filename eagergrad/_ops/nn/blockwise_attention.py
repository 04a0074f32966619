"""Attention in memory that is linear in the length, forward and backward.

The matrix of weights exists only as one tile at a time: a block of queries against a block of keys, for all heads.
The forward pass keeps a running maximum and total of each query's scores, and rescales what it has summed whenever
the maximum grows. From those two numbers the backward pass rebuilds any tile. Causal attention skips the tiles above
the diagonal. Nothing is padded: the last block is moved back to fit, and what it repeats is masked.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from eagergrad._backend.arrays import sum_to_shape, widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.signature import Signature
from eagergrad._ops.creation import noise
from eagergrad._ops.nn.attention_scores import for_each_head, masked, product, scale_for, scaled_scores, sum_over_groups
from eagergrad._ops.nn.dropout import rescaled

State = TypeVar("State")
_Running = tuple[jax.Array, jax.Array, jax.Array]  # the weighted sum of values, the greatest score, the total weight

# On a CPU a tile should stay in the cache, and its products should not be too thin.
_CPU_TILE_WEIGHTS, _SHORTEST_BLOCK = 2**19, 128
_FEWEST_CPU_WEIGHTS = 2**22
# Not measured. An accelerator is fast at whole matrices and slow at loops, so there it only saves memory.
_ACCELERATOR_TILE_WEIGHTS, _FEWEST_ACCELERATOR_WEIGHTS = 2**26, 2**28


def applies(signature: Signature) -> bool:
    return all(getattr(each, "numel", 0) for each in signature.operands[:3])


def pays(signature: Signature) -> bool:
    """With few queries or few keys the weights are no larger than the operands."""
    query, key = (list(getattr(each, "shape", ())) for each in signature.operands[:2])
    if min(len(query), len(key)) < 2 or min(query[-2], key[-2]) < 2 * _SHORTEST_BLOCK:
        return False
    fewest = _FEWEST_CPU_WEIGHTS if signature.device.type == "cpu" else _FEWEST_ACCELERATOR_WEIGHTS
    return math.prod(query[:-1]) * key[-2] >= fewest


class _Blocks:
    """A length, cut into equal blocks of at most `longest`."""

    def __init__(self, length: int, longest: int) -> None:
        self.length, self.count = length, -(-length // longest)
        self.size = -(-length // self.count)

    def start(self, number: Any) -> Any:
        return jnp.minimum(number * self.size, self.length - self.size)

    def positions(self, number: Any) -> jax.Array:
        return self.start(number) + lax.iota(jnp.int32, self.size)

    def is_new(self, number: Any) -> jax.Array | None:
        """Which of a block's positions the one before it has not covered. None if no blocks overlap."""
        return None if self.count * self.size == self.length else self.positions(number) >= number * self.size

    def of(self, array: jax.Array, number: Any, axis: int = -2) -> jax.Array:
        if array.ndim < -axis or array.shape[axis] == 1:  # a mask that is broadcast along it
            return array
        return lax.dynamic_slice_in_dim(array, self.start(number), self.size, array.ndim + axis)

    def added(self, array: jax.Array, number: Any, block: jax.Array) -> jax.Array:
        return self.replaced(array, number, self.of(array, number) + block)

    def replaced(self, array: jax.Array, number: Any, block: jax.Array) -> jax.Array:
        return lax.dynamic_update_slice_in_dim(array, block.astype(array.dtype), self.start(number), array.ndim - 2)


class _Tiles:
    """The scores and the dropout of one call, by the numbers of a block of queries and a block of keys."""

    def __init__(
        self, query: Any, key: Any, mask: Any, scale: Any, seed: Any, p: Any, causal: bool, grouped: bool, weights: int
    ) -> None:
        self._query, self._key, self._mask, self._scale, self._seed, self._p = query, key, mask, scale, seed, p
        self._causal, self._grouped = causal, grouped
        self._batch = jnp.broadcast_shapes(query.shape[:-2], (*key.shape[:-3], 1) if grouped else key.shape[:-2])
        side = math.isqrt(max(weights // math.prod(self._batch), 1))
        longest = max(1 << (side.bit_length() - 1), _SHORTEST_BLOCK)
        self.queries, self.keys = _Blocks(query.shape[-2], longest), _Blocks(key.shape[-2], longest)

    def shared(self, array: jax.Array, column: Any) -> jax.Array:
        """A block of the keys or the values, for each head of the queries."""
        return for_each_head(self.keys.of(array, column), self._query, self._grouped)

    def _tile_of(self, array: jax.Array, row: Any, column: Any) -> jax.Array:
        return self.keys.of(self.queries.of(array, row), column, -1)

    def scores(self, row: Any, column: Any) -> jax.Array:
        scores = scaled_scores(self.queries.of(self._query, row), self.shared(self._key, column), self._scale)
        if self._causal:
            scores = masked(scores, self.queries.positions(row)[:, None] >= self.keys.positions(column))
        if self._mask is not None:
            scores = masked(scores, self._tile_of(self._mask, row, column))
        is_new = self.keys.is_new(column)
        return scores if is_new is None else masked(scores, is_new)

    def dropped(self, weights: jax.Array, row: Any, column: Any) -> jax.Array:
        """It drops what the reference does."""
        if self._seed is None:
            return weights
        if jnp.result_type(self._seed) == jnp.bool_:  # the mask itself, drawn on the host
            return rescaled(weights, self._tile_of(self._seed, row, column), self._p)
        heads = lax.iota(jnp.uint64, math.prod(self._batch)).reshape(*self._batch, 1, 1)
        rows = heads * self.queries.length + self.queries.positions(row).astype(jnp.uint64)[:, None]
        flat = rows * self.keys.length + self.keys.positions(column).astype(jnp.uint64)
        return rescaled(weights, noise.uniform_at(self._seed, flat) >= jnp.asarray(self._p, jnp.float32), self._p)

    def over_queries(self, visit: Callable[[Any, State], State], state: State) -> State:
        return lax.fori_loop(0, self.queries.count, lambda row, state: visit(row.astype(jnp.int32), state), state)

    def over_keys(self, row: Any, visit: Callable[[Any, State], State], state: State) -> State:
        """Visit the blocks of keys that this block of queries may see."""
        count: Any = self.keys.count
        if self._causal:
            count = jnp.minimum(lax.div(self.queries.positions(row)[-1], jnp.int32(self.keys.size)) + 1, count)
        return lax.fori_loop(0, count, lambda column, state: visit(column.astype(jnp.int32), state), state)


def _per_device(kernel: Callable[[int], Any]) -> Any:
    """`kernel(weights of a tile)`, for the device that it is compiled for."""
    return lax.platform_dependent(
        cpu=lambda: kernel(_CPU_TILE_WEIGHTS), default=lambda: kernel(_ACCELERATOR_TILE_WEIGHTS)
    )


def _stretched(block: jax.Array, length: int, dtype: Any) -> jax.Array:
    """Zeros for all blocks together, sharded as this one is."""
    return jnp.zeros_like(block, dtype, (*block.shape[:-2], length, block.shape[-1]))


def _finite(top: jax.Array) -> jax.Array:
    return jnp.where(top == -jnp.inf, 0, top)


def attention(
    query: Any, key: Any, value: Any, mask: Any, scale: Any, seed: Any, p: Any, *, causal: bool, grouped: bool
) -> tuple[jax.Array, ...]:
    """The output; then a copy of it, so that it may be overwritten, and each query's greatest score and total."""

    def kernel(weights_of_a_tile: int) -> tuple[jax.Array, ...]:
        tiles = _Tiles(query, key, mask, scale, seed, p, causal, grouped, weights_of_a_tile)

        def attended(weights: jax.Array, column: Any) -> jax.Array:
            return product("...qk,...ke->...qe", weights, tiles.shared(value, column), query.dtype)

        # Only its shape, dtype and sharding are used.
        like_scores = tiles.scores(0, 0)
        no_sum, no_total = jnp.zeros_like(attended(like_scores, 0)), jnp.zeros_like(like_scores[..., :1])

        def visit_queries(row: Any, results: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            def visit_keys(column: Any, running: _Running) -> _Running:
                summed, earlier_top, total = running
                scores = tiles.scores(row, column)
                top = jnp.maximum(earlier_top, scores.max(-1, keepdims=True))
                weights, shrink = jnp.exp(scores - _finite(top)), jnp.exp(earlier_top - _finite(top))
                summed = summed * shrink + attended(tiles.dropped(weights, row, column), column)
                return summed, top, total * shrink + weights.sum(-1, keepdims=True)

            summed, top, total = tiles.over_keys(row, visit_keys, (no_sum, no_total - jnp.inf, no_total))
            total = jnp.where(total == 0, 1, total)  # a query that may attend to nothing gets zeros
            blocks = summed / total, _finite(top), total
            return tuple(tiles.queries.replaced(each, row, block) for each, block in zip(results, blocks, strict=True))

        statistic = _stretched(no_total, query.shape[-2], no_total.dtype)
        return tiles.over_queries(visit_queries, (_stretched(no_sum, query.shape[-2], query.dtype), *[statistic] * 2))

    out, top, total = _per_device(kernel)
    return out, out, top, total


def attention_grads(
    grad: Any, query: Any, key: Any, value: Any, mask: Any, scale: Any, seed: Any, p: Any, attended: Any, top: Any,
    total: Any, causal: bool, grouped: bool,
) -> tuple[jax.Array, ...]:  # fmt: skip
    dtype = query.dtype

    def kernel(weights_of_a_tile: int) -> tuple[jax.Array, ...]:
        tiles = _Tiles(query, key, mask, scale, seed, p, causal, grouped, weights_of_a_tile)

        def added(shared_grad: jax.Array, column: Any, tile: jax.Array, block: jax.Array) -> jax.Array:
            part = sum_over_groups(product("...qk,...qe->...ke", tile, block, dtype), shared_grad, grouped)
            return tiles.keys.added(
                shared_grad, column, sum_to_shape(part, (*shared_grad.shape[:-2], *part.shape[-2:]))
            )

        def visit_queries(row: Any, grads: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            own, out_grad, out, own_top, own_total = (
                tiles.queries.of(each, row) for each in (query, grad, attended, top, total)
            )
            if (is_new := tiles.queries.is_new(row)) is not None:
                out_grad = jnp.where(is_new[:, None], out_grad, 0)
            # The mean of the weights' gradients under the weights, which softmax's derivative subtracts.
            mean = sum_to_shape((widened(out_grad) * widened(out)).sum(-1, keepdims=True), own_top.shape)

            def visit_keys(column: Any, grads: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
                own_grad, key_grad, value_grad = grads
                weights = jnp.exp(tiles.scores(row, column) - own_top) * (1 / own_total)
                weights_grad = product("...qe,...ke->...qk", out_grad, tiles.shared(value, column), dtype)
                weights_grad = tiles.dropped(sum_to_shape(weights_grad, weights.shape), row, column)
                scaled = weights * (weights_grad - mean) * scale_for(query, scale)
                part = product("...qk,...ke->...qe", scaled, tiles.shared(key, column), dtype)
                return (
                    own_grad + sum_to_shape(part, own.shape),
                    added(key_grad, column, scaled, own),
                    added(value_grad, column, tiles.dropped(weights, row, column), out_grad),
                )

            own_grad, *others = tiles.over_keys(row, visit_keys, (jnp.zeros_like(widened(own)), *grads[1:]))
            return tiles.queries.added(grads[0], row, own_grad), *others

        return tiles.over_queries(visit_queries, tuple(jnp.zeros_like(widened(each)) for each in (query, key, value)))

    return _per_device(kernel)
