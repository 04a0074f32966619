# Written by `python -m eagergrad._stubs`. Do not edit.
"""Checkpoints in PyTorch's formats."""

from eagergrad import _lazy
from eagergrad.serialization._loading import get_unsafe_globals_in_checkpoint, load
from eagergrad.serialization._restricted import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from eagergrad.serialization._saving import DEFAULT_PROTOCOL, save

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import ANY as MAP_LOCATION

__all__ = [
    'DEFAULT_PROTOCOL', 'MAP_LOCATION', 'add_safe_globals', 'clear_safe_globals', 'get_safe_globals',
    'get_unsafe_globals_in_checkpoint', 'load', 'safe_globals', 'save'
]
