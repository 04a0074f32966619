"""The `HalfCauchy` distribution."""

from __future__ import annotations

import math

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions.cauchy import Cauchy
from eagergrad.distributions.half_normal import _Folded
from eagergrad.distributions.transforms import AbsTransform

__all__ = ["HalfCauchy"]


class HalfCauchy(_Folded):
    """The absolute value of a centred Cauchy draw."""

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0.0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return eagergrad.full_like(self.scale, math.inf)

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance
