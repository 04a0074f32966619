"""The state of the default random stream."""

from __future__ import annotations

from typing import TYPE_CHECKING

from eagergrad._core.random import Generator, default_generator

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def manual_seed(seed: int) -> Generator:
    """Restart the default random stream from a seed.

    It returns the default generator. The numbers are PyTorch's only under `eagergrad run --rng pytorch`.

    Example:
        >>> generator = torch.manual_seed(0)
        >>> first = torch.randn(3)
        >>> generator = torch.manual_seed(0)
        >>> torch.equal(torch.randn(3), first)
        True
    """
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default random stream from an unpredictable seed, and return it."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed of the default random stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The position in the default random stream."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the default random stream to a position that `get_rng_state` gave."""
    default_generator.set_state(new_state)
