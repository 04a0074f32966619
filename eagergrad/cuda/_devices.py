"""The parts of `cuda` that `accelerator` does not have."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from eagergrad._backend import devices
from eagergrad._core.random import default_generator
from eagergrad.backends._platform import Platform, Which

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "Event", "device", "get_device_capability", "get_device_name", "get_device_properties", "get_rng_state",
    "get_rng_state_all", "initial_seed", "is_bf16_supported", "set_rng_state", "set_rng_state_all",
]  # fmt: skip

gpus = Platform(lambda: "cuda")


@contextlib.contextmanager
def device(device: Which) -> Iterator[None]:
    """A block in which this GPU is the current one. See `set_device`."""
    if device is not None:
        gpus.set_device(device)
    yield


def get_device_name(device: Which = None) -> str:
    """The GPU's model."""
    return devices.to_jax(gpus.resolve(device)).device_kind


def get_device_capability(device: Which = None) -> tuple[int, int]:
    """The GPU's compute capability, as (major, minor)."""
    capability = devices.to_jax(gpus.resolve(device)).compute_capability
    if amd := re.match(r"gfx(\d+)([\da-f])[\da-f]", capability):  # gfx90a is 9.0, and gfx1100 is 11.0
        return int(amd[1]), int(amd[2], 16)
    major, minor = capability.split(".")
    return int(major), int(minor)


class _Properties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int


def get_device_properties(device: Which = None) -> _Properties:
    """The GPU's `name`, `major` and `minor` capability, and the `total_memory` that JAX may use."""
    return _Properties(get_device_name(device), *get_device_capability(device), gpus.mem_get_info(device)[1])


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16. XLA emulates it before capability 8."""
    return gpus.is_available() and (including_emulation or get_device_capability() >= (8, 0))


def initial_seed() -> int:
    """The seed of the default random stream, which serves all devices."""
    gpus.resolve()
    return default_generator.initial_seed()


def get_rng_state(device: Which = "cuda") -> Tensor:
    """The position in the default random stream, which serves all devices."""
    gpus.resolve(device)
    return default_generator.get_state()


def get_rng_state_all() -> list[Any]:
    """`get_rng_state` for each GPU."""
    return [get_rng_state(index) for index in range(gpus.device_count())]


def set_rng_state(new_state: Any, device: Which = "cuda") -> None:
    """Return to a position that `get_rng_state` gave, if there is a GPU."""
    if gpus.is_available():
        gpus.resolve(device)
        default_generator.set_state(new_state)


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    """`set_rng_state` for each GPU."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


class Event:
    """A moment in the GPU's queue. JAX has no such marker, so `record` waits for the queue and reads the clock."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        gpus.resolve()
        self._timed = enable_timing
        self._seconds: float | None = None

    def record(self) -> None:
        gpus.synchronize()
        self._seconds = time.perf_counter()

    def query(self) -> bool:
        """Whether the work before the event is done. It is, since `record` has waited."""
        return True

    def synchronize(self) -> None:
        """Nothing is left to wait for after `record`."""

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another."""
        if not (self._timed and end_event._timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._seconds is None or end_event._seconds is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return 1000 * (end_event._seconds - self._seconds)
