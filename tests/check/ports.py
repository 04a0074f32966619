"""Models with ports in plain JAX. A port is right unless it is given a slip, whose line has a `# slip:` comment."""

import jax
import jax.numpy as jnp

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import nn

WIDTH, HEADS = 8, 2


def dense(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = (each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in self.qkv(self.norm(x)).chunk(3, -1))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, dropout_p=0.1)
        return x + F.dropout(F.gelu(self.out(mixed.transpose(1, 2).flatten(2))), 0.2)


class Decoder(nn.Module):
    """It has dropout, a buffer of positions and a tied head, and returns a loss."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(11, WIDTH), nn.Linear(WIDTH, 11, bias=False)
        self.layers = nn.Sequential(Layer(), Layer(), Layer())
        self.head.weight = self.embed.weight
        self.register_buffer("positions", torch.randn(5, WIDTH))

    def forward(self, tokens):
        logits = self.head(self.layers(self.embed(tokens) * 0.5 + self.positions))
        return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())


def layer_norm(p, x, slip):
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    if slip == "eps":
        scale = jax.lax.rsqrt(variance + 1e-3)  # slip: eps
    elif slip == "eps outside":
        scale = 1 / (jnp.sqrt(variance) + 1e-3)  # slip: eps outside
    else:
        scale = jax.lax.rsqrt(variance + 1e-5)
    return centred * scale * p["norm.weight"] + p["norm.bias"]


def layer(p, x, slip):
    q, k, v = jnp.split(dense(p, "qkv", layer_norm(p, x, slip)), 3, -1)
    if slip == "heads":
        q = q.reshape(2, 5, -1, HEADS).swapaxes(2, 3)  # slip: heads
    q, k, v = (each.reshape(2, 5, HEADS, -1) for each in (q, k, v))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k)
    scores = scores / jnp.sqrt(WIDTH / HEADS)
    if slip == "scale":
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / jnp.sqrt(WIDTH)  # slip: scale
    mask = jnp.tri(5, dtype=bool)
    if slip == "mask":
        mask = jnp.tri(5, k=1, dtype=bool)  # slip: mask
    scores = jnp.where(mask, scores, -1e9)
    weights = jax.nn.softmax(scores.astype(jnp.float32))
    if slip == "axis":
        weights = jax.nn.softmax(scores, -2)  # slip: axis
    if slip == "extra stop":
        weights = jax.lax.stop_gradient(weights)  # slip: extra stop
    mixed = jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape)
    if slip == "transpose":
        hidden = mixed @ p["out.weight"] + p["out.bias"]  # slip: transpose
    elif slip == "bias":
        hidden = mixed @ p["out.weight"].T  # slip: bias
    else:
        hidden = dense(p, "out", mixed)
    if slip == "gelu":
        return x + jax.nn.gelu(hidden)  # slip: gelu
    if slip == "residual":
        return jax.nn.gelu(hidden, approximate=False)  # slip: residual
    return x + jax.nn.gelu(hidden, approximate=False)


def decoder(slip=None):
    """A slip in a layer is in the last one only."""

    @jax.jit
    def port(p, tokens):
        positions = p["positions"]
        if slip == "positions":
            positions = positions[::-1]  # slip: positions
        x = p["embed.weight"][tokens] * 0.5 + positions
        names = [name.removeprefix("layers.0.") for name in p if name.startswith("layers.0.")]
        first = {name: jnp.stack([p[f"layers.{n}.{name}"] for n in range(2)]) for name in names}
        x, _ = jax.lax.scan(jax.checkpoint(lambda x, each: (layer(each, x, None), None)), x, first)
        x = layer({name: p[f"layers.2.{name}"] for name in names}, x, slip)
        logs = jax.nn.log_softmax(x @ p["head.weight"].T)
        picked = jnp.take_along_axis(logs[:, :-1], tokens[:, 1:, None], -1)
        if slip == "sum":
            return -picked.sum()  # slip: sum
        return -picked.mean()

    return Decoder(), (torch.randint(11, (2, 5)),), port


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.norm, self.head = nn.LSTM(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)

    def forward(self, x):
        states = self.lstm(x)[0]
        with torch.no_grad():
            target = states[0].tanh()
        hidden = F.softplus(self.norm(states[-1]))
        return self.head(hidden), (hidden - target).square().sum(1)


@jax.custom_jvp
def softplus(x):
    return jnp.log1p(jnp.exp(x))


@softplus.defjvp
def softplus_jvp(primals, tangents):
    return softplus(*primals), tangents[0] * jax.nn.sigmoid(*primals)


@jax.custom_vjp
def wrong_softplus(x):
    return softplus(x)


def wrong_backward(x, grad):
    return (grad * jnp.tanh(x),)  # slip: backward


wrong_softplus.defvjp(lambda x: (softplus(x), x), wrong_backward)


def recurrent(slip=None):
    def port(p, x):
        def step(carry, x):
            h, c = carry
            gates = x @ p["lstm.weight_ih_l0"].T + h @ p["lstm.weight_hh_l0"].T
            i, f, g, o = jnp.split(gates + p["lstm.bias_ih_l0"] + p["lstm.bias_hh_l0"], 4, -1)
            forget = jax.nn.sigmoid(f)
            if slip == "forget":
                forget = jax.nn.sigmoid(f + 1)  # slip: forget
            c = forget * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        states = jax.lax.scan(step, (jnp.zeros((6, 4), x.dtype),) * 2, x)[1]
        target = jnp.tanh(states[0])  # slip: no stop
        if slip != "no stop":
            target = jax.lax.stop_gradient(target)
        mean, variance = states[-1].mean(0), states[-1].var(0)
        normal = (states[-1] - mean) / jnp.sqrt(variance + 1e-5) * p["norm.weight"] + p["norm.bias"]
        hidden = (wrong_softplus if slip == "backward" else softplus)(normal)
        buffers = {"norm.running_var": 0.9 * p["norm.running_var"] + 0.1 * variance * 6 / 5}
        if slip == "momentum":
            buffers["norm.running_mean"] = 0.99 * p["norm.running_mean"] + 0.01 * mean  # slip: momentum
        else:
            buffers["norm.running_mean"] = 0.9 * p["norm.running_mean"] + 0.1 * mean
        logits = dense(p, "head", hidden)
        if slip == "order":
            logits = logits[:, ::-1]  # slip: order
        return (logits, jnp.square(hidden - target).sum(1)), buffers

    return Recurrent(), (torch.randn(3, 6, 3),), port
