"""A transformer's feed-forward block and its JAX port, with two mistakes that are easy to make.

eagergrad check docs/examples/porting_bug.py
"""

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F
from torch import nn


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 32), nn.Linear(32, 8)

    def forward(self, x):
        scale = x.abs().amax(-1, keepdim=True).detach()
        return x + self.down(F.gelu(self.up(x / scale))) * scale


def linear(params, name, x):
    return x @ params[f"{name}.weight"].T + params[f"{name}.bias"]


def first_port(params, x):
    scale = jnp.abs(x).max(-1, keepdims=True)
    return x + linear(params, "down", jax.nn.gelu(linear(params, "up", x / scale))) * scale


def second_port(params, x):
    scale = jnp.abs(x).max(-1, keepdims=True)
    return x + linear(params, "down", jax.nn.gelu(linear(params, "up", x / scale), approximate=False)) * scale


def final_port(params, x):
    scale = jax.lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True))
    return x + linear(params, "down", jax.nn.gelu(linear(params, "up", x / scale), approximate=False)) * scale


def check_first():
    return FeedForward(), (torch.randn(4, 8, requires_grad=True),), first_port


def check_second():
    return FeedForward(), (torch.randn(4, 8, requires_grad=True),), second_port


def check_final():
    return FeedForward(), (torch.randn(4, 8, requires_grad=True),), final_port
