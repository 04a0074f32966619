# Written by `python -m eagergrad._stubs`. Do not edit.
"""Datasets, samplers and the loader that batches them."""

from eagergrad import _lazy
from eagergrad.utils.data.dataloader import *
from eagergrad.utils.data.dataset import *
from eagergrad.utils.data.distributed import *
from eagergrad.utils.data.sampler import *

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import dataloader, dataset, distributed, sampler
    from eagergrad._compat.answers import always_marking as functional_datapipe

__all__ = [
    'BatchSampler', 'ChainDataset', 'ConcatDataset', 'DataLoader', 'Dataset', 'DistributedSampler', 'IterableDataset',
    'RandomSampler', 'Sampler', 'SequentialSampler', 'StackDataset', 'Subset', 'SubsetRandomSampler', 'TensorDataset',
    'WeightedRandomSampler', 'dataloader', 'dataset', 'default_collate', 'default_convert', 'distributed',
    'functional_datapipe', 'get_worker_info', 'random_split', 'sampler'
]
