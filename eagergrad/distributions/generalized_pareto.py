"""The `GeneralizedPareto` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.utils import _uniform, broadcast_all

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(_Parametric):
    """The law of excesses over the threshold `loc`. It is exponential where `concentration` is zero."""

    arg_constraints: Any = {"loc": constraints.real, "scale": constraints.positive, "concentration": constraints.real}
    has_rsample = True

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        end = eagergrad.where(self.concentration < 0, self.loc - self.scale / self.concentration, math.inf)
        return constraints.interval(self.loc, end)

    @property
    def mean(self) -> Tensor:
        diverges = self.concentration >= 1
        return (self.loc + self.scale / (1 - self.concentration.masked_fill(diverges, 0))).masked_fill(
            diverges, math.nan
        )

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        diverges = self.concentration >= 0.5
        safe = self.concentration.masked_fill(diverges, 0)
        return ((self.scale / (1 - safe)) ** 2 / (1 - 2 * safe)).masked_fill(diverges, math.nan)

    def _regimes(self) -> tuple[Tensor, Tensor]:
        """Where it is exponential, and concentrations that are safe to divide by."""
        is_exponential = self.concentration.abs() <= 1e-8
        return is_exponential, self.concentration.masked_fill(is_exponential, 1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(_uniform(self._extended_shape(sample_shape), self.loc))

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The log of the probability of more than `value`."""
        (is_exponential, safe), excess = self._regimes(), (self._checked(value) - self.loc) / self.scale
        return -eagergrad.where(is_exponential, excess, (safe * excess).log1p() / safe)

    def log_prob(self, value: Tensor) -> Tensor:
        power = (1 + self.concentration).masked_fill(self._regimes()[0], 1)
        return power * self.log_survival_function(value) - self.scale.log()

    def log_cdf(self, value: Tensor) -> Tensor:
        """The log of `cdf`."""
        return self.cdf(value).log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        (is_exponential, safe), wait = self._regimes(), -(-value).log1p()
        return self.loc + self.scale * eagergrad.where(is_exponential, wait, (safe * wait).expm1() / safe)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
