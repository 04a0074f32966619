# Written by `python -m eagergrad._stubs`. Do not edit.
"""What scripts ask before they choose the device type "xpu": the Intel GPUs that JAX finds."""

from eagergrad import _lazy
from eagergrad.backends._memory import Memory as _Memory
from eagergrad.backends._platform import Platform as _Platform
_platform = _Platform(lambda: 'xpu')
_memory = _Memory(_platform)
device_count, is_available, synchronize = (_platform.device_count, _platform.is_available, _platform.synchronize)
empty_cache, manual_seed = (_platform.empty_cache, _platform.manual_seed)
manual_seed_all = _platform.manual_seed_all
get_rng_state, set_rng_state = (_platform.get_rng_state, _platform.set_rng_state)
current_device, set_device = (_platform.current_device, _platform.set_device)
memory_allocated, max_memory_allocated = (_memory.memory_allocated, _memory.max_memory_allocated)
memory_reserved, reset_peak_memory_stats = (_memory.memory_reserved, _memory.reset_peak_memory_stats)

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import false as is_current_stream_capturing

__all__ = [
    '_memory', '_platform', 'current_device', 'device_count', 'empty_cache', 'get_rng_state', 'is_available',
    'is_current_stream_capturing', 'manual_seed', 'manual_seed_all', 'max_memory_allocated', 'memory_allocated',
    'memory_reserved', 'reset_peak_memory_stats', 'set_device', 'set_rng_state', 'synchronize'
]
