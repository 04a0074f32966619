"""The GPUs or TPUs that JAX finds, whichever they are."""

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad.backends import _streams
from eagergrad.backends._memory import Memory as _Memory
from eagergrad.backends._platform import DeviceBlock as _DeviceBlock
from eagergrad.backends._platform import Platform as _Platform

_platform = _Platform(lambda: _devices.accelerator_type() or "cuda")
_memory = _Memory(_platform)
device_count, is_available, synchronize = _platform.device_count, _platform.is_available, _platform.synchronize
current_device_index = current_device_idx = _platform.current_device
set_device_index = set_device_idx = _platform.set_device
memory_allocated, max_memory_allocated = _memory.memory_allocated, _memory.max_memory_allocated
memory_reserved, max_memory_reserved = _memory.memory_reserved, _memory.max_memory_reserved
empty_cache, get_memory_info = _platform.empty_cache, _memory.mem_get_info
memory_stats, reset_peak_memory_stats = _memory.memory_stats, _memory.reset_peak_memory_stats


class device_index(_DeviceBlock):
    """A block in which this accelerator is the current one, in this thread. None changes nothing."""

    _platform = _platform


class _Event(_streams.Event):
    _platform = _platform


class _Stream(_streams.Stream):
    _platform, _event_class = _platform, _Event


current_stream, set_stream = _Stream._current, _streams.set_stream


def current_accelerator(check_available: bool = False) -> _devices.device | None:
    """The accelerator's device, without an index, or None. Only an available one counts, whatever the argument."""
    name = _devices.accelerator_type()
    return None if name is None else _devices.device(name)


_lazy.attach(globals())
