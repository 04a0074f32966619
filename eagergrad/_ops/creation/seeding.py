"""The state of the default random streams."""

from __future__ import annotations

from typing import TYPE_CHECKING

from eagergrad._core.random import Generator, default_generator, seed_accelerators

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def manual_seed(seed: int) -> Generator:
    """Restart the default random stream of every device from a seed.

    It returns the CPU's generator. The numbers are PyTorch's only under `eagergrad run --rng pytorch`.

    Example:
        >>> generator = torch.manual_seed(0)
        >>> first = torch.randn(3)
        >>> generator = torch.manual_seed(0)
        >>> torch.equal(torch.randn(3), first)
        True
    """
    seed_accelerators(int(seed))
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default random stream of every device from one unpredictable seed, and return it."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed of the CPU's default random stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The position in the CPU's default random stream."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the CPU's default random stream to a position that `get_rng_state` gave."""
    default_generator.set_state(new_state)
