"""The `Normal` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.utils import _standard_normal, broadcast_all

__all__ = ["Normal"]

_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


class Normal(_Parametric, ExponentialFamily):
    """A Gaussian with mean `loc` and standard deviation `scale`."""

    arg_constraints: Any = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return (
            self.loc
            + _standard_normal(self._extended_shape(sample_shape), self.loc.dtype, self.loc.device) * self.scale
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * ((self._checked(value) - self.loc) / self.scale) ** 2 - self.scale.log() - _LOG_ROOT_TAU

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * eagergrad.erfc((self.loc - self._checked(value)) / (self.scale * math.sqrt(2)))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * eagergrad.erfinv(2 * value - 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TAU)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.loc / self.variance, -0.5 / self.variance

    def _log_normalizer(self, linear: Tensor, quadratic: Tensor) -> Tensor:
        return 0.5 * (-math.pi / quadratic).log() - linear**2 / (4 * quadratic)
