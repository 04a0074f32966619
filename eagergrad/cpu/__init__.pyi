# Written by `python -m eagergrad._stubs`. Do not edit.
"""The CPU, for code that treats all types of device alike."""

from eagergrad import _lazy
from eagergrad.backends._platform import Platform as _Platform
_platform = _Platform(lambda: 'cpu')
device_count, is_available, synchronize = (_platform.device_count, _platform.is_available, _platform.synchronize)
def current_device() -> str:
    """Always "cpu"."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import amp
    from eagergrad._compat.answers import hint as set_device

__all__ = ['_platform', 'amp', 'current_device', 'device_count', 'is_available', 'set_device', 'synchronize']
