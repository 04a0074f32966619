"""RMSprop."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["RMSprop", "rmsprop"]


@Update
def _rmsprop(p: Entry, lr: Any, alpha: Any, eps: Any, weight_decay: Any, momentum: Any, *, centered: bool) -> None:
    p.count_step()
    p.add_decay(weight_decay)
    variance = p.square_avg = p.averaged(p.square_avg, p.grad * p.grad, alpha)
    if centered:
        p.grad_avg = p.averaged(p.grad_avg, p.grad, alpha)
        variance = variance - p.grad_avg * p.grad_avg
    direction = p.grad / (p.math.sqrt(variance) + p.rounded(eps))
    if momentum is not None:
        direction = p.momentum_buffer = p.rounded(momentum) * p.momentum_buffer + direction
    p.param = p.param - p.rounded(lr) * direction


class RMSprop(FirstOrder):
    """Divides the gradient by the root of a moving average of its square, or if `centered` of its variance.

    Arguments that are not listed are those of `Adam`.

    Args:
        params: the tensors to train, or groups of them: see `Optimizer`.
        lr: the learning rate.
        alpha: how much of the average a step keeps. It starts at zero, so the first steps are long.
        momentum: how much of the last step to add to each.

    Example:
        >>> weight = nn.Parameter(torch.tensor([1., -2.]))
        >>> optimizer = torch.optim.RMSprop([weight], lr=0.01)
        >>> weight.square().sum().backward()
        >>> optimizer.step()
        >>> weight.detach()
        tensor([ 0.9000, -1.9000])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not alpha >= 0:
            raise ValueError(f"Invalid alpha value: {alpha}")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        momentum = unless_zero(group["momentum"])
        keys: tuple[str, ...] = ("step", "square_avg")
        if momentum is not None:
            keys += ("momentum_buffer",)
        if group["centered"]:
            keys += ("grad_avg",)
        self._start_state(params, keys)
        hyperparameters = (group["lr"], group["alpha"], group["eps"], unless_zero(group["weight_decay"]), momentum)
        _rmsprop(self, group, params, keys, hyperparameters, centered=group["centered"])


def rmsprop(
    params: list[Tensor], grads: list[Tensor], square_avgs: list[Tensor], grad_avgs: list[Tensor],
    momentum_buffer_list: list[Tensor], state_steps: list[Tensor], foreach: bool | None = None, maximize: bool = False,
    differentiable: bool = False, capturable: bool = False, has_complex: bool = False, *, lr: float | Tensor,
    alpha: float, eps: float, weight_decay: float, momentum: float, centered: bool,
) -> None:  # fmt: skip
    """One step of `RMSprop`, in place, on parallel lists of parameters, gradients and state."""
    state = {
        "step": state_steps,
        "square_avg": square_avgs,
        "grad_avg": grad_avgs,
        "momentum_buffer": momentum_buffer_list,
    }
    step_lists(
        RMSprop, params, grads, state, lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum,
        centered=centered, maximize=maximize, differentiable=differentiable,
    )  # fmt: skip
