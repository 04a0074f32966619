"""Wrappers that share a batch out among devices or processes."""

from eagergrad import _lazy
from eagergrad.nn.parallel.data_parallel import DataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]

_lazy.attach(globals(), {"DistributedDataParallel": "eagergrad.nn.parallel.distributed"})
