"""The `Geometric` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _ByChance
from eagergrad.distributions.utils import _uniform, broadcast_all
from eagergrad.nn import functional as F

__all__ = ["Geometric"]


class Geometric(_ByChance):
    """The number of failures before the first success."""

    arg_constraints: Any = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = self._either(probs, logits)
        self._set_param(name, *broadcast_all(given))
        super().__init__(self.param_shape, validate_args=validate_args)
        if self._validate_args and probs is not None:
            self._require(self.probs, constraints.positive, "parameter probs", "to be positive:")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return eagergrad.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _uniform(self._extended_shape(sample_shape), self.probs).clamp(
            min=eagergrad.finfo(self.probs.dtype).tiny
        )
        return (noise.log() / (-self.probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        failures, probs = broadcast_all(self._checked(value), self.probs)
        return failures * (-probs.masked_fill((probs == 1) & (failures == 0), 0)).log1p() + probs.log()

    def entropy(self) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none") / self.probs
