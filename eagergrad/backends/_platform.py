"""What `cpu`, `cuda`, `accelerator` and their kin can say about one type of device."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import jax

from eagergrad._backend import devices, value_checks
from eagergrad._core import batches
from eagergrad._core.random import default_generator

Which = devices.DeviceLike | None


class Platform:
    """The functions that those modules share. The type is a function, because finding it starts JAX's backends."""

    def __init__(self, device_type: Callable[[], str]) -> None:
        self._type = device_type

    def resolve(self, device: Which = None) -> devices.device:
        """An existing device of this type, from an index or a name."""
        name = self._type()
        wanted = devices.device(name, device) if device is None or isinstance(device, int) else devices.device(device)
        if wanted.type != name:
            raise ValueError(f"Expected a {name} device, but got: {device}")
        return devices.resolve(wanted)

    def device_count(self) -> int:
        """How many such devices JAX finds for this process."""
        return len(devices.available(self._type()))

    def is_available(self) -> bool:
        """Whether JAX finds such a device."""
        return self.device_count() > 0

    def current_device(self) -> int:
        """The index that a device without one stands for. It is always 0."""
        return self.resolve().index or 0

    def set_device(self, device: devices.DeviceLike) -> None:
        """Only the first device can be the current one. A negative index changes nothing."""
        if not (isinstance(device, int) and device < 0) and (wanted := self.resolve(device)).index:
            raise NotImplementedError(
                f"eagergrad lacks a current device other than the first. Name '{wanted}' where tensors are made, "
                "or call set_default_device."
            )

    def synchronize(self, device: Which = None) -> None:
        """Wait for the device's queued kernels, and raise any error that they found in their values."""
        target = devices.to_jax(self.resolve(device))
        batches.flush()
        jax.block_until_ready([array for array in jax.live_arrays(target.platform) if target in array.devices()])
        value_checks.raise_pending()

    def empty_cache(self) -> None:
        """A performance hint without effect here: JAX keeps its memory pool."""

    def manual_seed(self, seed: int) -> None:
        """Restart the default random stream, which serves all devices, if there is such a device."""
        if self.is_available():
            default_generator.manual_seed(int(seed))

    def seed(self) -> None:
        """`manual_seed` with an unpredictable seed."""
        if self.is_available():
            default_generator.seed()

    def _memory(self, device: Which, statistic: str) -> int:
        if not self.is_available():
            return 0
        statistics: Any = devices.to_jax(self.resolve(device)).memory_stats() or {}
        if statistic not in statistics:
            raise NotImplementedError(f"eagergrad lacks this figure: JAX reports no '{statistic}' for the device")
        return statistics[statistic]

    def memory_allocated(self, device: Which = None) -> int:
        """The bytes that arrays hold now."""
        return self._memory(device, "bytes_in_use")

    def max_memory_allocated(self, device: Which = None) -> int:
        """The most bytes that arrays have held since the process started."""
        return self._memory(device, "peak_bytes_in_use")

    def memory_reserved(self, device: Which = None) -> int:
        """The bytes in JAX's memory pool."""
        return self._memory(device, "pool_bytes")

    def max_memory_reserved(self, device: Which = None) -> int:
        """The most bytes that JAX's memory pool has had."""
        return self._memory(device, "peak_pool_bytes")

    def mem_get_info(self, device: Which = None) -> tuple[int, int]:
        """The free and the total bytes of what JAX may use."""
        limit = self._memory(self.resolve(device), "bytes_limit")
        return limit - self.memory_allocated(device), limit

    def reset_peak_memory_stats(self, device: Which = None) -> None:
        """JAX cannot do this, so it only warns."""
        self.resolve(device)
        warnings.warn(
            "eagergrad lacks a way to reset peak memory: it counts from the start of the process", stacklevel=2
        )
