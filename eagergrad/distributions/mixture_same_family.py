"""The `MixtureSameFamily` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.categorical import Categorical
from eagergrad.distributions.distribution import Distribution, _Parametric

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(_Parametric):
    """A mixture, whose components lie along the last batch dim of one distribution."""

    arg_constraints: Any = {}

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        if not isinstance(mixture_distribution, Categorical):
            raise ValueError("The Mixture distribution needs to be an instance of torch.distributions.Categorical")
        if not isinstance(component_distribution, Distribution):
            raise ValueError("The Component distribution need to be an instance of torch.distributions.Distribution")
        weights, components = mixture_distribution.param_shape, component_distribution.batch_shape
        fits = all(a == b or 1 in (a, b) for a, b in zip(weights[::-1], components[::-1], strict=False))
        if not fits or weights[-1:] != components[-1:]:
            raise ValueError(f"The weights' shape {weights} does not fit the components' batch shape {components}")
        shape = eagergrad.broadcast_shapes(weights, components)
        self._mixture_distribution = (
            mixture_distribution if weights == shape else mixture_distribution.expand(shape[:-1])
        )
        self._component_distribution = (
            component_distribution if components == shape else component_distribution.expand(shape)
        )
        self._num_component, self._event_ndims = shape[-1], len(component_distribution.event_shape)
        self._component_dim = -1 - len(component_distribution.event_shape)
        super().__init__(shape[:-1], component_distribution.event_shape, validate_args)

    @property
    def mixture_distribution(self) -> Categorical:
        return self._mixture_distribution

    @property
    def component_distribution(self) -> Distribution:
        return self._component_distribution

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    def _pad(self, value: Tensor) -> Tensor:
        return value.unsqueeze(self._component_dim)

    def _averaged(self, values: Tensor) -> Tensor:
        probs = self.mixture_distribution.probs
        return (probs.reshape(*probs.shape, *(1,) * len(self._event_shape)) * values).sum(self._component_dim)

    @property
    def mean(self) -> Tensor:
        return self._averaged(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self.component_distribution.mean - self._pad(self.mean)
        return self._averaged(self.component_distribution.variance + offsets**2)

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        chosen = self.mixture_distribution.sample(sample_shape)
        index = chosen.reshape(*chosen.shape, *(1,) * -self._component_dim).expand(*chosen.shape, 1, *self._event_shape)
        return (
            self.component_distribution.sample(sample_shape)
            .gather(self._component_dim, index)
            .squeeze(self._component_dim)
        )

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._pad(self._checked(value)))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._averaged(self.component_distribution.cdf(self._pad(value)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n  {self.mixture_distribution},\n  {self.component_distribution})"
