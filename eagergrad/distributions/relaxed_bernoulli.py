"""The `LogitRelaxedBernoulli` and `RelaxedBernoulli` distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _ByChance
from eagergrad.distributions.relaxed_categorical import _Relaxed
from eagergrad.distributions.transforms import SigmoidTransform
from eagergrad.distributions.utils import _uniform, broadcast_all, clamp_probs
from eagergrad.nn import functional as F

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(_ByChance):
    """The log-odds of a `RelaxedBernoulli` draw."""

    arg_constraints: Any = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.real

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        name, given = self._either(probs, logits)
        self._set_param(name, *broadcast_all(given))
        super().__init__(self.param_shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = clamp_probs(_uniform(self._extended_shape(sample_shape), self._param))
        return (noise.logit() + clamp_probs(self.probs).logit()) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        offset = self.logits - self.temperature * self._checked(value)
        return self.temperature.log() + F.logsigmoid(offset) + F.logsigmoid(-offset)


class RelaxedBernoulli(_Relaxed):
    """A differentiable draw in (0, 1), which tends to a Bernoulli one as `temperature` falls."""

    arg_constraints: Any = LogitRelaxedBernoulli.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
