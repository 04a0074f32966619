"""Adadelta."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Adadelta", "adadelta"]


@Update
def _adadelta(p: Entry, lr: Any, rho: Any, eps: Any, weight_decay: Any) -> None:
    p.count_step()
    p.add_decay(weight_decay)
    p.square_avg = p.averaged(p.square_avg, p.grad * p.grad, rho)
    delta = p.math.sqrt(p.acc_delta + p.rounded(eps)) / p.math.sqrt(p.square_avg + p.rounded(eps)) * p.grad
    p.acc_delta = p.averaged(p.acc_delta, delta * delta, rho)
    p.param = p.param - p.rounded(lr) * delta


class Adadelta(FirstOrder):
    """Scales the gradient by the ratio of the recent size of the updates to that of the gradients."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Invalid rho value: {rho}")
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "capturable": capturable,
            "foreach": foreach,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = ("step", "square_avg", "acc_delta")
        self._start_state(params, keys)
        hyperparameters = (group["lr"], group["rho"], group["eps"], unless_zero(group["weight_decay"]))
        _adadelta(self, group, params, keys, hyperparameters)


def adadelta(
    params: list[Tensor], grads: list[Tensor], square_avgs: list[Tensor], acc_deltas: list[Tensor],
    state_steps: list[Tensor], capturable: bool = False, foreach: bool | None = None, differentiable: bool = False,
    has_complex: bool = False, *, lr: float | Tensor, rho: float, eps: float, weight_decay: float, maximize: bool,
) -> None:  # fmt: skip
    """One step of `Adadelta`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "square_avg": square_avgs, "acc_delta": acc_deltas}
    step_lists(
        Adadelta, params, grads, state, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize,
        differentiable=differentiable,
    )  # fmt: skip
