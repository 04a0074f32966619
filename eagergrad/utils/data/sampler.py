"""The order in which a loader visits a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import eagergrad
from eagergrad import Generator
from eagergrad._core.random import draw_seed, follows_pytorch

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_Index_co = TypeVar("_Index_co", covariant=True)


def _check_count(name: str, value: Any) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")


def _check_flag(name: str, value: Any, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{name} should be a boolean value, but got {name}={value}")


def _batched(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    stream = iter(items)
    while (batch := list(itertools.islice(stream, size))) and (len(batch) == size or not drop_last):
        yield batch


class Sampler(Generic[_Index_co]):
    """An iterable of indices. Subclasses define `__iter__`, and usually `__len__`."""

    def __iter__(self) -> Iterator[_Index_co]:
        raise NotImplementedError


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Random indices. Without replacement, none repeats until all have appeared."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        _check_flag("replacement", replacement, TypeError)
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, left, generator = len(self.data_source), self.num_samples, self.generator
        if not size:
            raise ValueError("RandomSampler cannot draw from an empty dataset")
        if generator is None:  # its own stream, so that the order does not depend on what training draws meanwhile
            generator = Generator().manual_seed(draw_seed())
        is_pytorchs = follows_pytorch(generator)
        while left > 0:  # in chunks, since scripts ask for billions to get an endless stream
            if self.replacement:
                chunk = eagergrad.randint(size, (min(left, 32) if is_pytorchs else 1024,), generator=generator)
            else:
                chunk = eagergrad.randperm(size, generator=generator)
            yield from chunk.tolist()[:left]
            left -= len(chunk)
        if is_pytorchs and not self.replacement and not left:  # PyTorch shuffles for a remainder even if there is none
            eagergrad.randperm(size, generator=generator)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """These indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in eagergrad.randperm(len(self.indices), generator=self.generator).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices drawn in proportion to their weights.

    Args:
        weights: one for each sample. They need not add up to one.
        num_samples: how many indices an epoch has.
        replacement: whether an index may come twice.
        generator: the random stream, if not the default one.

    Example:
        >>> list(torch.utils.data.WeightedRandomSampler([0.0, 5.0, 0.0], num_samples=3))
        [1, 1, 1]
    """

    def __init__(
        self, weights: Sequence[float], num_samples: int, replacement: bool = True, generator: Generator | None = None
    ) -> None:
        _check_count("num_samples", num_samples)
        _check_flag("replacement", replacement)
        self.weights = eagergrad.as_tensor(weights, dtype=eagergrad.float64)
        if self.weights.ndim != 1:
            raise ValueError(
                f"weights should be a 1d sequence but given weights have shape {tuple(self.weights.shape)}"
            )
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from eagergrad.multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        _check_flag("drop_last", drop_last)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return _batched(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size
