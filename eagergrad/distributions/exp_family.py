"""The base class of exponential families."""

from __future__ import annotations

from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions.distribution import Distribution
from eagergrad.distributions.utils import _sum_rightmost

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """A density `exp(<t(x), θ> - F(θ) + k(x))`. Its entropy and divergences follow from the gradient of `F`.

    Subclasses define `_natural_params` (θ), `_log_normalizer` (F) and `_mean_carrier_measure` (the mean of k).
    """

    _natural_params: Any = property(Distribution._undefined)
    _mean_carrier_measure: Any = property(Distribution._undefined)

    def _log_normalizer(self, *natural_params: Any, **named: Any) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define _log_normalizer")

    def _tangent_at(self, targets: Any) -> Tensor:
        """The plane that touches `F` at this distribution's natural parameters, evaluated at others."""
        with eagergrad.enable_grad():
            # Each is a node of its own, so that the gradients are partial ones even if one is made from another.
            own = [
                each.clone() if each.requires_grad else each.detach().requires_grad_() for each in self._natural_params
            ]
            height = self._log_normalizer(*own)
            slopes = eagergrad.autograd.grad(height.sum(), own, create_graph=True)
        for start, target, slope in zip(own, targets, slopes, strict=True):
            height = height + _sum_rightmost(slope * (target - start), start.ndim - len(self._batch_shape))
        return height

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent_at([0] * len(self._natural_params)) - carrier
