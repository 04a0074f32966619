"""The `NegativeBinomial` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _ByChance
from eagergrad.distributions.gamma import Gamma
from eagergrad.distributions.utils import broadcast_all, lazy_property
from eagergrad.nn import functional as F

__all__ = ["NegativeBinomial"]


class NegativeBinomial(_ByChance):
    """The number of successes before `total_count` failures."""

    arg_constraints: Any = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = self._either(probs, logits)
        count, given = broadcast_all(total_count, given)
        self._set_param(name, given)
        self.total_count = count.to(given.dtype)
        super().__init__(self.param_shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    @lazy_property
    def _gamma(self) -> Gamma:
        return Gamma(self.total_count, (-self.logits).exp(), validate_args=False)

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return eagergrad.poisson(self._gamma.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        trials = self.total_count + self._checked(value)
        orders = (trials.lgamma() - (value + 1.0).lgamma() - self.total_count.lgamma()).masked_fill(trials == 0, 0)
        return orders + value * F.logsigmoid(self.logits) + self.total_count * F.logsigmoid(-self.logits)
