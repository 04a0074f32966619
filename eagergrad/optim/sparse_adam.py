"""Adam for sparse gradients."""

from __future__ import annotations

import math
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim.optimizer import Optimizer, ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(FirstOrder):
    """Adam that touches only the elements that a sparse gradient names: the others' averages do not decay."""

    _counts_in_tensors = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize})
        if not lr > 0:
            raise ValueError(f"Invalid learning rate: {lr}")
        if not eps > 0:
            raise ValueError(f"Invalid epsilon value: {eps}")
        if any(param.is_sparse for param in self._all_params()):
            raise ValueError("SparseAdam requires dense parameter tensors")
        if any(param.is_complex() for param in self._all_params()):
            raise ValueError("SparseAdam does not support complex parameters")

    def __setstate__(self, state: dict[str, Any]) -> None:
        Optimizer.__setstate__(self, state)  # as in PyTorch, this optimiser counts its steps in ints

    def _update(self, group: Group, params: list[Tensor]) -> None:
        raise RuntimeError("SparseAdam does not support dense gradients, please consider Adam instead")

    def _update_sparse(self, group: Group, param: Tensor, grad: Any) -> None:
        state, grad = self.state[param], grad.coalesce()
        if not state:
            state["step"] = 0
            state.update({key: eagergrad.zeros_like(param) for key in ("exp_avg", "exp_avg_sq")})
        step = state["step"] = state["step"] + 1
        rows, values = tuple(grad.indices()), grad.values()
        beta1, beta2 = group["betas"]
        state["exp_avg"][rows] = mean = state["exp_avg"][rows].lerp(values, 1 - beta1)
        state["exp_avg_sq"][rows] = square = state["exp_avg_sq"][rows].lerp(values * values, 1 - beta2)
        rate = group["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        param[rows] -= rate * mean / (square.sqrt() + group["eps"])
