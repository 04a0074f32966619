"""What scripts ask before they choose the device type "xpu": the Intel GPUs that JAX finds."""

from eagergrad import _lazy
from eagergrad.backends._platform import Platform as _Platform

_platform = _Platform(lambda: "xpu")
device_count, is_available, synchronize = _platform.device_count, _platform.is_available, _platform.synchronize
empty_cache, manual_seed = _platform.empty_cache, _platform.manual_seed
manual_seed_all = manual_seed
current_device, set_device = _platform.current_device, _platform.set_device
memory_allocated, max_memory_allocated = _platform.memory_allocated, _platform.max_memory_allocated
memory_reserved, reset_peak_memory_stats = _platform.memory_reserved, _platform.reset_peak_memory_stats

_lazy.attach(globals())
