"""Attention by cuDNN's fused kernel, through `jax.nn.dot_product_attention`."""

from __future__ import annotations

from typing import Any

import jax

from eagergrad._backend import dtypes
from eagergrad._backend.arrays import widened
from eagergrad._backend.namespaces import jnp
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType

_DEVICE_TYPE, _IMPLEMENTATION = "cuda", "cudnn"
_WIDEST_HEAD, _HEAD_MULTIPLE = 256, 8  # GPUs before Hopper refuse more than 128
# JAX stands -2**41 for what a boolean mask forbids in bfloat16. An additive mask is kept above that, and finite.
_LOWEST_BIAS = -(2.0**40)


def applies(signature: Signature) -> bool:
    operands: Any = signature.operands
    (query, key, value, mask, _, seed, _), options = operands, dict(signature.options)
    if signature.device.type != _DEVICE_TYPE or query.dtype not in dtypes.HALVES or seed is not None:
        return False
    if len(query.shape) != 4 or len(key.shape) != 4 or key.shape != value.shape or not (query.numel and key.numel):
        return False
    (batch, heads, queries, width), (key_batch, key_heads, keys, _) = query.shape, key.shape
    if batch != key_batch or heads % key_heads or width > _WIDEST_HEAD or width % _HEAD_MULTIPLE:
        return False
    if options["causal"] and queries != keys:
        return False
    if mask is None:
        return True
    # An additive mask must be in the query's dtype, and float16 has no room below its lowest value for "forbidden".
    fits = isinstance(mask, TensorType) and (mask.dtype is dtypes.bool_ or mask.dtype is query.dtype is dtypes.bfloat16)
    return fits and not queries % 2 and not keys % 2


def pays(signature: Signature) -> bool:
    """Decoding one token has a new shape each time, and a single row of weights."""
    return tuple(getattr(signature.operands[0], "shape", ())[-2:-1]) != (1,)


def attention(
    query: Any, key: Any, value: Any, mask: Any, scale: Any, seed: Any, p: Any, *, causal: bool, grouped: bool
) -> jax.Array:
    options: dict[str, Any] = {"is_causal": causal, "implementation": _IMPLEMENTATION}
    if scale is not None:  # cuDNN takes only a constant
        query, options["scale"] = (widened(query) * jnp.asarray(scale, jnp.float32)).astype(query.dtype), 1.0
    sees_a_key = None
    if mask is not None:
        lengths = query.shape[2], key.shape[2]
        mask = jnp.broadcast_to(mask, jnp.broadcast_shapes(mask.shape, (1, 1, *lengths)))
        allowed = mask if mask.dtype == jnp.bool_ else mask != -jnp.inf
        if mask.dtype != jnp.bool_:
            options["bias"] = jnp.where(allowed, jnp.maximum(mask, _LOWEST_BIAS), 0)
        sees_a_key = (allowed & jnp.tri(*lengths, dtype=jnp.bool_) if causal else allowed).any(-1, keepdims=True)
        options["mask"] = allowed | ~sees_a_key  # such a query's result is discarded, but it must be finite
    out = jax.nn.dot_product_attention(*(jnp.swapaxes(each, 1, 2) for each in (query, key, value)), **options)
    out = jnp.swapaxes(out, 1, 2)
    return out if sees_a_key is None else jnp.where(sees_a_key, out, 0)


def attention_grads(grad: Any, query: Any, key: Any, value: Any, mask: Any, scale: Any, causal: bool) -> Any:
    """JAX has no public way to hand cuDNN's statistics to its backward kernel, so the forward one runs again."""

    def forward(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
        return attention(query, key, value, mask, scale, None, None, causal=causal, grouped=True)

    return jax.vjp(forward, query, key, value)[1](grad)
