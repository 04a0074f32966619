"""Reading and setting this thread's autocast state, one part at a time."""

from __future__ import annotations

import threading

from eagergrad._backend import devices, dtypes
from eagergrad._ops.autocast import casting, weights

DEFAULT_DTYPES = {
    **dict.fromkeys(("cpu", "tpu", "xla"), dtypes.bfloat16),
    **dict.fromkeys(("cuda", "mps", "xpu"), dtypes.float16),
}


class _Preferences(threading.local):
    def __init__(self) -> None:
        self.dtypes = dict(DEFAULT_DTYPES)


_preferences = _Preferences()


def checked_type(device_type: str) -> str:
    name = devices.device(device_type).type
    if name not in DEFAULT_DTYPES:
        raise RuntimeError(f"User specified an unsupported autocast device_type '{device_type}'")
    return name


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether ops on this type of device are autocast."""
    return checked_type(device_type) in casting.regions()


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The low-precision dtype that autocast uses, or would use, on this type of device."""
    name = checked_type(device_type)
    return casting.regions().get(name, _preferences.dtypes[name])


def set_autocast_enabled(device_type: str | bool, enabled: bool | None = None) -> None:
    """Turn autocast on or off for a type of device. With only a flag, that is "cuda"."""
    name, wanted = ("cuda", device_type) if isinstance(device_type, bool) else (checked_type(device_type), enabled)
    if not isinstance(wanted, bool):
        raise TypeError(f"enabled must be a bool (got {type(wanted).__name__})")
    casting.set_region(name, get_autocast_dtype(name) if wanted else None)


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Choose the low-precision dtype for a type of device."""
    name = checked_type(device_type)
    _preferences.dtypes[name] = dtypes.checked(dtype)
    if name in casting.regions():
        casting.set_region(name, dtype)


def is_autocast_cpu_enabled() -> bool:
    """The older spelling of `is_autocast_enabled("cpu")`."""
    return is_autocast_enabled("cpu")


def get_autocast_cpu_dtype() -> dtypes.dtype:
    """The older spelling of `get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> dtypes.dtype:
    """The older spelling of `get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    """What `set_autocast_cache_enabled` last set in this thread."""
    return weights.cache.is_enabled


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Whether an autocast region of this thread casts each weight once, or at every use."""
    weights.cache.is_enabled = bool(enabled)


def clear_autocast_cache() -> None:
    """Free this thread's casts of weights, as leaving the outermost region does."""
    weights.cache.casts.clear()
