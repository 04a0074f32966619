"""The `Pareto` distribution."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.exponential import Exponential
from eagergrad.distributions.transformed_distribution import TransformedDistribution
from eagergrad.distributions.transforms import AffineTransform, ExpTransform
from eagergrad.distributions.utils import broadcast_all

__all__ = ["Pareto"]


class Pareto(TransformedDistribution):
    """A power law with exponent `alpha`, from `scale` upwards."""

    arg_constraints: Any = {"alpha": constraints.positive, "scale": constraints.positive}

    def __init__(self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, validate_args), steps, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        return self.scale * self.alpha / (self.alpha - 1).clamp(min=0)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.mean**2 / (self.alpha * (self.alpha - 2).clamp(min=0))

    def _mean_log(self) -> Tensor:
        return self.scale.log() + 1 / self.alpha

    def entropy(self) -> Tensor:
        return 1 - self.alpha.log() + self._mean_log()
