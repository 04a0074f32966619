"""The `Dirichlet` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions._log_gamma import log_gamma_noise
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.nn import functional as F

__all__ = ["Dirichlet"]


def _sample_dirichlet(concentration: Tensor) -> Tensor:
    draws = log_gamma_noise(concentration).softmax(-1)
    limits = eagergrad.finfo(draws.dtype)
    return draws.clamp(limits.tiny, 1 - limits.eps / 2)  # the density is infinite or zero at the ends


class Dirichlet(_Parametric, ExponentialFamily):
    """A distribution over vectors of probabilities."""

    arg_constraints: Any = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        peak = excess / excess.sum(-1, keepdim=True)
        corner = F.one_hot(peak.argmax(-1), self._event_shape[0]).to(peak.dtype)
        return eagergrad.where((self.concentration < 1).all(-1, keepdim=True), corner, peak)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def _log_beta(self) -> Tensor:
        return self._log_normalizer(self.concentration)

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(self._checked(value)).sum(-1) - self._log_beta()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, concentration: Tensor) -> Tensor:
        return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()
