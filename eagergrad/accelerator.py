"""The GPUs or TPUs that JAX finds, whichever they are."""

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad.backends._platform import Platform as _Platform

_platform = _Platform(lambda: _devices.accelerator_type() or "cuda")
device_count, is_available, synchronize = _platform.device_count, _platform.is_available, _platform.synchronize
current_device_index = current_device_idx = _platform.current_device
set_device_index = set_device_idx = _platform.set_device
memory_allocated, max_memory_allocated = _platform.memory_allocated, _platform.max_memory_allocated
memory_reserved, max_memory_reserved = _platform.memory_reserved, _platform.max_memory_reserved
empty_cache, get_memory_info = _platform.empty_cache, _platform.mem_get_info
reset_peak_memory_stats = _platform.reset_peak_memory_stats


def current_accelerator(check_available: bool = False) -> _devices.device | None:
    """The accelerator's device, without an index, or None. Only an available one counts, whatever the argument."""
    name = _devices.accelerator_type()
    return None if name is None else _devices.device(name)


_lazy.attach(globals())
