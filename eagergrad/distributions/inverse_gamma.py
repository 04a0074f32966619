"""The `InverseGamma` distribution."""

from __future__ import annotations

import math
from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.gamma import Gamma
from eagergrad.distributions.transformed_distribution import TransformedDistribution
from eagergrad.distributions.transforms import PowerTransform

__all__ = ["InverseGamma"]


class InverseGamma(TransformedDistribution):
    """The reciprocal of a Gamma draw."""

    arg_constraints: Any = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.positive
    has_rsample = True

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @property
    def concentration(self) -> Tensor:
        return self.base_dist.concentration

    @property
    def rate(self) -> Tensor:
        return self.base_dist.rate

    @property
    def mean(self) -> Tensor:
        return (self.rate / (self.concentration - 1)).masked_fill(self.concentration <= 1, math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        shape = self.concentration
        return ((self.rate / (shape - 1)) ** 2 / (shape - 2)).masked_fill(shape <= 2, math.inf)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - 2 * self.base_dist._mean_log()
