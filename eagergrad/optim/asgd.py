"""Averaged stochastic gradient descent."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["ASGD", "asgd"]


@Update
def _asgd(p: Entry, lr: Any, lambd: Any, alpha: Any, t0: Any, weight_decay: Any) -> None:
    step = p.count_step()
    p.add_decay(weight_decay)
    p.param = p.param * p.rounded(1 - lambd * p.eta) - p.rounded(p.eta) * p.grad
    p.ax = p.math.where(p.mu == 1, p.param, p.ax + p.rounded(p.mu) * (p.param - p.ax))
    p.eta = lr / (1 + lambd * lr * step) ** alpha
    p.mu = 1 / p.math.clip(step - t0, 1, None)


class ASGD(FirstOrder):
    """Gradient descent that keeps, as `ax`, the mean of the parameters since step `t0`."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "lambd": lambd,
            "alpha": alpha,
            "t0": t0,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = ("step", "eta", "mu", "ax")
        self._start_state(params, keys, eta=group["lr"], mu=1.0)
        hyperparameters = (group["lr"], group["lambd"], group["alpha"], group["t0"], unless_zero(group["weight_decay"]))
        _asgd(self, group, params, keys, hyperparameters)


def asgd(
    params: list[Tensor], grads: list[Tensor], axs: list[Tensor], mus: list[Tensor], etas: list[Tensor],
    state_steps: list[Tensor], foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
    capturable: bool = False, has_complex: bool = False, *, lambd: float, lr: float | Tensor, t0: float, alpha: float,
    weight_decay: float,
) -> None:  # fmt: skip
    """One step of `ASGD`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "ax": axs, "mu": mus, "eta": etas}
    step_lists(
        ASGD, params, grads, state, lr=lr, lambd=lambd, t0=t0, alpha=alpha, weight_decay=weight_decay,
        maximize=maximize, differentiable=differentiable,
    )  # fmt: skip
