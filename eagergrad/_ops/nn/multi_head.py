"""Multi-head attention: the projections and masks around `scaled_dot_product_attention`."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._ops.nn.attention import scaled_dot_product_attention
from eagergrad._ops.nn.dropout import dropout
from eagergrad._ops.nn.linear import linear
from eagergrad._ops.nn.padding import pad
from eagergrad._ops.shaping.functions import cat

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["multi_head_attention_forward"]


def _check_ranks(
    query: Tensor, key: Tensor, value: Tensor, padding: Tensor | None, mask: Tensor | None, heads: int
) -> None:
    rank = query.ndim
    if rank not in (2, 3):
        raise AssertionError(f"query should be unbatched 2D or batched 3D tensor but received {rank}-D query tensor")
    given = f"For {'batched' if rank == 3 else 'unbatched'} ({rank}-D) `query`, expected"
    if key.ndim != rank or value.ndim != rank:
        raise AssertionError(f"{given} `key` and `value` to be {rank}-D but found {key.ndim}-D and {value.ndim}-D")
    if padding is not None and padding.ndim != rank - 1:
        raise AssertionError(f"{given} `key_padding_mask` to be `None` or {rank - 1}-D but found {padding.ndim}-D")
    if mask is not None and mask.ndim not in (2, 3):
        raise AssertionError(f"{given} `attn_mask` to be `None`, 2-D or 3-D but found {mask.ndim}-D tensor instead")
    if mask is not None and (rank, mask.ndim) == (2, 3) and mask.shape != (wanted := (heads, len(query), len(key))):
        raise AssertionError(f"Expected `attn_mask` shape to be {wanted} but got {mask.shape}")
    if key.shape[:-1] != value.shape[:-1]:
        raise AssertionError(f"key shape {key.shape} does not match value shape {value.shape} in sequence and batch")
    if query.shape[1:-1] != key.shape[1:-1]:
        raise RuntimeError(f"query has a batch of {query.shape[1]}, which is invalid for a key of {key.shape[1]}")


def _check_masks(padding: Tensor | None, mask: Tensor | None, scores: tuple[int, int, int, int]) -> None:
    batch, heads, queries, keys = scores
    for name, each in (("key_padding_mask", padding), ("attn_mask", mask)):
        if each is not None and each.dtype is not dtypes.bool_ and not each.dtype.is_floating_point:
            raise AssertionError(f"only bool and floating types of {name} are supported")
    if padding is not None and padding.shape != (batch, keys):
        dim, size = (0, batch) if len(padding) != batch else (1, keys)
        raise AssertionError(f"Expected key_padded_mask.shape[{dim}] to be {size}, but got {padding.shape[dim]}")
    if mask is not None and mask.shape != (wanted := (batch * heads, queries, keys)[-mask.ndim :]):
        raise RuntimeError(f"The shape of the {mask.ndim}D attn_mask is {mask.shape}, but should be {wanted}.")
    if padding is not None and mask is not None and padding.dtype is not mask.dtype:
        message = "Support for mismatched key_padding_mask and attn_mask is deprecated. Use same type for both instead."
        warnings.warn(message, stacklevel=caller_level())


def _additive(mask: Tensor, dtype: dtypes.dtype) -> Tensor:
    """Here a boolean mask is true where attention is forbidden."""
    if mask.dtype is not dtypes.bool_:
        return mask
    return mask.new_zeros(mask.shape, dtype=dtype).masked_fill(mask, -math.inf)


def _merged(padding: Tensor | None, mask: Tensor | None, heads: int, dtype: dtypes.dtype) -> Tensor | None:
    """What to add to the scores (N, H, L, S)."""
    if mask is not None:
        mask = _additive(mask if mask.ndim == 2 else mask.unflatten(0, (-1, heads)), dtype)
    if padding is None:
        return mask
    padding = _additive(padding, dtype)[:, None, None]
    return padding if mask is None else mask + padding


def _projected(inputs: tuple[Tensor, ...], weight: Any, separate: Any, bias: Tensor | None) -> list[Tensor]:
    query, key, value = inputs
    if separate is None and query is key is value:
        return list(linear(query, weight, bias).chunk(3, -1))
    weights, biases = separate or weight.chunk(3), (None,) * 3 if bias is None else bias.chunk(3)
    return [linear(*each) for each in zip(inputs, weights, biases, strict=True)]


def _static(given: Tensor, name: str, batch: int, heads: int, width: int) -> Tensor:
    if given.ndim != 3 or given.shape[::2] != (batch * heads, width):
        raise AssertionError(f"expecting {name} of size ({batch * heads}, S, {width}), but got {tuple(given.shape)}")
    return given.unflatten(0, (batch, heads))


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Attention of queries (L, N, E) over keys and values (S, N, E), and its weights if they are needed.

    A boolean mask is true where attention is forbidden, and a floating one is added to the scores. Without a batch,
    every shape lacks `N`.

    Args:
        query, key, value: `(L, N, E)`, `(S, N, E)` and `(S, N, E)`.
        embed_dim_to_check: `E`.
        num_heads: `H`, which divides `E`.
        in_proj_weight, in_proj_bias: `(3 * E, E)` and `(3 * E,)`, the projections of the three inputs.
        bias_k, bias_v: `(1, 1, E)`, a further key and value.
        add_zero_attn: append a key and a value of zeros.
        dropout_p: the chance of dropping each weight, if `training`.
        out_proj_weight, out_proj_bias: `(E, E)` and `(E,)`, the projection of the result.
        key_padding_mask: `(N, S)`.
        need_weights: also return the weights. False lets long sequences take memory linear in their length.
        attn_mask: `(L, S)` or `(N * H, L, S)`.
        use_separate_proj_weight: project with `q_proj_weight`, `k_proj_weight` and `v_proj_weight`, each of `E`
            rows. Keys and values may then have other widths.
        static_k, static_v: `(N * H, S, E / H)`, to use in place of the projected keys and values.
        average_attn_weights: return the mean of the heads' weights.
        is_causal: a promise that `attn_mask` is the causal mask.

    Returns:
        The result `(L, N, E)`; and None, or the weights `(N, L, S)`, or `(N, H, L, S)` if they are not averaged.

    Example:
        >>> x, w_in, w_out = torch.ones(5, 2, 4), torch.ones(12, 4), torch.eye(4)
        >>> out, weights = F.multi_head_attention_forward(x, x, x, 4, 2, w_in, None, None, None, False, 0, w_out, None)
        >>> out.shape, weights.shape
        (torch.Size([5, 2, 4]), torch.Size([2, 5, 5]))
    """
    _check_ranks(query, key, value, key_padding_mask, attn_mask, num_heads)
    is_batched, width = query.ndim == 3, query.size(-1)
    separate = (q_proj_weight, k_proj_weight, v_proj_weight) if use_separate_proj_weight else None
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint. See generate_square_subsequent_mask.")
    if width != embed_dim_to_check:
        raise AssertionError(f"was expecting embedding dimension of {embed_dim_to_check}, but got {width}")
    if width % num_heads:
        raise AssertionError(f"embed_dim {width} not divisible by num_heads {num_heads}")
    if any(weight is None for weight in separate or (in_proj_weight,)):
        raise AssertionError(f"use_separate_proj_weight is {use_separate_proj_weight} but such a weight is None")
    if separate is None and key.shape != value.shape:
        raise AssertionError(f"key shape {key.shape} does not match value shape {value.shape}")
    if (bias_k is None) != (bias_v is None):
        raise AssertionError("bias_k and bias_v must be given together")
    if bias_k is not None and (static_k is not None or static_v is not None):
        raise AssertionError("bias cannot be added to static key or value.")

    batch, head_width = query.size(1) if is_batched else 1, width // num_heads

    def split(x: Tensor) -> Tensor:
        return x.reshape(x.size(0), batch, num_heads, head_width).permute(1, 2, 0, 3)

    q, k, v = map(split, _projected((query, key, value), in_proj_weight, separate, in_proj_bias))
    k = k if static_k is None else _static(static_k, "static_k", batch, num_heads, head_width)
    v = v if static_v is None else _static(static_v, "static_v", batch, num_heads, head_width)
    padding = key_padding_mask if is_batched or key_padding_mask is None else key_padding_mask.unsqueeze(0)
    keys = k.size(2)
    _check_masks(padding, attn_mask, (batch, num_heads, q.size(2), keys))
    is_causal = is_causal and padding is None and not need_weights
    mask = None if is_causal else _merged(padding, attn_mask, num_heads, query.dtype)

    if bias_k is not None and bias_v is not None:
        k, v = (cat([x, split(extra.expand(1, batch, width))], 2) for x, extra in ((k, bias_k), (v, bias_v)))
    if add_zero_attn:
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    if mask is not None and k.size(2) > keys:
        mask = pad(mask, (0, k.size(2) - keys))

    p, weights = dropout_p if training else 0.0, None
    if need_weights:
        scores = (q * head_width**-0.5) @ k.mT
        weights = dropout((scores if mask is None else scores + mask.to(scores.dtype)).softmax(-1), p)
        attended = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if is_batched else weights.squeeze(0)
    else:
        attended = scaled_dot_product_attention(q, k, v, mask, p, is_causal)
    return linear(attended.permute(2, 0, 1, 3).reshape(query.shape), out_proj_weight, out_proj_bias), weights
