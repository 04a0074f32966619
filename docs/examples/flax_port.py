"""A Flax port of transformers' Llama, first with two typical slips and then without.

pip install flax transformers
eagergrad check docs/examples/flax_port.py --only port
"""

import jax.numpy as jnp
import torch
from flax import linen as nn
from transformers import LlamaConfig, LlamaModel

WIDTH, HIDDEN, HEADS, LAYERS, VOCABULARY = 32, 48, 4, 2, 50


def rotate(x, interleaved):
    half = x.shape[-1] // 2
    angles = jnp.arange(x.shape[1])[:, None, None] / 10000 ** (jnp.arange(half) / half)
    sin, cos = jnp.sin(angles), jnp.cos(angles)
    if interleaved:
        a, b = x[..., ::2], x[..., 1::2]
    else:
        a, b = x[..., :half], x[..., half:]
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


class Layer(nn.Module):
    epsilon: float
    interleaved: bool

    @nn.compact
    def __call__(self, x):
        h = nn.RMSNorm(self.epsilon, name="input_layernorm")(x)
        q, k, v = (nn.DenseGeneral((HEADS, WIDTH // HEADS), use_bias=False, name=name)(h) for name in "qkv")
        q, k = rotate(q, self.interleaved), rotate(k, self.interleaved)
        mixed = nn.dot_product_attention(q, k, v, mask=nn.make_causal_mask(x[..., 0]))
        x = x + nn.DenseGeneral(WIDTH, axis=(-2, -1), use_bias=False, name="o")(mixed)
        h = nn.RMSNorm(self.epsilon, name="post_attention_layernorm")(x)
        gate, up = (nn.Dense(HIDDEN, use_bias=False, name=name)(h) for name in ("gate", "up"))
        return x + nn.Dense(WIDTH, use_bias=False, name="down")(nn.silu(gate) * up)


class Llama(nn.Module):
    epsilon: float = 1e-6
    interleaved: bool = True

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(VOCABULARY, WIDTH, name="embed")(tokens)
        for number in range(LAYERS):
            x = Layer(self.epsilon, self.interleaved, name=f"layer{number}")(x)
        return nn.RMSNorm(self.epsilon, name="norm")(x)


def original():
    sizes = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_attention_heads": HEADS}
    config = LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=LAYERS, rms_norm_eps=1e-5, use_cache=False, **sizes)
    return LlamaModel(config), (torch.randint(VOCABULARY, (2, 6)),)


def check_first():
    return *original(), Llama()


def check_second():
    return *original(), Llama(epsilon=1e-5)


def check_final():
    return *original(), Llama(epsilon=1e-5, interleaved=False)
