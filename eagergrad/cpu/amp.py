"""The older spelling of `amp` for the device type "cpu"."""

from __future__ import annotations

from typing import Any

from eagergrad import _lazy, amp
from eagergrad._backend import dtypes
from eagergrad.amp._per_device import warn_deprecated

__all__ = ["GradScaler", "autocast"]


class autocast(amp.autocast):
    """`amp.autocast("cpu", ...)`."""

    def __init__(self, enabled: bool = True, dtype: dtypes.dtype = dtypes.bfloat16, cache_enabled: bool = True) -> None:
        warn_deprecated("cpu", "autocast")
        super().__init__("cpu", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`amp.GradScaler("cpu", ...)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        warn_deprecated("cpu", "GradScaler")
        super().__init__("cpu", *args, **kwargs)


_lazy.attach(globals())
