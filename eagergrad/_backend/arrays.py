"""Small operations on JAX arrays, with PyTorch's conventions, that kernels of every layer share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from eagergrad._backend import dtypes
from eagergrad._backend.namespaces import jnp, lax

_FLOAT8 = frozenset(each._numpy for each in dtypes.FLOAT8)


def cast(array: Any, dtype: Any) -> jax.Array:
    """Convert to a NumPy dtype. A complex value keeps its real part, and the result is never weakly typed."""
    if not getattr(array, "weak_type", True) and array.dtype == dtype:
        return array
    if jnp.iscomplexobj(array) and not jnp.issubdtype(dtype, jnp.complexfloating):
        array = array != 0 if dtype == jnp.bool_ else jnp.real(array)
    if jnp.result_type(array) == jnp.bool_ and jnp.issubdtype(dtype, jnp.inexact):
        # XLA turns a product with a directly converted mask into a choice, which loses the NaN of `nan * 0`.
        array = lax.convert_element_type(array, jnp.uint8)
    return _to_float8(array, dtype) if dtype in _FLOAT8 else lax.convert_element_type(array, dtype)


def _to_float8(array: Any, dtype: Any) -> jax.Array:
    """By way of float32, as in PyTorch, which also has values where JAX has NaN."""
    x = lax.convert_element_type(array, jnp.float32)
    if dtype == dtypes.float8_e8m0fnu._numpy:  # the exponent, rounded, and without the sign
        bits = lax.bitcast_convert_type(x, jnp.int32) & 0x7FFFFFFF
        half = jnp.where(bits >> 23 == 0, 2**22 - 1, 2**22)  # a tie rounds up, except among the denormals
        return lax.bitcast_convert_type(
            jnp.minimum((bits.astype(jnp.int64) + half) >> 23, 255).astype(jnp.uint8), dtype
        )
    if dtype == dtypes.float8_e4m3fn._numpy:  # it saturates
        x = jnp.clip(x, -448.0, 448.0)
    return lax.convert_element_type(x, dtype)


def widened(x: jax.Array) -> jax.Array:
    """Half precision as float32, and any other dtype as it is. A sum of bfloat16 ones would stop growing at 256."""
    return x.astype(jnp.float32) if x.dtype in (jnp.float16, jnp.bfloat16) else x


def times_mask(x: jax.Array, mask: jax.Array) -> jax.Array:
    """`x * mask`, with the NaN of `inf * 0`. A product with a `cast` mask would also spoil a kept complex inf."""
    return jnp.where(mask, x, x * 0)


def sum_to_shape(array: jax.Array, shape: Sequence[int]) -> jax.Array:
    """Undo broadcasting from `shape`."""
    if array.shape == tuple(shape):
        return array
    array = jnp.broadcast_to(array, jnp.broadcast_shapes(array.shape, tuple(shape)))
    leading = array.ndim - len(shape)
    axes = [axis for axis in range(array.ndim) if axis < leading or shape[axis - leading] == 1]
    return array.sum(axes).reshape(tuple(shape))


def divide(numerator: Any, denominator: Any) -> jax.Array:
    """A correctly rounded quotient. Left alone, XLA multiplies by the reciprocal of a broadcast denominator."""
    shape = jnp.broadcast_shapes(jnp.shape(numerator), jnp.shape(denominator))
    denominator = cast(denominator, jnp.result_type(numerator, denominator))
    if denominator.shape != shape:
        denominator = lax.optimization_barrier(jnp.broadcast_to(denominator, shape))
    return numerator / denominator


def argmax(array: jax.Array, axis: int) -> jax.Array:
    """The first largest element's place; a NaN beats all. Unlike `jnp.argmax`, it lowers under a 32-bit `jax.jit`."""
    return _place_of(lax.argmax, jnp.max, array, axis)


def argmin(array: jax.Array, axis: int) -> jax.Array:
    return _place_of(lax.argmin, jnp.min, array, axis)


def _place_of(search: Any, extreme: Any, array: jax.Array, axis: int) -> jax.Array:
    if array.dtype.itemsize == 8:  # that `jit` would narrow the search's initial value
        is_nan, is_best = jnp.isnan(array), array == extreme(lax.stop_gradient(array), axis, keepdims=True)
        search, array = lax.argmax, jnp.where(is_nan.any(axis, keepdims=True), is_nan, is_best)
    return search(array, axis % array.ndim, jnp.int32).astype(jnp.int64)
