"""Random arrays for use inside kernels, from the `key` operand that `draw` supplies.

Each element is a hash of the key and its own position. That is a dozen elementwise operations, which
fuse into their consumer and compile many times faster than `jax.random`. A kernel that needs several
independent arrays asks for different `stream`s of its one key.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._backend.namespaces import jnp, lax

# The increment and the multipliers of the SplitMix64 generator.
_GOLDEN, _FIRST, _SECOND = (np.uint64(each) for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def _fold(word: jax.Array, shift: int) -> jax.Array:
    return word ^ (word >> shift)


def bits(key: Any, shape: Sequence[int], stream: Any = 0) -> jax.Array:
    """64 random bits for each element, as uint64. No two elements of one array are equal."""
    return _bits_at(key, lax.iota(jnp.uint64, math.prod(shape)).reshape(shape), stream)


def _bits_at(key: Any, positions: jax.Array, stream: Any) -> jax.Array:
    word = jnp.asarray(key).astype(jnp.uint64)
    if not isinstance(stream, int) or stream:
        word = _fold(_fold(word + jnp.asarray(stream).astype(jnp.uint64) * _GOLDEN, 30) * _FIRST, 27) * _SECOND
    state = positions * _GOLDEN + word
    # The key enters twice, so that one key's array is never a shifted copy of another's.
    state = _fold(state, 30) * _FIRST + _fold(word, 32)
    return _fold(_fold(state, 27) * _SECOND, 31)


def _top_bits(key: Any, shape: Sequence[int], count: int, stream: Any) -> jax.Array:
    return (bits(key, shape, stream) >> (64 - count)).astype(jnp.int32 if count < 32 else jnp.int64)


def uniform(key: Any, shape: Sequence[int], dtype: Any = jnp.float32, stream: Any = 0) -> jax.Array:
    """Uniform on [0, 1), in steps that `dtype` holds exactly."""
    digits = jnp.finfo(dtype).nmant + 1
    return _top_bits(key, shape, digits, stream).astype(dtype) * 2.0**-digits


def uniform_at(key: Any, positions: jax.Array) -> jax.Array:
    """The elements of a float32 `uniform` array at these flat uint64 positions, without the rest of it."""
    return (_bits_at(key, positions, 0) >> 40).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def open_uniform(key: Any, shape: Sequence[int], dtype: Any = jnp.float32, stream: Any = 0) -> jax.Array:
    """Uniform on (0, 1), symmetric about a half, for transforms that are infinite at the ends."""
    digits = jnp.finfo(dtype).nmant + 1
    return (_top_bits(key, shape, digits, stream) | 1).astype(dtype) * 2.0**-digits


def chance(key: Any, shape: Sequence[int], probability: Any, stream: Any = 0) -> jax.Array:
    """A boolean array that is true with this probability, as dropout needs."""
    dtype = jnp.promote_types(jnp.result_type(probability), jnp.float32) if jnp.ndim(probability) else jnp.float32
    return uniform(key, shape, dtype, stream) < jnp.asarray(probability).astype(dtype)


def exponential(key: Any, shape: Sequence[int], dtype: Any = jnp.float32, stream: Any = 0) -> jax.Array:
    """Exponential with mean 1, and never 0. `dtype` is float32 or float64."""
    return -jnp.log(open_uniform(key, shape, dtype, stream))


def normal(key: Any, shape: Sequence[int], dtype: Any = jnp.float32, stream: Any = 0) -> jax.Array:
    """Standard normal. `dtype` is float32 or float64."""
    if dtype == jnp.float64:  # Box and Muller's method, because this `erf_inv` is slow to compile
        radius = jnp.sqrt(2 * exponential(key, shape, dtype, stream))
        return radius * jnp.cos(2 * math.pi * uniform(key, shape, dtype, ~stream))
    odd = (_top_bits(key, shape, 25, stream) | 1) - 2**24
    return math.sqrt(2) * lax.erf_inv(odd.astype(dtype) * 2.0**-24)
