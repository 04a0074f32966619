"""Seeded streams of keys for random kernels.

A generator that is seeded under `EAGERGRAD_RNG=pytorch` has a Mersenne Twister besides. Ops that can give PyTorch's
numbers then draw from that, on the host, and the others warn when they take a key.
"""

from __future__ import annotations

import operator
import os
import secrets
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.callers import caller_level
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._core.twister import State
    from eagergrad._tensor import Tensor

_Drawn = TypeVar("_Drawn")
# Takes the place of a twister while `compile` traces, since a program cannot draw on the host.
TRACED_TWISTER: Any = object()
_MASK = 2**64 - 1
_STRIDE = 0x9E3779B97F4A7C15
# Keeps an accelerator's numbers independent of those that the CPU draws from the same seed.
_ACCELERATOR_SALT = 0xD1B54A32D192ED03
_has_warned = False
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child would wait for ever for a thread that was drawing at the fork
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.Lock()))


def _scramble(value: Any, word: Any = int) -> Any:
    """The SplitMix64 finaliser: a bijection that sends nearby seeds far apart. `word` is the type of the value."""
    value = (value ^ value >> 30) * word(0xBF58476D1CE4E5B9) & word(_MASK)
    value = (value ^ value >> 27) * word(0x94D049BB133111EB) & word(_MASK)
    return value ^ value >> 31


def _is_pytorchs_stream_wanted() -> bool:
    name = os.environ.get("EAGERGRAD_RNG") or "eagergrad"
    if name not in ("eagergrad", "pytorch"):
        raise ValueError(f"EAGERGRAD_RNG must be 'eagergrad' or 'pytorch', but it is {name!r}")
    return name == "pytorch"


class Generator:
    """A stream of random numbers. Its state is a seed and a count of draws, both on the host.

    Every random op takes one draw, whatever its size, and any generator serves any device.
    """

    __module__ = "eagergrad"
    _twister: State | None = None

    def __init__(self, device: devices.DeviceLike = "cpu") -> None:
        self.device = devices.resolve(device)
        self._seed, self._draws, self._twister = _start(67280421310721)

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from a seed."""
        seed = operator.index(seed)
        if not -(2**63) <= seed <= _MASK:
            raise ValueError(f"Overflow when unpacking long long: the seed {seed} does not fit in 64 bits")
        self._restart(*_start(seed & _MASK))
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return it."""
        return self.manual_seed(secrets.randbits(64))._seed

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The position in the stream, in a uint8 tensor: 16 bytes, or PyTorch's under `EAGERGRAD_RNG=pytorch`."""
        if self._twister is not None:
            from eagergrad._core import twister

            return host.upload(twister.save(self._seed, self._draws, self._untraced_twister()), devices.CPU)
        return host.upload(np.array([self._seed, self._draws], "<u8").view(np.uint8), devices.CPU)

    def set_state(self, new_state: TensorBase) -> Self:
        """Return to a position that `get_state` gave."""
        if not isinstance(new_state, TensorBase) or new_state.dtype._numpy != np.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if _is_pytorchs_stream_wanted():
            from eagergrad._core import twister

            if new_state.shape == (twister.SAVED.itemsize,):
                self._restart(*twister.load(host.download(new_state)))
                return self
        if new_state.shape != (16,):
            raise RuntimeError(f"Expected an eagergrad RNG state of size 16, but got size {new_state.numel()}")
        self._restart(*host.download(new_state).view("<u8").tolist())
        return self

    def _position(self) -> tuple[int, int, State | None]:
        """The arguments with which `_restart` returns here."""
        return self._seed, self._draws, self._twister

    def _restart(self, seed: int, draws: int, twister: State | None = None) -> None:
        if local.scope is not None:
            for attribute in ("_seed", "_draws", "_twister"):
                local.scope.remember(self, attribute)
        self._seed, self._draws, self._twister = seed, draws, twister

    def _untraced_twister(self) -> Any:
        if self._twister is TRACED_TWISTER:
            raise RuntimeError("under EAGERGRAD_RNG=pytorch, these random numbers are drawn on the host")
        return self._twister

    def _advance(self) -> int:
        with _lock:
            self._draws += 1
            return _scramble(self._stream()) - 2**63

    def _stream(self) -> int:
        """The position in the stream, as one number from which `traced_key` finds all later keys."""
        seed = self._seed if self.device.type == "cpu" else self._seed ^ _ACCELERATOR_SALT
        return _scramble(seed) + self._draws * _STRIDE & _MASK


def _start(seed: int) -> tuple[int, int, State | None]:
    if not _is_pytorchs_stream_wanted():
        return seed, 0, None
    from eagergrad._core import twister

    return seed, 0, twister.seeded(seed)


