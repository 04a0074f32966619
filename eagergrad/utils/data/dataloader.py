"""Batches from a dataset."""

from __future__ import annotations

import functools
import itertools
import multiprocessing
from collections.abc import Callable, Iterable
from multiprocessing.context import BaseContext
from typing import Any, Generic, TypeVar

from eagergrad import Generator, _lazy
from eagergrad._core.random import draw_seed, follows_pytorch
from eagergrad.utils.data._collate import default_collate, default_convert
from eagergrad.utils.data._fetching import Source
from eagergrad.utils.data._iterators import Batches, LocalBatches, PrefetchedBatches
from eagergrad.utils.data._pool import Pool
from eagergrad.utils.data._workers import get_worker_info
from eagergrad.utils.data.dataset import IterableDataset
from eagergrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_Sample_co = TypeVar("_Sample_co", covariant=True)
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")
_PREFETCH_FACTOR = 2


class DataLoader(Generic[_Sample_co]):
    """Iterates over a dataset in batches, which `collate_fn` makes from lists of samples.

    Args:
        dataset: a `Dataset`, anything else with `__getitem__` and `__len__`, or an `IterableDataset`.
        batch_size: the samples in a batch, or None to give them one by one.
        shuffle: draw a new order for each epoch.
        sampler: an iterable of indices, in place of `shuffle`.
        batch_sampler: an iterable of lists of indices, in place of those three and `drop_last`.
        num_workers: how many processes make batches ahead of the loop, each from its own copy of the dataset.
            With 0, the calling thread makes each batch when it is asked for.
        collate_fn: by default `default_collate`, which stacks each field of the samples along a new dim 0.
        drop_last: leave out a last batch that is too small.
        timeout: the most seconds to wait for a worker's batch, or 0 for no limit.
        worker_init_fn: called in each worker with its id, after its random streams are seeded.
        multiprocessing_context: a start method or its context. The default on Linux is "fork".
        generator: draws the shuffled order and the workers' seeds.
        prefetch_factor: how many batches each worker keeps ready; 2 by default.
        persistent_workers: keep the workers, and their copies of the dataset, from one epoch to the next.
        in_order: if false, batches come as soon as they are ready.
        pin_memory: a hint that changes nothing, since JAX stages its own transfers.

    Example:
        >>> dataset = torch.utils.data.TensorDataset(torch.randn(5, 8), torch.arange(5))
        >>> for inputs, labels in torch.utils.data.DataLoader(dataset, batch_size=3):
        ...     print(inputs.shape, labels)
        torch.Size([3, 8]) tensor([0, 1, 2])
        torch.Size([2, 8]) tensor([3, 4])
    """

    _iterator: PrefetchedBatches | None = None  # holds the persistent workers
    __initialized = False  # timm clears it, to swap the sampler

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
        self.prefetch_factor = _PREFETCH_FACTOR if num_workers and prefetch_factor is None else prefetch_factor
        self._iterator, self.__initialized = None, True

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and self.__initialized:
            raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
        if name == "multiprocessing_context" and value is not None:
            value = _checked_context(value, self.num_workers)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_iterator": None}  # a copy starts workers of its own

    def __len__(self) -> int:
        return _length(self.dataset, self._index_sampler, self.batch_size, self.drop_last)

    def __iter__(self) -> Batches:
        return self._get_iterator()

    def _get_iterator(self) -> Batches:
        """Subclasses in libraries override this, to wrap the iterator."""
        indices = iter(self._index_sampler)
        seed = self._draw_workers_seed()
        source = Source(self.dataset, self.collate_fn, self.batch_sampler is not None, self.drop_last)
        # Not a method: in a reference cycle, persistent workers would outlive their loader.
        length = functools.partial(_length, self.dataset, self._index_sampler, self.batch_size, self.drop_last)
        if not self.num_workers:
            if self.timeout:
                raise AssertionError("A DataLoader without workers requires timeout == 0")
            return LocalBatches(length, source, indices)
        prefetch_factor = _PREFETCH_FACTOR if self.prefetch_factor is None else self.prefetch_factor
        if prefetch_factor <= 0:
            raise AssertionError("prefetch_factor must be greater than 0 for a DataLoader with workers")
        batches = self._iterator
        if batches is None or not batches.pool.is_open:
            pool = Pool(source, self.num_workers, seed, self.worker_init_fn, self.multiprocessing_context)
            batches = PrefetchedBatches(
                length, pool, timeout=self.timeout, in_order=self.in_order, is_persistent=self.persistent_workers
            )
            self._iterator = batches if self.persistent_workers else None
        return batches.begin_epoch(indices, prefetch_factor)

    def _draw_workers_seed(self) -> int:
        """Drawn even if no worker needs it, so that the order and later draws are the same for any `num_workers`."""
        if not follows_pytorch(self.generator):
            return draw_seed(self.generator) % 2**62
        has_workers = self._iterator is not None and self._iterator.pool.is_open
        return 0 if has_workers else draw_seed(self.generator)  # PyTorch draws none for workers that persist

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler


def _length(dataset: Any, index_sampler: Any, batch_size: int | None, drop_last: bool) -> int:
    if not isinstance(dataset, IterableDataset):
        return len(index_sampler)
    samples: Any = dataset
    return len(samples if batch_size is None else BatchSampler(samples, batch_size, drop_last))


def _checked_context(context: Any, num_workers: int) -> BaseContext:
    if not num_workers:
        raise ValueError("multiprocessing_context can only be used with multi-process loading (num_workers > 0)")
    if isinstance(context, str):
        if context not in (methods := multiprocessing.get_all_start_methods()):
            raise ValueError(
                f"multiprocessing_context option should specify a valid start method in {methods}, but got {context!r}"
            )
        return multiprocessing.get_context(context)
    if not isinstance(context, BaseContext):
        raise TypeError(
            f"multiprocessing_context option should be a valid context object or a start method, but got {context!r}"
        )
    return context


def _check_workers(count: int, timeout: float, prefetch_factor: int | None, persistent: bool) -> None:
    for name, value in (("num_workers", count), ("timeout", timeout), ("prefetch_factor", prefetch_factor or 0)):
        if value < 0:
            raise ValueError(f"{name} option should be non-negative")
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


_lazy.attach(globals())
