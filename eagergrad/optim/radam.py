"""Rectified Adam."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.adam import MOMENTS, advance_moments
from eagergrad.optim.optimizer import ParamsT

__all__ = ["RAdam", "radam"]


@Update
def _radam(p: Entry, lr: Any, beta1: Any, beta2: Any, eps: Any, weight_decay: Any, *, decoupled: bool) -> None:
    step = p.count_step()
    advance_moments(p, lr, beta1, beta2, weight_decay, decoupled)
    # The length of the simple moving average that the exponential one stands for: in the limit, and now.
    limit = 2 / (1 - beta2) - 1
    length = limit - 2 * step * beta2**step / (1 - beta2**step)
    rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
    # Until it is trusted, these roots are of ones: a NaN in the unused branch would spoil a differentiable step.
    trusted = length > 5
    scale, deviation = (p.math.sqrt(p.math.where(trusted, x, 1)) for x in (rectifier * (1 - beta2**step), p.exp_avg_sq))
    adaptive = p.rounded(scale) / (deviation + p.rounded(eps))
    p.param = p.param - p.rounded(lr / (1 - beta1**step)) * p.exp_avg * p.math.where(trusted, adaptive, 1)


class RAdam(FirstOrder):
    """Adam that takes plain momentum steps until its estimate of the variance can be trusted."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "decoupled_weight_decay": decoupled_weight_decay,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        self._start_state(params, MOMENTS)
        hyperparameters = (group["lr"], *group["betas"], group["eps"], unless_zero(group["weight_decay"]))
        decoupled = group["decoupled_weight_decay"]
        _radam(self, group, params, MOMENTS, hyperparameters, decoupled=decoupled)


def radam(
    params: list[Tensor], grads: list[Tensor], exp_avgs: list[Tensor], exp_avg_sqs: list[Tensor],
    state_steps: list[Tensor], decoupled_weight_decay: bool = False, foreach: bool | None = None,
    differentiable: bool = False, capturable: bool = False, has_complex: bool = False, maximize: bool = False, *,
    beta1: float | Tensor, beta2: float | Tensor, lr: float | Tensor, weight_decay: float, eps: float,
) -> None:  # fmt: skip
    """One step of `RAdam`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs}
    step_lists(
        RAdam, params, grads, state, lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay, maximize=maximize,
        differentiable=differentiable, decoupled_weight_decay=decoupled_weight_decay,
    )  # fmt: skip
