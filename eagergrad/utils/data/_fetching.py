"""Making batches from a dataset, in the trainer or in a worker."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import eagergrad
from eagergrad.utils.data._collate import default_collate
from eagergrad.utils.data.dataset import IterableDataset, Subset, TensorDataset, _fetch


class Source(NamedTuple):
    """What a loader's batches are made from, and how."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    drop_last: bool

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def open(self) -> Callable[[Any], Any]:
        """For one epoch, the function from indices to their batch. At a stream's end it raises StopIteration."""
        return _Stream(self).take if self.is_stream else self._look_up

    def _look_up(self, indices: Any) -> Any:
        dataset = self.dataset
        if not self.is_batched:
            return self.collate_fn(dataset[indices])
        while type(dataset) is Subset:
            dataset, indices = dataset.dataset, [dataset.indices[each] for each in indices]
        is_plain = type(dataset) is TensorDataset and self.collate_fn is default_collate
        if is_plain and all(type(each) is int for each in indices):
            rows = eagergrad.tensor(list(indices), dtype=eagergrad.int64, device="cpu")
            return [tensor[rows].contiguous() for tensor in dataset.tensors]  # one gather, not a view per sample
        return self.collate_fn(_fetch(dataset, indices))


class _Stream:
    """Not a generator, which one bad sample would end for good."""

    def __init__(self, source: Source) -> None:
        self._source, self._samples = source, iter(source.dataset)

    def take(self, placeholders: Any) -> Any:
        """The next batch, with a sample for each placeholder."""
        if not self._source.is_batched:
            return self._source.collate_fn(next(self._samples))
        samples = list(itertools.islice(self._samples, len(placeholders)))
        if len(samples) < len(placeholders):
            self._samples = iter(())  # some iterators start again once they have ended
            if self._source.drop_last or not samples:
                raise StopIteration
        return self._source.collate_fn(samples)
