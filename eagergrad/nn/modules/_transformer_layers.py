"""One layer of a Transformer's encoder, and one of its decoder."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules._attention import MultiheadAttention
from eagergrad.nn.modules.activation import GELU, ReLU
from eagergrad.nn.modules.dropout import Dropout
from eagergrad.nn.modules.linear import Linear
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.normalization import LayerNorm

Activation = str | Callable[[Tensor], Tensor]


Mask = Tensor | None


def _get_activation_fn(activation: str) -> Callable[[Tensor], Tensor]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation should be relu/gelu, not {activation}")
    return getattr(F, activation)


class _Layer(Module):
    """Attention blocks and then a feed-forward block, each with a residual connection, a norm and dropout."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            self.add_module(name, MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **shared))
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **shared))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        self.norm_first = norm_first
        self.activation = _get_activation_fn(activation) if isinstance(activation, str) else activation

    def _residual(self, x: Tensor, norm: Module, block: Callable[..., Tensor], *args: Any) -> Tensor:
        return x + block(norm(x), *args) if self.norm_first else norm(x + block(x, *args))

    def _sa_block(self, x: Tensor, attn_mask: Mask, key_padding_mask: Mask, is_causal: bool = False) -> Tensor:
        return self.dropout1(_attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attend(attention: Module, x: Tensor, source: Tensor, mask: Mask, padding: Mask, is_causal: bool) -> Tensor:
    masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
    return attention(x, source, source, need_weights=False, **masks)[0]


class TransformerEncoderLayer(_Layer):
    """Self-attention and a feed-forward network. Each is followed by a norm, or preceded if `norm_first`.

    Args:
        d_model: the features of each position.
        nhead: the number of attention heads. It must divide `d_model`.
        dim_feedforward: the width of the feed-forward network.
        dropout: the probability of every dropout in the layer.
        activation: "relu", "gelu" or a function.
        layer_norm_eps: the norms' `eps`.
        batch_first: whether the batch comes before the length.
        norm_first: normalise each block's input, in place of its sum with the output.
        bias: whether the linear layers and norms have biases.

    Shapes:
        `src` is (length, batch, d_model), or (batch, length, d_model) if `batch_first`, and so is the result.
        `src_mask` is (length, length) and `src_key_padding_mask` (batch, length). True hides a position, and a
        float is added to its score.

    Example:
        >>> layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)
        >>> layer(torch.randn(2, 5, 8)).shape
        torch.Size([2, 5, 8])
    """

    _attentions = ("self_attn",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # 1 for ReLU, 2 for GELU, else 0. PyTorch reads it from a pickled layer.
        kinds = enumerate(((F.relu, ReLU), (F.gelu, GELU)), 1)
        matches = (n for n, (function, cls) in kinds if self.activation is function or isinstance(self.activation, cls))
        self.activation_relu_or_gelu = next(matches, 0)

    def forward(
        self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None, is_causal: bool = False
    ) -> Tensor:
        x = self._residual(src, self.norm1, self._sa_block, src_mask, src_key_padding_mask, is_causal)
        return self._residual(x, self.norm2, self._ff_block)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout2(self._feed_forward(x))


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention over the encoder's `memory`, and a feed-forward network.

    The arguments, and the meaning of masks, are those of `TransformerEncoderLayer`.

    Shapes:
        `tgt` and the result are (target length, batch, d_model), and `memory` is (source length, batch, d_model).
        With `batch_first`, the batch leads. `tgt_mask` is (target length, target length), and `memory_mask` is
        (target length, source length).

    Example:
        >>> layer = nn.TransformerDecoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)
        >>> layer(torch.randn(2, 3, 8), memory=torch.randn(2, 5, 8)).shape
        torch.Size([2, 3, 8])
    """

    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = self._residual(tgt, self.norm1, self._sa_block, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._residual(
            x, self.norm2, self._mha_block, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self, x: Tensor, mem: Tensor, attn_mask: Mask, key_padding_mask: Mask, is_causal: bool = False
    ) -> Tensor:
        return self.dropout2(_attend(self.multihead_attn, x, mem, attn_mask, key_padding_mask, is_causal))

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout3(self._feed_forward(x))
