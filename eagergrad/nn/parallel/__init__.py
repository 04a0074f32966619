"""Wrappers that share a batch out among devices or processes."""

from eagergrad import _lazy
from eagergrad.nn.parallel.data_parallel import DataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]

__getattr__ = _lazy.attribute_loader(__name__, {"DistributedDataParallel": "eagergrad.nn.parallel.distributed"})
