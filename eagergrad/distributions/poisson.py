"""The `Poisson` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.utils import broadcast_all

__all__ = ["Poisson"]


class Poisson(_Parametric, ExponentialFamily):
    """The number of events, where `rate` are expected."""

    arg_constraints: Any = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return eagergrad.poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._checked(value).xlogy(self.rate) - self.rate - (value + 1).lgamma()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.rate.log(),)

    def _log_normalizer(self, log_rate: Tensor) -> Tensor:
        return log_rate.exp()
