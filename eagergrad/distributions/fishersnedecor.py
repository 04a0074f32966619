"""The `FisherSnedecor` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions._log_gamma import log_gamma_noise
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.utils import broadcast_all

__all__ = ["FisherSnedecor"]


class FisherSnedecor(_Parametric):
    """The F distribution: the ratio of two chi-squared draws, each divided by its degrees of freedom."""

    arg_constraints: Any = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True

    def __init__(self, df1: Tensor | float, df2: Tensor | float, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        df2 = self.df2.masked_fill(self.df2 <= 2, math.nan)
        return df2 / (df2 - 2)

    @property
    def mode(self) -> Tensor:
        return ((1 - 2 / self.df1) * self.df2 / (self.df2 + 2)).masked_fill(self.df1 <= 2, math.nan)

    @property
    def variance(self) -> Tensor:
        df2 = self.df2.masked_fill(self.df2 <= 4, math.nan)
        return 2 * (df2 / (df2 - 2)) ** 2 * (self.df1 + df2 - 2) / (self.df1 * (df2 - 4))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, limits = self._extended_shape(sample_shape), eagergrad.finfo(self.df1.dtype)
        above, below = (log_gamma_noise((df / 2).expand(shape)) for df in (self.df1, self.df2))
        return ((above - below).exp() * self.df2 / self.df1).clamp(limits.tiny, limits.max)

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, ratio = self.df1 / 2, self.df2 / 2, self.df1 / self.df2
        log_beta = a.lgamma() + b.lgamma() - (a + b).lgamma()
        return (a - 1) * self._checked(value).log() - (a + b) * (ratio * value).log1p() + a * ratio.log() - log_beta
