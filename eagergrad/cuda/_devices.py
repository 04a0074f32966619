"""The classes of `cuda`, and the functions that `accelerator` does not have."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from eagergrad._backend import devices
from eagergrad.backends import _streams
from eagergrad.backends._memory import Memory
from eagergrad.backends._platform import DeviceBlock, Platform, Which

__all__ = [
    "Event", "Stream", "current_stream", "default_stream", "device", "device_of", "get_device_capability",
    "get_device_name", "get_device_properties", "is_bf16_supported", "is_tf32_supported",
]  # fmt: skip

gpus = Platform(lambda: "cuda")
memory = Memory(gpus)


class device(DeviceBlock):
    """A block in which "cuda" stands for this GPU, in this thread. None, or a negative index, changes nothing."""

    _platform = gpus


class device_of(device):
    """`device`, for the GPU that a tensor or storage is on. One that is elsewhere changes nothing."""

    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.device.type == "cuda" else None)


class Event(_streams.Event):
    """A point in a GPU's queue, to wait for, or with `enable_timing` to measure from."""

    _platform = gpus


class Stream(_streams.Stream):
    """A name for a GPU's one queue: the kernels of all its streams run in the order of their calls."""

    _platform, _event_class = gpus, Event


current_stream, default_stream = Stream._current, Stream._default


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
    return _Properties(get_device_name(device), *get_device_capability(device), memory.mem_get_info(device)[1])


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16. XLA emulates it before capability 8."""
    return gpus.is_available() and (including_emulation or get_device_capability() >= (8, 0))


def is_tf32_supported() -> bool:
    """Whether there is a GPU that multiplies in TF32, as those of capability 8 and above do."""
    return gpus.is_available() and get_device_capability() >= (8, 0)