default_generator = Generator()
default_generator.seed()
# An accelerator's default generator is made at its first use, so that seeding starts no device. It begins as this one.
_unstarted = Generator()
_unstarted.seed()
_on_accelerators: dict[devices.device, Generator] = {}
Positions = dict[Generator, tuple[int, int, "State | None"]]


def default_for(device: devices.device | None) -> Generator:
    """The generator of the random ops on a device that are given none."""
    if device is None or device.type in ("cpu", "meta") or default_generator._twister is not None:
        return default_generator
    scope = local.scope
    while scope is not None and not scope.has_one_stream:
        scope = scope.outer
    return _own_generator(device) if scope is None else default_generator


def _own_generator(device: devices.device) -> Generator:
    if device not in _on_accelerators:
        generator = Generator(device)
        generator._seed, generator._twister = _unstarted._seed, None
        generator._restart(_unstarted._seed, _unstarted._draws)  # `compile` marks the count while it traces
        _on_accelerators.setdefault(device, generator)
    return _on_accelerators[device]


def all_defaults() -> list[Generator]:
    """The CPU's default generator, then each accelerator's, or the one that stands for them until they start."""
    return [default_generator, *(list(map(_own_generator, devices.accelerators())) or [_unstarted])]


def seed_accelerators(seed: int) -> None:
    """Restart the default generator of each accelerator, whether or not it has been used."""
    _unstarted.manual_seed(seed)
    for generator in list(_on_accelerators.values()):
        generator._restart(_unstarted._seed, 0)


def default_positions() -> Positions:
    """Where all default generators are."""
    return {each: each._position() for each in (default_generator, _unstarted, *_on_accelerators.values())}


def return_to(positions: Positions) -> None:
    """Undo the draws and seeds since `default_positions`."""
    for generator in default_positions():
        generator._restart(*positions.get(generator, (positions[_unstarted][0], 0, None)))


def draw(generator: Generator | None = None, device: devices.device | None = None) -> Any:
    """The number to pass to a random kernel as its `key` operand. One on the meta device draws nothing."""
    if device is devices.META:
        return 0
    generator = default_for(device) if generator is None else generator
    if generator._twister is not None and not _has_warned:
        _warn_of_other_numbers()
    return generator._advance() if local.scope is None else local.scope.draw(generator)


class UndoneIfRefused:
    """A block that draws once and runs an op. If that raises, the generator goes back to where it was."""

    __slots__ = ("_draws", "_generator", "_twister")

    def __init__(self, generator: Generator | None, device: devices.device | None = None) -> None:
        self._generator = default_for(device) if generator is None else generator

    def __enter__(self) -> None:
        self._draws, self._twister = self._generator._draws, self._generator._twister

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is not None:
            with _lock:
                if self._generator._draws - self._draws in (0, 1):  # else another thread has the later keys
                    self._generator._draws, self._generator._twister = self._draws, self._twister


def _warn_of_other_numbers() -> None:
    global _has_warned
    warnings.warn(
        "EAGERGRAD_RNG=pytorch does not cover this random draw. Its numbers are not PyTorch's, and nor are those that "
        "its generator gives afterwards, until it is seeded again.",
        stacklevel=caller_level(),
    )
    _has_warned = True


def follows_pytorch(generator: Generator | None = None, device: devices.device | None = None) -> bool:
    """Whether to use `draw_on_host`. Scopes such as that of `vmap` hand out keys of their own instead."""
    if (default_generator if generator is None else generator)._twister is None or device is devices.META:
        return False
    return local.scope is None or getattr(local.scope, "allows_host_draws", False)


def draw_on_host(generator: Generator | None, sample: Callable[..., _Drawn], *arguments: Any) -> _Drawn:
    """`sample(twister, *arguments)`, with the generator's twister."""
    from eagergrad._core import twister

    generator = default_generator if generator is None else generator
    with _lock:
        stream = twister.Twister(generator._untraced_twister())
        drawn = sample(stream, *arguments)
        generator._restart(generator._seed, generator._draws, stream.state())
    return drawn


def draw_seed(generator: Generator | None = None) -> int:
    """A seed for another stream, such as a sampler's."""
    if follows_pytorch(generator):
        return draw_on_host(generator, lambda stream: int(stream.double_words(1)[0]) % 2**63)
    return (default_generator if generator is None else generator)._advance()


def traced_key(stream: jax.Array, draws: int) -> jax.Array:
    """The key that a generator at `stream`, a traced uint64, would give on its `draws`-th draw from now."""
    scrambled = _scramble(stream + np.uint64(draws * _STRIDE & _MASK), np.uint64)
    return jax.lax.bitcast_convert_type(scrambled ^ np.uint64(2**63), jnp.int64)
