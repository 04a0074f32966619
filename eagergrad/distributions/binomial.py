"""The `Binomial` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _ByChance
from eagergrad.distributions.utils import broadcast_all
from eagergrad.nn import functional as F

__all__ = ["Binomial"]


class Binomial(_ByChance):
    """The number of successes in `total_count` trials."""

    arg_constraints: Any = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Tensor | int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = self._either(probs, logits)
        count, given = broadcast_all(total_count, given)
        self._set_param(name, given)
        self.total_count = count.to(self._param.dtype)
        super().__init__(self.param_shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return eagergrad.binomial(self.total_count.expand(shape), self.probs.expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - self._checked(value)
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + value * F.logsigmoid(self.logits) + failures * F.logsigmoid(-self.logits)

    def _common_count(self, method: str) -> int:
        if self.total_count.min() != (count := self.total_count.max()):
            raise NotImplementedError(f"Inhomogeneous total count not supported by `{method}`.")
        return int(count)

    def entropy(self) -> Tensor:
        self._common_count("entropy")
        log_probs = self.log_prob(self.enumerate_support(False))
        return -(log_probs.exp() * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        count = self._common_count("enumerate_support")
        return self._along_new_dim(
            eagergrad.arange(count + 1, dtype=self._param.dtype, device=self._param.device), expand
        )
