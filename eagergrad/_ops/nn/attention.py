"""Scaled dot-product attention: its reference declaration, which builds the whole matrix of weights, and variants."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.variants import VariedOp
from eagergrad._backend.arrays import sum_to_shape
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import Spec
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation.samplers import dropout_key
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn import blockwise_attention, cudnn_attention
from eagergrad._ops.nn.arguments import label
from eagergrad._ops.nn.attention_scores import for_each_head, masked, product, scale_for, scaled_scores, sum_over_groups
from eagergrad._ops.nn.dropout import rescaled, survivors
from eagergrad._ops.nn.softmax import softmax_grad

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["scaled_dot_product_attention"]

# The weights grow with the square of the length. More than this many are computed again in the backward pass.
_MOST_SAVED = 2**20


def _check(query: jax.Array, key: jax.Array, value: jax.Array, mask: jax.Array | None, grouped: bool) -> None:
    if not query.dtype == key.dtype == value.dtype or not jnp.issubdtype(query.dtype, jnp.floating):
        raise RuntimeError(
            "Expected query, key, and value to have the same dtype, a floating one, "
            f"but got {label(query)}, {label(key)} and {label(value)} instead."
        )
    shapes = f"query {list(query.shape)}, key {list(key.shape)} and value {list(value.shape)}"
    if min(query.ndim, key.ndim, value.ndim) < 2 + grouped:
        raise RuntimeError(f"Expected query, key, and value to all be at least {2 + grouped} dimensional: {shapes}")
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise RuntimeError(f"Expected query and key of one width, and key and value of one length, but got {shapes}")
    if grouped and (query.shape[-3] % key.shape[-3] or query.shape[-3] % value.shape[-3]):
        raise RuntimeError(f"Number of heads in key and value must divide the number of heads in query: {shapes}")
    if mask is not None and mask.dtype not in (jnp.bool_, jnp.float32, query.dtype):
        raise RuntimeError(
            f"Expected attn_mask dtype to be bool or float or to match query dtype, but got {label(mask)} "
            f"for a query of {label(query)} instead."
        )


def _softmax_or_zeros(scores: jax.Array) -> jax.Array:
    """A query that may attend to nothing gets zeros, not NaN."""
    top = lax.stop_gradient(scores).max(-1, keepdims=True, initial=-jnp.inf)
    weights = jnp.exp(scores - jnp.where(top == -jnp.inf, 0, top))
    total = weights.sum(-1, keepdims=True)
    return weights / jnp.where(total == 0, 1, total)


def _dropped(weights: jax.Array, seed: Any, p: Any) -> jax.Array:
    return weights if seed is None else rescaled(weights, survivors(seed, p, weights.shape), p)


def _weights(query: jax.Array, key: jax.Array, mask: Any, scale: Any, causal: bool) -> jax.Array:
    scores = scaled_scores(query, key, scale)
    if causal:
        scores = masked(scores, jnp.tri(scores.shape[-2], scores.shape[-1], dtype=jnp.bool_))
    if mask is not None:
        if geometry.broadcast_shapes(scores.shape, mask.shape) != scores.shape:
            raise RuntimeError(f"attn_mask {list(mask.shape)} doesn't match the broadcast shape {list(scores.shape)}")
        scores = masked(scores, mask)
    return _softmax_or_zeros(scores)


def _attention(
    query: Any, key: Any, value: Any, mask: Any, scale: Any, seed: Any, p: Any, *, causal: bool, grouped: bool
) -> tuple[jax.Array, jax.Array]:
    _check(query, key, value, mask, grouped)
    if causal and mask is not None and query.ndim != 4:  # PyTorch's fused kernel, for four dims, applies both
        raise RuntimeError("scaled_dot_product_attention: Explicit attn_mask should not be set when is_causal=True")
    key, value = for_each_head(key, query, grouped), for_each_head(value, query, grouped)
    geometry.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    weights = _weights(query, key, mask, scale, causal)
    out = product("...qk,...ke->...qe", _dropped(weights, seed, p), value, query.dtype)
    return out.astype(query.dtype), weights if weights.size <= _MOST_SAVED else jnp.zeros(0, weights.dtype)


def _attention_grads(
    grad: jax.Array,
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    scale: Any,
    seed: Any,
    p: Any,
    weights: Any,
    causal: bool,
    grouped: bool,
) -> tuple[jax.Array, ...]:
    dtype = query.dtype
    if not weights.size:
        weights = _weights(query, for_each_head(key, query, grouped), mask, scale, causal)
    weights_grad = product("...qe,...ke->...qk", grad, for_each_head(value, query, grouped), dtype)
    scores_grad = softmax_grad(_dropped(sum_to_shape(weights_grad, weights.shape), seed, p), weights, -1)
    scaled = scores_grad * scale_for(query, scale)
    return (
        product("...qk,...ke->...qe", scaled, for_each_head(key, query, grouped), dtype),
        sum_over_groups(product("...qk,...qe->...ke", scaled, query, dtype), key, grouped),
        sum_over_groups(product("...qk,...qe->...ke", _dropped(weights, seed, p), grad, dtype), value, grouped),
        scores_grad,
    )


def _like_query(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """Heads that were split from one projection can then be joined again by a view."""
    query = operands[0]
    if len(shape) == 4 and shape == query.shape and query.strides[-1] == 1:
        return layouts.preserved_strides(query)
    return geometry.contiguous_strides(shape)


ATTENTION = VariedOp(
    "scaled_dot_product_attention",
    _attention,
    grads={("query", "key", "value", "mask"): _attention_grads},
    residuals=("weights",),
    layout=_like_query,
    widen=False,
)
CUDNN = ATTENTION.add_variant(
    "cuDNN",
    cudnn_attention.attention,
    grads={("query", "key", "value"): cudnn_attention.attention_grads},
    applies=cudnn_attention.applies,
    pays=cudnn_attention.pays,
    uses_library=True,
)
BLOCKWISE = ATTENTION.add_variant(
    "blockwise",
    blockwise_attention.attention,
    grads={("query", "key", "value"): blockwise_attention.attention_grads},
    residuals=("attended", "top", "total"),
    applies=blockwise_attention.applies,
    pays=blockwise_attention.pays,
)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`. A boolean mask is true where attention is allowed.

    Long sequences take memory linear in their length, unless the mask requires grad. `nn.attention.sdpa_kernel`
    chooses among the kernels.

    Args:
        query: `(..., heads, L, E)`. The leading dims of the three tensors broadcast, and may be absent.
        key: `(..., heads, S, E)`.
        value: `(..., heads, S, V)`.
        attn_mask: broadcasts to `(..., heads, L, S)`. A floating mask is added to the scores. A query that may
            attend to nothing gives zeros.
        dropout_p: the chance of dropping each weight. It always applies, so pass 0 when evaluating.
        is_causal: query `i` attends only to the keys up to `i`.
        scale: `1 / sqrt(E)` by default.
        enable_gqa: `key` and `value` may have fewer heads, each of which serves consecutive heads of `query`.

    Returns:
        `(..., heads, L, V)`.

    Example:
        >>> query = key = torch.zeros(1, 1, 3, 4)
        >>> value = torch.tensor([2.0, 4.0, 9.0]).view(1, 1, 3, 1)
        >>> F.scaled_dot_product_attention(query, key, value, is_causal=True).flatten()
        tensor([2., 3., 5.])
    """
    if not (isinstance(query, TensorBase) and isinstance(key, TensorBase) and isinstance(value, TensorBase)):
        check_tensors("scaled_dot_product_attention", query=query, key=key, value=value)
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout_p}")
    if type(scale) is float and query.ndim and math.isclose(scale * math.sqrt(query.size(-1)), 1, rel_tol=1e-15):
        scale = None  # libraries spell out the default, which cuDNN can apply itself
    seed = p = None
    if dropout_p:
        batch = query.shape[:-2] if enable_gqa else geometry.broadcast_shapes(query.shape[:-2], key.shape[:-2])
        p = float(dropout_p)
        seed = dropout_key(p, query.device, (*batch, *query.shape[-2:-1], *key.shape[-2:-1]))
    return ATTENTION(query, key, value, attn_mask, scale, seed, p, causal=bool(is_causal), grouped=bool(enable_gqa))
