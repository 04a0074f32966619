"""Averaged stochastic gradient descent."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim.optimizer import ParamsT

__all__ = ["ASGD"]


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
