"""Sharing a dataset out among processes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sized

import eagergrad
from eagergrad.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all processes agree on. Call `set_epoch` to change the order.

    Args:
        dataset: anything with a length.
        num_replicas, rank: the number of processes and this one's place, by default those of the process group.
        shuffle: order the indices by `seed` and the epoch, which must be the same in every process.
        drop_last: drop the indices that do not share out evenly, rather than repeat the first ones.

    Example:
        >>> from eagergrad.utils.data import DistributedSampler
        >>> list(DistributedSampler(range(5), num_replicas=2, rank=1, shuffle=False))
        [1, 3, 0]
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        num_replicas = eagergrad.distributed.get_world_size() if num_replicas is None else num_replicas
        rank = eagergrad.distributed.get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(f"Invalid rank {rank}, rank should be in the interval [0, {num_replicas - 1}]")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = (len(dataset) + (0 if drop_last else num_replicas - 1)) // num_replicas
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[int]:
        order = range(len(self.dataset))
        if self.shuffle:
            generator = eagergrad.Generator().manual_seed(self.seed + self.epoch)
            order = eagergrad.randperm(len(order), generator=generator).tolist()
        return itertools.islice(itertools.cycle(order), self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle."""
        self.epoch = epoch
