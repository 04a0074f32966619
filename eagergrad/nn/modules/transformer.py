"""The encoder and decoder of the original Transformer."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterator
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd.modes import is_recording
from eagergrad.nn import functional as F
from eagergrad.nn import init
from eagergrad.nn.modules._transformer_layers import (
    Activation,
    Mask,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
    _Layer,
)
from eagergrad.nn.modules._transformer_layers import _get_activation_fn as _get_activation_fn
from eagergrad.nn.modules.container import ModuleList
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.normalization import LayerNorm

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip

for _class in (TransformerEncoderLayer, TransformerDecoderLayer):
    _class.__module__ = __name__  # where PyTorch's pickles look for it


def _generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
    return eagergrad.full((sz, sz), -math.inf, dtype=dtype, device=device).triu(1)


def _get_clones(module: Module, count: int) -> ModuleList:
    return ModuleList([copy.deepcopy(module) for _ in range(count)])


def _obstacles_to_nesting(layer: Any) -> Iterator[tuple[str, Any]]:
    """What would keep PyTorch from running such layers on nested tensors, and whether it does. Stop at the first."""
    yield " was not TransformerEncoderLayer", not isinstance(layer, TransformerEncoderLayer)
    yield ".norm_first was True", layer.norm_first
    yield ".self_attn.batch_first was not True", not layer.self_attn.batch_first
    yield ".self_attn._qkv_same_embed_dim was not True", not layer.self_attn._qkv_same_embed_dim
    yield ".self_attn was passed bias=False", layer.self_attn.in_proj_bias is None
    yield ".activation_relu_or_gelu was not True", not layer.activation_relu_or_gelu
    yield ".norm1.eps was not equal to encoder_layer.norm2.eps", layer.norm1.eps != layer.norm2.eps
    yield ".self_attn.num_heads is odd", layer.self_attn.num_heads % 2


class TransformerEncoder(Module):
    """`num_layers` copies of a layer, and then `norm`. Shapes and masks are those of `TransformerEncoderLayer`.

    In inference PyTorch skips the padding at the end of each sequence and leaves zeros there,
    unless `enable_nested_tensor` is false. This gives the same zeros.

    Args:
        encoder_layer: the layer to copy. Every copy starts with its weights.
        num_layers: how many copies.
        norm: a module for the last layer's output, if any.

    Example:
        >>> layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)
        >>> causal = nn.Transformer.generate_square_subsequent_mask(5)
        >>> nn.TransformerEncoder(layer, num_layers=2)(torch.randn(2, 5, 8), mask=causal).shape
        torch.Size([2, 5, 8])
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        self.layers, self.num_layers, self.norm = _get_clones(encoder_layer, num_layers), num_layers, norm
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        reasons = (f"encoder_layer{reason}" for reason, holds in _obstacles_to_nesting(encoder_layer) if holds)
        reason = next(reasons, None) if enable_nested_tensor else None
        self.use_nested_tensor = enable_nested_tensor and reason is None
        if reason:
            warnings.warn(
                f"enable_nested_tensor is True, but self.use_nested_tensor is False because {reason}", stacklevel=2
            )

    def forward(
        self, src: Tensor, mask: Mask = None, src_key_padding_mask: Mask = None, is_causal: bool | None = None
    ) -> Tensor:
        x = src
        for layer in self.layers:
            x = layer(x, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal))
        if src_key_padding_mask is not None and mask is None and self._skips_padding(src):
            padding = src_key_padding_mask != 0
            if self.mask_check:  # only if all padding is at the end
                padding = padding & (padding[:, 1:] >= padding[:, :-1]).all()
            x = x.masked_fill(padding.unsqueeze(-1), 0)
        return x if self.norm is None else self.norm(x)

    def _skips_padding(self, src: Tensor) -> bool:
        first = self.layers[0]
        if not self.use_nested_tensor or first.training or src.ndim != 3:
            return False
        if eagergrad.is_autocast_enabled() or not eagergrad.backends.mha.get_fastpath_enabled():
            return False
        return not (is_recording() and any(each.requires_grad for each in (src, *first.parameters())))


class TransformerDecoder(Module):
    """`num_layers` copies of a layer, and then `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__()
        self.layers, self.num_layers, self.norm = _get_clones(decoder_layer, num_layers), num_layers, norm

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = tgt
        for layer in self.layers:
            x = layer(
                x,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return x if self.norm is None else self.norm(x)


class Transformer(Module):
    """An encoder of the source, and a decoder of the target that attends to the encoded source.

    It has no embeddings, and applies no mask unless it is given one. Arguments that are not listed go to the layers:
    see `TransformerEncoderLayer`.

    Args:
        num_encoder_layers, num_decoder_layers: the depths of the two halves.
        custom_encoder, custom_decoder: modules to use in their place.

    Shapes:
        `src` is (source length, batch, d_model). `tgt` and the result are (target length, batch, d_model).
        With `batch_first`, the batch leads.

    Example:
        >>> model = nn.Transformer(8, 2, 1, 1, dim_feedforward=16, batch_first=True)
        >>> causal = model.generate_square_subsequent_mask(3)
        >>> model(torch.randn(2, 5, 8), torch.randn(2, 3, 8), tgt_mask=causal).shape
        torch.Size([2, 3, 8])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}

        def stack(kind: Any, layer_kind: type[_Layer], count: int) -> Module:
            settings = dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first
            layer = layer_kind(d_model, nhead, *settings, **shared)
            return kind(layer, count, LayerNorm(d_model, layer_norm_eps, **shared))

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        batch_dim = 0 if self.batch_first else 1
        if src.ndim == 3 and src.size(batch_dim) != tgt.size(batch_dim):
            raise RuntimeError("the batch number of src and tgt must be equal")
        if src.size(-1) != self.d_model or tgt.size(-1) != self.d_model:
            raise RuntimeError("the feature number of src and tgt must be equal to d_model")
        memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal)
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The causal mask: -inf above the diagonal, and zeros elsewhere."""
        return _generate_square_subsequent_mask(sz, device, dtype)
