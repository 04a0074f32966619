"""The `StudentT` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions._log_gamma import log_gamma_noise
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.utils import _standard_normal, broadcast_all

__all__ = ["StudentT"]


class StudentT(_Parametric):
    """Student's t distribution with `df` degrees of freedom."""

    arg_constraints: Any = {"df": constraints.positive, "loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        super().__init__(self.df.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        diverges = self.df <= 2
        finite = self.scale**2 * self.df / (self.df - 2).masked_fill(diverges, 1)
        return finite.masked_fill(diverges, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, half = self._extended_shape(sample_shape), self.df / 2
        spread = half.sqrt() * (-0.5 * log_gamma_noise(half.expand(shape))).exp()
        return self.loc + self.scale * spread * _standard_normal(shape, half.dtype, half.device)

    def _log_normaliser(self) -> Tensor:
        return (
            self.scale.log() + 0.5 * (math.pi * self.df).log() + (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        offset = (self._checked(value) - self.loc) / self.scale
        return -(self.df + 1) / 2 * (offset**2 / self.df).log1p() - self._log_normaliser()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return self._log_normaliser() + power * (power.digamma() - (self.df / 2).digamma())
