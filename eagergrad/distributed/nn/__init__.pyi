# Written by `python -m eagergrad._stubs`. Do not edit.
"""Collectives that autograd differentiates."""

from eagergrad import _lazy
from eagergrad.distributed.nn.functional import *

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import functional

__all__ = ['all_gather', 'all_reduce', 'broadcast', 'functional']
