"""Batches from a dataset."""

from __future__ import annotations

import collections
import contextlib
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

import eagergrad
from eagergrad import Generator, _lazy
from eagergrad.utils.data._collate import default_collate, default_convert
from eagergrad.utils.data._workers import Worker, WorkerInfo, get_worker_info
from eagergrad.utils.data.dataset import Dataset, IterableDataset, Subset, TensorDataset, _fetch
from eagergrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, _batched

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_Sample_co = TypeVar("_Sample_co", covariant=True)
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class DataLoader(Generic[_Sample_co]):
    """Iterates over a dataset in batches, which `collate_fn` makes from lists of samples.

    Workers give the batches that PyTorch's would, but take turns in the calling thread. So `pin_memory`,
    `prefetch_factor`, `multiprocessing_context` and `in_order` are hints that change nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _check_workers(num_workers, timeout, prefetch_factor, persistent_workers)
        _check_order(dataset, batch_size, shuffle, sampler, batch_sampler, drop_last)
        if isinstance(dataset, IterableDataset):
            sampler = itertools.repeat(None)
        elif sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.worker_init_fn, self.persistent_workers = num_workers, worker_init_fn, persistent_workers
        self.pin_memory, self.pin_memory_device, self.in_order = pin_memory, pin_memory_device, in_order
        self.timeout, self.multiprocessing_context = timeout, multiprocessing_context
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self._kept_workers: list[Worker] = []

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_kept_workers" in vars(self):
            raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        samples: Any = self.dataset
        return len(samples if self.batch_size is None else BatchSampler(samples, self.batch_size, self.drop_last))

    def __iter__(self) -> _Batches:
        return _Batches(self)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _workers(self) -> list[Worker]:
        if self._kept_workers or not self.num_workers:
            return self._kept_workers
        seed = (self.generator or eagergrad.default_generator)._advance() % 2**62
        workers = []
        for number in range(self.num_workers):
            dataset = copy.copy(self.dataset) if isinstance(self.dataset, Dataset) else self.dataset
            workers.append(Worker(WorkerInfo(number, self.num_workers, seed + number, dataset)))
            if self.worker_init_fn is not None:
                with workers[-1].working():
                    self.worker_init_fn(number)
        self._kept_workers = workers if self.persistent_workers else []
        return workers

    def _stream(self, dataset: Any) -> Iterator[Any]:
        samples = dataset if self.batch_size is None else _batched(dataset, self.batch_size, self.drop_last)
        yield from map(self.collate_fn, samples)

    def _collated(self, dataset: Any, indices: Any) -> Any:
        if self.batch_sampler is None:
            return self.collate_fn(dataset[indices])
        while type(dataset) is Subset:
            dataset, indices = dataset.dataset, [dataset.indices[each] for each in indices]
        is_plain = type(dataset) is TensorDataset and self.collate_fn is default_collate
        if is_plain and all(type(each) is int for each in indices):
            rows = eagergrad.tensor(list(indices), dtype=eagergrad.int64, device="cpu")
            return [tensor[rows].contiguous() for tensor in dataset.tensors]  # one gather, not a view per sample
        return self.collate_fn(_fetch(dataset, indices))


class _Batches:
    """One pass over a loader. Workers take turns, and one whose stream has ended drops out."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader, self._indices = loader, iter(loader._index_sampler)
        sources: list[tuple[Any, Any]] = [(worker.working, worker.info.dataset) for worker in loader._workers()]
        sources = sources or [(contextlib.nullcontext, loader.dataset)]
        self._is_stream = isinstance(loader.dataset, IterableDataset)
        self._turns = collections.deque(
            (working, loader._stream(dataset) if self._is_stream else dataset) for working, dataset in sources
        )

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        indices = None if self._is_stream else next(self._indices)  # the sampler draws outside any worker
        while self._turns:
            working, source = self._turns[0]
            self._turns.rotate(-1)
            with working():
                if not self._is_stream:
                    return self._loader._collated(source, indices)
                for batch in source:
                    return batch
            self._turns.pop()
        raise StopIteration


def _check_workers(count: int, timeout: float, prefetch_factor: int | None, persistent: bool) -> None:
    for name, value in (("num_workers", count), ("timeout", timeout), ("prefetch_factor", prefetch_factor or 0)):
        if value < 0:
            raise ValueError(f"{name} option should be non-negative")
    if timeout:
        raise NotImplementedError("eagergrad lacks DataLoader(timeout=...): workers run in the calling thread")
    if not count and prefetch_factor is not None:
        raise ValueError("prefetch_factor option could only be specified in multiprocessing, with num_workers > 0")
    if not count and persistent:
        raise ValueError("persistent_workers option needs num_workers > 0")


def _check_order(
    dataset: Any, batch_size: Any, shuffle: Any, sampler: Any, batch_sampler: Any, drop_last: bool
) -> None:
    if isinstance(dataset, IterableDataset):
        for name, value in (("shuffle", shuffle or None), ("sampler", sampler), ("batch_sampler", batch_sampler)):
            if value is not None:
                raise ValueError(
                    f"DataLoader with IterableDataset: expected unspecified {name} option, but got {value}"
                )
    if sampler is not None and shuffle:
        raise ValueError("sampler option is mutually exclusive with shuffle")
    if batch_sampler is not None and (batch_size != 1 or shuffle or sampler is not None or drop_last):
        raise ValueError("batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, and drop_last")
    if batch_size is None and drop_last:
        raise ValueError("batch_size=None option disables auto-batching and is mutually exclusive with drop_last")


__getattr__ = _lazy.attribute_loader(__name__)
