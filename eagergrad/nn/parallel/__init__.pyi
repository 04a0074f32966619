# Written by `python -m eagergrad._stubs`. Do not edit.
"""Wrappers that share a batch out among devices or processes."""

from eagergrad import _lazy
from eagergrad.nn.parallel.data_parallel import DataParallel

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import data_parallel, distributed
    from eagergrad.nn.parallel.distributed import DistributedDataParallel

__all__ = ['DataParallel', 'DistributedDataParallel', 'data_parallel', 'distributed']
