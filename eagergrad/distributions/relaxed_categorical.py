"""The `ExpRelaxedCategorical` and `RelaxedOneHotCategorical` distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.one_hot_categorical import _OverCategories
from eagergrad.distributions.transformed_distribution import TransformedDistribution
from eagergrad.distributions.transforms import ExpTransform
from eagergrad.distributions.utils import _uniform, clamp_probs

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(_OverCategories):
    """The log of a `RelaxedOneHotCategorical` draw."""

    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        waits = -clamp_probs(_uniform(self._extended_shape(sample_shape), self.logits)).log()
        return ((self.logits - waits.log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        count, temperature = self._event_shape[0], eagergrad.as_tensor(self.temperature)
        scores = (self.logits - temperature * self._checked(value)).log_softmax(-1)
        return scores.sum(-1) + (count - 1) * temperature.log() + math.lgamma(count)


class _Relaxed(TransformedDistribution):
    """A relaxed draw, whose parameters are those of the unbounded draw under it."""

    has_rsample = True

    @property
    def temperature(self) -> Tensor:
        return self.base_dist.temperature

    @property
    def probs(self) -> Tensor:
        return self.base_dist.probs

    @property
    def logits(self) -> Tensor:
        return self.base_dist.logits


class RelaxedOneHotCategorical(_Relaxed):
    """A differentiable draw on the simplex (Gumbel-softmax), which tends to a one-hot one as `temperature` falls."""

    arg_constraints: Any = ExpRelaxedCategorical.arg_constraints
    support = constraints.simplex

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            ExpRelaxedCategorical(temperature, probs, logits, validate_args), ExpTransform(), validate_args
        )
