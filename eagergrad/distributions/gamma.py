"""The `Gamma` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions._log_gamma import log_gamma_noise
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.utils import broadcast_all

__all__ = ["Gamma"]


def _standard_gamma(concentration: Tensor) -> Tensor:
    return log_gamma_noise(concentration).exp()


class Gamma(_Parametric, ExponentialFamily):
    """The wait for `concentration` events that happen at this `rate`."""

    arg_constraints: Any = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = _standard_gamma(self.concentration.expand(self._extended_shape(sample_shape))) / self.rate
        return draws.clamp(min=eagergrad.finfo(draws.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(eagergrad.as_tensor(value, self.rate.dtype, self.rate.device))
        normaliser = self.concentration.xlogy(self.rate) - self.concentration.lgamma()
        return (self.concentration - 1).xlogy(value) - self.rate * value + normaliser

    def cdf(self, value: Tensor) -> Tensor:
        return eagergrad.special.gammainc(self.concentration, self.rate * self._checked(value))

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.rate.log()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, power: Tensor, slope: Tensor) -> Tensor:
        return (power + 1).lgamma() - (power + 1) * (-slope).log()
