"""The multi-head attention layer."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn import init
from eagergrad.nn.modules._weights import add_parameter
from eagergrad.nn.modules.linear import NonDynamicallyQuantizableLinear
from eagergrad.nn.modules.module import Module

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    """Project queries, keys and values, attend with each of `num_heads` slices of them, and project the results.

    Args:
        embed_dim: the width of the queries and of the output, which `num_heads` must divide.
        dropout: the share of attention weights that training drops.
        kdim, vdim: the widths of keys and values, if they are not `embed_dim`.
        batch_first: sequences are (batch, length, width), and not (length, batch, width).

    Shapes:
        The call takes a query, a key and a value. It returns an output like the query, and the weights averaged over
        the heads, (batch, query length, key length). With `need_weights=False` they are None, and never stored.

    Example:
        >>> tokens = torch.ones(2, 5, 8)
        >>> out, weights = nn.MultiheadAttention(8, num_heads=2, batch_first=True)(tokens, tokens, tokens)
        >>> out.shape, weights.shape
        (torch.Size([2, 5, 8]), torch.Size([2, 5, 5]))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(f"embed_dim and num_heads must be greater than 0, got {embed_dim} and {num_heads} instead")
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        super().__init__()
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        joint = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        for name, size in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            add_parameter(self, f"{name}_proj_weight", None if joint else (embed_dim, size), device, dtype)
        add_parameter(self, "in_proj_weight", (3 * embed_dim, embed_dim) if joint else None, device, dtype)
        add_parameter(self, "in_proj_bias", (3 * embed_dim,) if bias else None, device, dtype)
        for name in ("bias_k", "bias_v"):
            add_parameter(self, name, (1, 1, embed_dim) if add_bias_kv else None, device, dtype)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (init.xavier_uniform_, (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the attention weights if needed. A boolean mask is true where attention is forbidden."""
        swapped = self.batch_first and query.ndim == 3
        if swapped:  # one view for each distinct tensor, so that self-attention is still recognised
            views = {id(x): x.transpose(0, 1) for x in (query, key, value)}
            query, key, value = (views[id(x)] for x in (query, key, value))
        out, weights = F.multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            training=self.training,
            key_padding_mask=key_padding_mask,
            need_weights=need_weights,
            attn_mask=attn_mask,
            use_separate_proj_weight=not self._qkv_same_embed_dim,
            q_proj_weight=self.q_proj_weight,
            k_proj_weight=self.k_proj_weight,
            v_proj_weight=self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
        return out.transpose(0, 1) if swapped else out, weights

    def merge_masks(
        self, attn_mask: Tensor | None, key_padding_mask: Tensor | None, query: Tensor
    ) -> tuple[Tensor | None, int | None]:
        """One mask for batch-first self-attention, and its kind: 1 for padding alone, 2 for one with all four dims."""
        if attn_mask is None:
            return key_padding_mask, None if key_padding_mask is None else 1
        batch, length, _ = query.shape
        if attn_mask.ndim == 3:
            merged = attn_mask.view(batch, -1, length, length)
        else:
            merged = attn_mask.expand(batch, self.num_heads, length, length)
        if key_padding_mask is not None:
            merged = merged + key_padding_mask[:, None, None].expand(-1, self.num_heads, -1, -1)
        return merged, 2
