# Written by `python -m eagergrad._stubs`. Do not edit.
"""The choice of attention kernels. It is only a performance hint: attention has one kernel here."""

import contextlib as _contextlib
import enum as _enum
from eagergrad import _lazy
WARN_FOR_UNFUSED_KERNELS = False
class SDPBackend(_enum.Enum):
    """PyTorch's attention kernels."""
    ERROR, MATH, FLASH_ATTENTION, EFFICIENT_ATTENTION, CUDNN_ATTENTION, OVERRIDEABLE = range(-1, 5)
def sdpa_kernel(backends: SDPBackend | list[SDPBackend], set_priority: bool=False) -> _contextlib.AbstractContextManager[None]:
    """A block in which PyTorch would use only these kernels."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import bias

__all__ = ['SDPBackend', 'WARN_FOR_UNFUSED_KERNELS', 'bias', 'sdpa_kernel']
