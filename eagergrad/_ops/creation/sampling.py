"""Uniform and normal random tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import jax
import jax.numpy as jnp

from eagergrad._autograd import rules
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._core.random import Generator, default_generator, draw, jax_key
from eagergrad._ops.creation.arguments import FactoryOptions, Request
from eagergrad._ops.creation.constants import empty
from eagergrad._ops.forms import integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "rand", "randn", "set_rng_state"]

_SAMPLER: dict[str, Any] = {
    "grads": {"x": rules.zero},
    "promote": promotion.same_floating,
    "exact": ("key",),
    "overwrites": True,
    "widen": False,
}
UNIFORM = Op(
    "uniform", lambda x, key, low, high: jax.random.uniform(jax_key(key), x.shape, x.dtype, low, high), **_SAMPLER
)
NORMAL = Op(
    "normal",
    lambda x, key, mean, std: mean + std * jnp.asarray(jax.random.normal(jax_key(key), x.shape, x.dtype)),
    **_SAMPLER,
)


def manual_seed(seed: int) -> Generator:
    """Restart the default random stream from a seed."""
    return default_generator.manual_seed(int(seed))


def initial_seed() -> int:
    """The seed of the default random stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The position in the default random stream."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the default random stream to a position that `get_rng_state` gave."""
    default_generator.set_state(new_state)


def uniform_(input: Tensor, from_: float = 0, to: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the uniform distribution."""
    return UNIFORM(input, draw(generator), float(from_), float(to), out=IN_PLACE)


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the normal distribution."""
    return NORMAL(input, draw(generator), float(mean), float(std), out=IN_PLACE)


def _sample(op: Op, request: Request, size: Sequence[Any], generator: Generator | None) -> Tensor:
    blank = empty(integers(size), dtype=request.dtype, device=request.device)
    return request.finish(op(blank, draw(generator), 0.0, 1.0))


def rand(*size: Any, generator: Generator | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """Samples from the uniform distribution on [0, 1)."""
    return _sample(UNIFORM, Request("rand", options), size, generator)


def randn(*size: Any, generator: Generator | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """Samples from the standard normal distribution."""
    return _sample(NORMAL, Request("randn", options), size, generator)


class Methods:
    normal_ = normal_
    uniform_ = uniform_
