"""The Mersenne Twister of `EAGERGRAD_RNG=pytorch`, whose words are those of PyTorch's generator on a CPU."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

_WORDS = 624
# PyTorch's saved state. It ignores the field that is called `draws` here.
SAVED = np.dtype(
    {
        "names": ["seed", "words_left", "is_seeded", "next_word", "words", "draws", "spare_normal", "has_spare"],
        "formats": ["<u8", "<i4", "<i4", "<u8", f"({_WORDS},)<u8", "<u8", "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5016, 5024, 5040],
        "itemsize": 5056,
    }
)


class State(NamedTuple):
    """A position in the stream. It is immutable, so whoever wants to return to it only has to keep it."""

    words: bytes
    used: int  # how many of the words
    spare_normal: float | None = None  # normal samples come in pairs


class Twister:
    """Draws onwards from a state."""

    def __init__(self, state: State) -> None:
        self.spare_normal = state.spare_normal
        self._bits = np.random.MT19937(0)
        position = {"key": np.frombuffer(state.words, np.uint32), "pos": state.used}
        self._bits.state = {"bit_generator": "MT19937", "state": position}  # type: ignore[typeddict-item]

    def words(self, count: int) -> np.ndarray[Any, Any]:
        """32 random bits each, as uint32."""
        return np.random.Generator(self._bits).integers(2**32, size=count, dtype=np.uint32)

    def double_words(self, count: int) -> np.ndarray[Any, Any]:
        """64 random bits each, as uint64."""
        halves = self.words(2 * count)
        return halves[::2].astype(np.uint64) << np.uint64(32) | halves[1::2]

    def state(self) -> State:
        position = self._bits.state["state"]
        return State(position["key"].tobytes(), position["pos"], self.spare_normal)


def seeded(seed: int) -> State:
    legacy: Any = np.random.RandomState(seed % 2**32).get_state(legacy=False)
    return State(legacy["state"]["key"].tobytes(), _WORDS)


def save(seed: int, draws: int, state: State) -> np.ndarray[Any, Any]:
    """The bytes that PyTorch's `get_rng_state` gives at this position."""
    saved, words = np.zeros(1, SAVED), np.frombuffer(state.words, np.uint32)
    next_word = 0 if state[:2] == seeded(seed)[:2] else state.used
    has_spare = state.spare_normal is not None
    saved[0] = seed, _WORDS + 1 - state.used, 1, next_word, words, draws, state.spare_normal or 0, has_spare
    return saved.view(np.uint8)


def load(data: np.ndarray[Any, Any]) -> tuple[int, int, State]:
    """The arguments of `save`."""
    (saved,) = data.view(SAVED)
    if not saved["is_seeded"] or not 0 < saved["words_left"] <= _WORDS or saved["next_word"] > _WORDS:
        raise RuntimeError("Invalid mt19937 state")
    spare = float(saved["spare_normal"]) if saved["has_spare"] else None
    state = State(saved["words"].astype(np.uint32).tobytes(), _WORDS + 1 - int(saved["words_left"]), spare)
    return int(saved["seed"]), int(saved["draws"]), state
