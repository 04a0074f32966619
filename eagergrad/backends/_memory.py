"""PyTorch's memory statistics, from those of JAX's allocator."""

from __future__ import annotations

import warnings
from typing import Any

from eagergrad._backend import devices
from eagergrad._backend.callers import caller_level
from eagergrad._runtime import queue
from eagergrad.backends._platform import Platform, Which

# PyTorch's name for each figure, and JAX's.
_FIGURES = {
    "allocated_bytes.all.current": "bytes_in_use",
    "allocated_bytes.all.peak": "peak_bytes_in_use",
    "active_bytes.all.current": "bytes_in_use",
    "active_bytes.all.peak": "peak_bytes_in_use",
    "reserved_bytes.all.current": "pool_bytes",
    "reserved_bytes.all.peak": "peak_pool_bytes",
    "allocation.all.allocated": "num_allocs",
}
# JAX cannot reset a peak. These were above the current figures when the user asked it to.
_stale_peaks: dict[devices.device, dict[str, int]] = {}


def _read(device: devices.device) -> dict[str, int]:
    queue.flush()  # a waiting call has not allocated its results yet
    return devices.to_jax(device).memory_stats() or {}


class Memory:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def _figures(self, device: Which, *names: str) -> dict[str, int]:
        """Those of the names that JAX reports."""
        resolved = self._platform.resolve(device)
        found = {name: value for name, value in _read(resolved).items() if name in names}
        if found.items() & _stale_peaks.get(resolved, {}).items():
            warnings.warn(
                "eagergrad lacks a way to reset peak memory. This peak dates from before reset_peak_memory_stats(), "
                "so it is only an upper bound on the peak since then.",
                stacklevel=caller_level(),
            )
        return found

    def _figure(self, device: Which, name: str) -> int:
        found = self._figures(device, name) if self._platform.is_available() else {name: 0}
        if name not in found:
            raise NotImplementedError(f"eagergrad lacks this figure: JAX reports no '{name}' for the device")
        return found[name]

    def memory_allocated(self, device: Which = None) -> int:
        """The bytes that arrays hold now."""
        return self._figure(device, "bytes_in_use")

    def max_memory_allocated(self, device: Which = None) -> int:
        """The most bytes that arrays have held. See `reset_peak_memory_stats`."""
        return self._figure(device, "peak_bytes_in_use")

    def memory_reserved(self, device: Which = None) -> int:
        """The bytes in JAX's memory pool."""
        return self._figure(device, "pool_bytes")

    def max_memory_reserved(self, device: Which = None) -> int:
        """The most bytes that JAX's memory pool has had."""
        return self._figure(device, "peak_pool_bytes")

    def mem_get_info(self, device: Which = None) -> tuple[int, int]:
        """The free and the total bytes of what JAX may use."""
        limit = self._figure(self._platform.resolve(device), "bytes_limit")
        return limit - self.memory_allocated(device), limit

    def memory_stats(self, device: Which = None) -> dict[str, Any]:
        """The figures that JAX has, under PyTorch's keys, such as "allocated_bytes.all.peak"."""
        found = self._figures(device, *_FIGURES.values()) if self._platform.is_available() else {}
        return {key: found[name] for key, name in sorted(_FIGURES.items()) if name in found}

    def memory_summary(self, device: Which = None, abbreviated: bool = False) -> str:
        """`memory_stats` as a table. It is short either way."""
        rows = [f"{key:<30}{value:>18,}" for key, value in self.memory_stats(device).items()]
        return "\n".join([f"Memory of {self._platform.resolve(device)}", *rows, ""])

    def reset_peak_memory_stats(self, device: Which = None) -> None:
        """Start the peaks again. Until one is passed, JAX still gives the old one, and reading that warns."""
        resolved = self._platform.resolve(device)
        now = _read(resolved)
        peaks = [name for name in now if name.startswith("peak_")]
        _stale_peaks[resolved] = {name: now[name] for name in peaks if now[name] != now.get(name.removeprefix("peak_"))}
