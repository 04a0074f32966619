"""Time `eagergrad check` on a JAX port of a transformer that has one slip three quarters of the way down.

Each depth is a new process, from start to exit, with no kernel on disk.
"""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import time

import jax
import jax.numpy as jnp

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import nn

VOCABULARY, WIDTH, HEADS, BATCH, LENGTH = 1000, 128, 4, 2, 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.qkv, self.out = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.norm2, self.up, self.down = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


def _block(p, name, x, has_slip):
    def dense(part, x):
        return x @ p[f"{name}.{part}.weight"].T + p[f"{name}.{part}.bias"]

    def norm(part, x):
        return jax.nn.standardize(x, epsilon=1e-5) * p[f"{name}.{part}.weight"] + p[f"{name}.{part}.bias"]

    q, k, v = jnp.unstack(dense("qkv", norm("norm1", x)).reshape(BATCH, LENGTH, 3, HEADS, -1), axis=2)
    x = x + dense("out", jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))
    hidden = dense("up", norm("norm2", x))
    if has_slip:
        return x + dense("down", jax.nn.gelu(hidden))  # the slip
    return x + dense("down", jax.nn.gelu(hidden, approximate=False))


def _slipped_layer(depth):
    return max(1, 3 * depth // 4)


def check_transformer():
    depth = int(os.environ["DEPTH"])

    def port(p, tokens):
        x = p["0.weight"][tokens]
        for layer in range(1, depth + 1):
            x = _block(p, layer, x, layer == _slipped_layer(depth))
        return x @ p[f"{depth + 1}.weight"].T

    blocks = (Block() for _ in range(depth))
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY, bias=False))
    return model, (torch.randint(VOCABULARY, (BATCH, LENGTH)),), port


def _measure(depth, options):
    """The seconds that it took, and its peak memory in MB."""
    command = [sys.executable, "-m", "eagergrad", "check", __file__, "--json", *options]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false", "DEPTH": str(depth)}
    began = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, cwd=pathlib.Path(__file__).parents[1], stdout=subprocess.PIPE
    ) as run:
        output = run.stdout.read()
        usage = os.wait4(run.pid, 0)[2]
    seconds = time.perf_counter() - began
    divergence = json.loads(output)["checks"]["check_transformer"].get("divergence")
    found = divergence and (divergence["module"], divergence["port_lines"][0]["code"].endswith("# the slip"))
    if found != (str(_slipped_layer(depth)), True):
        raise SystemExit(f"the slip in layer {_slipped_layer(depth)} of {depth} was not located: {divergence}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.locating", description=__doc__)
    parser.add_argument("--depths", nargs="+", type=int, default=[12, 24, 48])
    parser.add_argument("--every-reference", action="store_true", help="the whole check, not `--only port`")
    arguments = parser.parse_args()
    print("layers  slip in  seconds  peak MB")
    for depth in arguments.depths:
        seconds, megabytes = _measure(depth, [] if arguments.every_reference else ["--only", "port"])
        print(f"{depth:>6}  {_slipped_layer(depth):>7}  {seconds:>7.1f}  {megabytes:>7.0f}", flush=True)


if __name__ == "__main__":
    main()
