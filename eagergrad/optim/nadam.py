"""Adam with Nesterov momentum."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.adam import advance_moments
from eagergrad.optim.optimizer import ParamsT

__all__ = ["NAdam", "nadam"]


@Update
def _nadam(
    p: Entry, lr: Any, beta1: Any, beta2: Any, eps: Any, weight_decay: Any, warmup: Any, *, decoupled: bool
) -> None:
    step = p.count_step()
    advance_moments(p, lr, beta1, beta2, weight_decay, decoupled)
    momentum, next_momentum = (beta1 * (1 - 0.5 * 0.96 ** (each * warmup)) for each in (step, step + 1))
    p.mu_product = p.mu_product * p.converted(momentum, p.mu_product.dtype)
    product = p.converted(p.mu_product, p.math.float64)
    now = p.rounded(lr * (1 - momentum) / (1 - product)) * p.grad
    ahead = p.rounded(lr * next_momentum / (1 - product * next_momentum)) * p.exp_avg
    p.param = p.param - (now + ahead) / (p.math.sqrt(p.exp_avg_sq / p.rounded(1 - beta2**step)) + p.rounded(eps))


class NAdam(FirstOrder):
    """Adam that looks one step ahead, with a momentum that warms up at the rate `momentum_decay`."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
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
            "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = ("step", "mu_product", "exp_avg", "exp_avg_sq")
        self._start_state(params, keys, mu_product=1.0)
        decays = (unless_zero(group["weight_decay"]), group["momentum_decay"])
        hyperparameters = (group["lr"], *group["betas"], group["eps"], *decays)
        _nadam(self, group, params, keys, hyperparameters, decoupled=group["decoupled_weight_decay"])


def nadam(
    params: list[Tensor], grads: list[Tensor], exp_avgs: list[Tensor], exp_avg_sqs: list[Tensor],
    mu_products: list[Tensor], state_steps: list[Tensor], decoupled_weight_decay: bool = False,
    foreach: bool | None = None, capturable: bool = False, differentiable: bool = False, has_complex: bool = False,
    maximize: bool = False, *, beta1: float | Tensor, beta2: float | Tensor, lr: float | Tensor, weight_decay: float,
    momentum_decay: float, eps: float,
) -> None:  # fmt: skip
    """One step of `NAdam`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs, "mu_product": mu_products}
    step_lists(
        NAdam, params, grads, state, lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay,
        momentum_decay=momentum_decay, maximize=maximize, differentiable=differentiable,
        decoupled_weight_decay=decoupled_weight_decay,
    )  # fmt: skip
