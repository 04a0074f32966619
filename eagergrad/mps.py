"""What scripts ask before they choose the device type "mps", which eagergrad lacks."""

from eagergrad import _lazy
from eagergrad.backends._platform import Platform as _Platform

_platform = _Platform(lambda: "mps")
device_count, is_available, synchronize = _platform.device_count, _platform.is_available, _platform.synchronize
empty_cache, manual_seed = _platform.empty_cache, _platform.manual_seed


_lazy.attach(globals())
