"""Generators, as PyTorch pickles them. Its streams are not eagergrad's, so only the seed means the same in both."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

import eagergrad
from eagergrad import Generator, Tensor
from eagergrad._core.twister import SAVED

_OFFSET_PER_DRAW = 4  # on a GPU its state is a seed and an offset, which must be a multiple of this


def _as_tensor(values: Any) -> Tensor:
    return eagergrad.tensor(np.frombuffer(values.tobytes(), np.uint8), device="cpu")


def reduce(generator: Generator) -> tuple[Any, ...]:
    seed, draws, twister = generator._position()
    if twister is not None and generator.device.type != "cuda":
        return Generator, (eagergrad.device("cpu"),), (seed, None, generator.get_state())
    if generator.device.type == "cuda":
        offset = draws * _OFFSET_PER_DRAW
        return Generator, (generator.device,), (seed, offset, _as_tensor(np.array([seed, offset], "<u8")))
    # A generator that has been used gets other words, so that PyTorch does not start its stream again.
    words = np.random.RandomState((seed + draws * 0x9E3779B9) % 2**32).get_state(legacy=False)["state"]["key"]
    saved = np.zeros(1, SAVED)
    saved[0] = seed, 1, 1, 0, words, draws, 0, 0  # PyTorch ignores the field that holds the draws
    return Generator, (eagergrad.device("cpu"),), (seed, None, _as_tensor(saved))


def restore(generator: Generator, state: tuple[Any, ...]) -> None:
    seed, offset, stream = state
    if offset is None and generator._twister is not None:  # it draws PyTorch's own numbers
        generator.set_state(stream)
        return
    draws = _twister_draws(bytes(stream.tolist())) if offset is None else offset // _OFFSET_PER_DRAW
    generator.set_state(_as_tensor(np.array([seed, draws], "<u8")))


def _twister_draws(stream: bytes) -> int:
    """A generator that PyTorch has used goes on from a place that depends on how far it had come."""
    (twister,) = np.frombuffer(stream, SAVED)
    return int(twister["draws"]) or (zlib.crc32(stream) if twister["next_word"] else 0)
