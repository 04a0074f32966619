"""Generators, as PyTorch pickles them. Its streams are not eagergrad's, so only the seed means the same in both."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

import eagergrad
from eagergrad import Generator, Tensor

# The state of PyTorch's generator on a CPU. It ignores the field that is called `draws` here, and writes 0 there.
_TWISTER = np.dtype(
    {
        "names": ["seed", "words_left", "is_seeded", "next_word", "words", "draws"],
        "formats": ["<u8", "<i4", "<i4", "<u8", "(624,)<u8", "<u8"],
        "offsets": [0, 8, 12, 16, 24, 5016],
        "itemsize": 5056,
    }
)
_OFFSET_PER_DRAW = 4  # on a GPU its state is a seed and an offset, which must be a multiple of this


def _as_tensor(values: Any) -> Tensor:
    return eagergrad.tensor(np.frombuffer(values.tobytes(), np.uint8), device="cpu")


def reduce(generator: Generator) -> tuple[Any, ...]:
    seed, draws = np.frombuffer(bytes(generator.get_state().tolist()), "<u8").tolist()
    if generator.device.type == "cuda":
        offset = draws * _OFFSET_PER_DRAW
        return Generator, (generator.device,), (seed, offset, _as_tensor(np.array([seed, offset], "<u8")))
    # A generator that has been used gets other words, so that PyTorch does not start its stream again.
    words = np.random.RandomState((seed + draws * 0x9E3779B9) % 2**32).get_state(legacy=False)["state"]["key"]
    twister = np.zeros(1, _TWISTER)
    twister[0] = seed, 1, 1, 0, words, draws
    return Generator, (eagergrad.device("cpu"),), (seed, None, _as_tensor(twister))


def restore(generator: Generator, state: tuple[Any, ...]) -> None:
    seed, offset, stream = state
    draws = _twister_draws(bytes(stream.tolist())) if offset is None else offset // _OFFSET_PER_DRAW
    generator.set_state(_as_tensor(np.array([seed, draws], "<u8")))


def _twister_draws(stream: bytes) -> int:
    """A generator that PyTorch has used goes on from a place that depends on how far it had come."""
    (twister,) = np.frombuffer(stream, _TWISTER)
    return int(twister["draws"]) or (zlib.crc32(stream) if twister["next_word"] else 0)
