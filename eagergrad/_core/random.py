"""Seeded streams of keys for random kernels."""

from __future__ import annotations

import operator
import os
import secrets
import threading
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._backend import devices
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local

_MASK = 2**64 - 1
_STRIDE = 0x9E3779B97F4A7C15
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child would wait for ever for a thread that was drawing at the fork
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.Lock()))


def _scramble(value: Any, word: Any = int) -> Any:
    """The SplitMix64 finaliser: a bijection that sends nearby seeds far apart. `word` is the type of the value."""
    value = (value ^ value >> 30) * word(0xBF58476D1CE4E5B9) & word(_MASK)
    value = (value ^ value >> 27) * word(0x94D049BB133111EB) & word(_MASK)
    return value ^ value >> 31


class Generator:
    """A stream of random numbers. Its state is a seed and a count of draws, both on the host.

    Every random op takes one draw, whatever its size, and any generator serves any device.
    """

    __module__ = "eagergrad"

    def __init__(self, device: devices.DeviceLike = "cpu") -> None:
        self.device = devices.resolve(device)
        self._seed = 67280421310721
        self._draws = 0

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from a seed."""
        seed = operator.index(seed)
        if not -(2**63) <= seed <= _MASK:
            raise ValueError(f"Overflow when unpacking long long: the seed {seed} does not fit in 64 bits")
        self._restart(seed & _MASK, 0)
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return it."""
        return self.manual_seed(secrets.randbits(64))._seed

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Any:
        """The position in the stream, as 16 bytes in a uint8 tensor."""
        return host.upload(np.array([self._seed, self._draws], "<u8").view(np.uint8), devices.CPU)

    def set_state(self, new_state: TensorBase) -> Self:
        """Return to a position that `get_state` gave."""
        if not isinstance(new_state, TensorBase) or new_state.dtype._numpy != np.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if new_state.shape != (16,):
            raise RuntimeError(f"Expected an eagergrad RNG state of size 16, but got size {new_state.numel()}")
        self._restart(*host.download(new_state).view("<u8").tolist())
        return self

    def _restart(self, seed: int, draws: int) -> None:
        if local.scope is not None:
            local.scope.remember(self, "_seed")
            local.scope.remember(self, "_draws")
        self._seed, self._draws = seed, draws

    def _advance(self) -> int:
        with _lock:
            self._draws += 1
            return _scramble(self._stream()) - 2**63

    def _stream(self) -> int:
        """The position in the stream, as one number from which `traced_key` finds all later keys."""
        return _scramble(self._seed) + self._draws * _STRIDE & _MASK


default_generator = Generator()
default_generator.seed()


def draw(generator: Generator | None = None) -> Any:
    """The number to pass to a random kernel as its `key` operand."""
    generator = default_generator if generator is None else generator
    return generator._advance() if local.scope is None else local.scope.draw(generator)


def traced_key(stream: jax.Array, draws: int) -> jax.Array:
    """The key that a generator at `stream`, a traced uint64, would give on its `draws`-th draw from now."""
    scrambled = _scramble(stream + np.uint64(draws * _STRIDE & _MASK), np.uint64)
    return jax.lax.bitcast_convert_type(scrambled ^ np.uint64(2**63), jnp.int64)
