"""The `ContinuousBernoulli` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _ByChance
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.utils import _uniform, broadcast_all, clamp_probs, lazy_property
from eagergrad.nn import functional as F

__all__ = ["ContinuousBernoulli"]


class ContinuousBernoulli(_ByChance, ExponentialFamily):
    """A density on [0, 1] in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    Its closed forms are 0 / 0 at `probs = 0.5`, so series replace them between the two `lims`.
    """

    arg_constraints: Any = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        name, given = self._either(probs, logits)
        self._set_param(name, *broadcast_all(given))
        self._lims = lims
        super().__init__(self.param_shape, validate_args=validate_args)
        if probs is not None:
            self._set_param(name, clamp_probs(self._param))

    @lazy_property
    def probs(self) -> Tensor:
        return clamp_probs(self.logits.sigmoid())

    def _regimes(self, probs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Where the closed forms hold, and the probabilities and log-odds to give them, which are safe elsewhere."""
        is_far = (probs <= self._lims[0]) | (probs > self._lims[1])
        safe = probs.masked_fill(~is_far, self._lims[0])
        return is_far, safe, safe.log() - (-safe).log1p()

    def _log_constant(self, probs: Tensor) -> Tensor:
        (is_far, safe, log_odds), square = self._regimes(probs), (probs - 0.5) ** 2
        series = math.log(2) + square * (4 / 3 + 104 / 45 * square)
        return eagergrad.where(is_far, (log_odds / (2 * safe - 1)).log(), series)

    @property
    def mean(self) -> Tensor:
        (is_far, safe, log_odds), offset = self._regimes(self.probs), self.probs - 0.5
        return eagergrad.where(
            is_far, safe / (2 * safe - 1) - 1 / log_odds, 0.5 + offset * (1 / 3 + 16 / 45 * offset**2)
        )

    @property
    def variance(self) -> Tensor:
        (is_far, safe, log_odds), square = self._regimes(self.probs), (self.probs - 0.5) ** 2
        series = 1 / 12 - square * (1 / 15 + 128 / 945 * square)
        return eagergrad.where(is_far, log_odds**-2 - safe * (1 - safe) / (2 * safe - 1) ** 2, series)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(_uniform(self._extended_shape(sample_shape), self.probs))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._checked(value) * self.logits + F.logsigmoid(-self.logits) + self._log_constant(self.probs)

    def cdf(self, value: Tensor) -> Tensor:
        (is_far, _, log_odds), inside = self._regimes(self.probs), self._checked(value).clamp(0, 1)
        return eagergrad.where(is_far, (log_odds * inside).expm1() / log_odds.expm1(), inside)

    def icdf(self, value: Tensor) -> Tensor:
        is_far, _, log_odds = self._regimes(self.probs)
        return eagergrad.where(is_far, (value * log_odds.expm1()).log1p() / log_odds, value)

    def entropy(self) -> Tensor:
        return -self.mean * self.probs.logit() - (-self.probs).log1p() - self._log_constant(self.probs)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, logits: Tensor) -> Tensor:
        return -F.logsigmoid(-logits) - self._log_constant(clamp_probs(logits.sigmoid()))
