"""Adamax."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Adamax", "adamax"]


@Update
def _adamax(p: Entry, lr: Any, beta1: Any, beta2: Any, eps: Any, weight_decay: Any) -> None:
    step = p.count_step()
    p.add_decay(weight_decay)
    p.exp_avg = p.averaged(p.exp_avg, p.grad, beta1)
    p.exp_inf = p.math.maximum(p.rounded(beta2) * p.exp_inf, p.math.abs(p.grad) + p.rounded(eps))
    p.param = p.param - p.rounded(lr / (1 - beta1**step)) * p.exp_avg / p.exp_inf


class Adamax(FirstOrder):
    """Adam with a decaying maximum of the gradient's size in place of its mean square."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = ("step", "exp_avg", "exp_inf")
        self._start_state(params, keys)
        hyperparameters = (group["lr"], *group["betas"], group["eps"], unless_zero(group["weight_decay"]))
        _adamax(self, group, params, keys, hyperparameters)


def adamax(
    params: list[Tensor], grads: list[Tensor], exp_avgs: list[Tensor], exp_infs: list[Tensor],
    state_steps: list[Tensor], foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
    capturable: bool = False, has_complex: bool = False, *, eps: float, beta1: float | Tensor, beta2: float | Tensor,
    lr: float | Tensor, weight_decay: float,
) -> None:  # fmt: skip
    """One step of `Adamax`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "exp_avg": exp_avgs, "exp_inf": exp_infs}
    step_lists(
        Adamax, params, grads, state, lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay,
        maximize=maximize, differentiable=differentiable,
    )  # fmt: skip
