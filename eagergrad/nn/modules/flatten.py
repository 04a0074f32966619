"""Layers that merge or split dims."""

from __future__ import annotations

from collections.abc import Sequence

from eagergrad import Tensor
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe

__all__ = ["Flatten", "Unflatten"]


class Flatten(Module):
    """Merges a range of dims; by default all but the batch.

    Args:
        start_dim, end_dim: the first and the last dim to merge.

    Example:
        >>> nn.Flatten()(torch.ones(8, 3, 4, 4)).shape
        torch.Size([8, 48])
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return _describe(self, "start_dim", "end_dim")


class Unflatten(Module):
    """Splits one dim into several."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        if not isinstance(unflattened_size, tuple | list):
            kind = type(unflattened_size).__name__
            raise TypeError(f"unflattened_size must be a tuple of ints, but found type {kind}")
        for position, size in enumerate(unflattened_size):
            if not isinstance(size, int):
                raise TypeError(
                    "unflattened_size must be tuple of ints, "
                    f"but found element of type {type(size).__name__} at pos {position}"
                )
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return _describe(self, "dim", "unflattened_size")
