"""`eagergrad --version`: what a bug report needs to say about the installation."""

from __future__ import annotations

import argparse
import collections
import importlib.metadata
import platform

import jax

import eagergrad
from eagergrad._backend import devices


class Show(argparse.Action):
    """Unlike argparse's own action, it asks for the text only when the flag is given: finding devices starts JAX."""

    def __call__(self, parser: argparse.ArgumentParser, *parsed: object, **options: object) -> None:
        print(f"eagergrad {eagergrad.__version__}")
        jaxlib = importlib.metadata.version("jaxlib")
        print(f"jax {jax.__version__}, jaxlib {jaxlib}, Python {platform.python_version()}")
        print(f"devices: {_devices()}")
        parser.exit()


def _devices() -> str:
    """This process's devices, by the type that `torch.device` takes."""
    try:
        jax.local_devices()
    except (RuntimeError, AssertionError) as error:
        cause = str(error) or f"this machine has none of JAX_PLATFORMS={jax.config.values['jax_platforms']}"
        return f"none, since JAX could not start: {cause}"
    counts = collections.Counter(
        kind if kind == "cpu" else f"{kind} ({each.device_kind})"
        for kind in ("cuda", "tpu", "xpu", "cpu")
        for each in devices.available(kind)
    )
    return ", ".join(f"{count} x {name}" for name, count in counts.items())
