"""The older spellings of mixed precision, `cuda.amp` and `cpu.amp`, which fix the type of device."""

from __future__ import annotations

import warnings


def warn_deprecated(device_type: str, name: str) -> None:
    message = f"`torch.{device_type}.amp.{name}(args...)` is deprecated. Please use `torch.amp.{name}` instead."
    warnings.warn(message, FutureWarning, stacklevel=3)
