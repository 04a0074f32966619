# Written by `python -m eagergrad._stubs`. Do not edit.
"""Automatic mixed precision."""

from eagergrad import _lazy
from eagergrad.amp.autocast_mode import autocast, custom_bwd, custom_fwd, is_autocast_available
from eagergrad.amp.grad_scaler import GradScaler

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import autocast_mode, grad_scaler

__all__ = [
    'GradScaler', 'autocast', 'autocast_mode', 'custom_bwd', 'custom_fwd', 'grad_scaler', 'is_autocast_available'
]
