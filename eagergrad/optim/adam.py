"""Adam."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group, unscale
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Adam", "adam"]

MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def advance_moments(p: Entry, lr: Any, beta1: Any, beta2: Any, weight_decay: Any, decoupled: bool) -> None:
    """Apply weight decay, then move the averages of the gradient and of its square."""
    if decoupled and weight_decay is not None:
        p.param = p.param * p.rounded(1 - lr * weight_decay)
    else:
        p.add_decay(weight_decay)
    p.exp_avg = p.averaged(p.exp_avg, p.grad, beta1)
    p.exp_avg_sq = p.averaged(p.exp_avg_sq, p.grad * p.grad, beta2)


@Update
def _adam(
    p: Entry, lr: Any, beta1: Any, beta2: Any, eps: Any, weight_decay: Any, *, amsgrad: bool, decoupled: bool
) -> None:
    step = p.count_step()
    advance_moments(p, lr, beta1, beta2, weight_decay, decoupled)
    variance = p.exp_avg_sq
    if amsgrad:
        variance = p.max_exp_avg_sq = p.math.maximum(p.max_exp_avg_sq, variance)
    deviation = p.math.sqrt(variance) * p.rounded((1 - beta2**step) ** -0.5) + p.rounded(eps)
    p.param = p.param - p.rounded(lr / (1 - beta1**step)) * p.exp_avg / deviation


class Adam(FirstOrder):
    """Divides a moving average of the gradient by the root of a moving average of its square.

    Args:
        params: the tensors to train, or groups of them: see `Optimizer`.
        lr: the learning rate, which is about how far a step moves each element.
        betas: how much of each of the two averages a step keeps.
        eps: added to the root.
        weight_decay: add this multiple of each parameter to its gradient.
        amsgrad: use the largest average of the square so far.
        maximize: climb, in place of descending.
        differentiable: record the step on the tape.
        decoupled_weight_decay: decay as `AdamW` does.
        foreach, fused, capturable: hints that choose no other kernel.

    Example:
        >>> weight = nn.Parameter(torch.tensor([1., -2.]))
        >>> optimizer = torch.optim.Adam([weight], lr=0.1)
        >>> weight.square().sum().backward()
        >>> optimizer.step()
        >>> weight.detach()
        tensor([ 0.9000, -1.9000])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": tuple(betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        beta1, beta2 = options["betas"]
        if not any(isinstance(beta1, kind) and isinstance(beta2, kind) for kind in (float, Tensor)):
            raise ValueError("betas must be either both floats or both Tensors")
        for name, value in (("lr", options["lr"]), ("betas[0]", beta1)):
            if isinstance(value, Tensor) and options["foreach"] and not options["capturable"]:
                raise ValueError(f"{name} as a Tensor is not supported for capturable=False and foreach=True")

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = (*MOMENTS, "max_exp_avg_sq") if group["amsgrad"] else MOMENTS
        self._start_state(params, keys)
        hyperparameters = (group["lr"], *group["betas"], group["eps"], unless_zero(group["weight_decay"]))
        flags = {"amsgrad": group["amsgrad"], "decoupled": group["decoupled_weight_decay"]}
        _adam(self, group, params, keys, hyperparameters, **flags)

    def _update_sparse(self, group: Group, param: Tensor, grad: Any) -> None:
        raise RuntimeError("Adam does not support sparse gradients, please consider SparseAdam instead")


def adam(
    params: list[Tensor], grads: list[Tensor], exp_avgs: list[Tensor], exp_avg_sqs: list[Tensor],
    max_exp_avg_sqs: list[Tensor], state_steps: list[Tensor], foreach: bool | None = None, capturable: bool = False,
    differentiable: bool = False, fused: bool | None = None, grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None, has_complex: bool = False, decoupled_weight_decay: bool = False, *, amsgrad: bool,
    beta1: float | Tensor, beta2: float | Tensor, lr: float | Tensor, weight_decay: float, eps: float, maximize: bool,
) -> None:  # fmt: skip
    """One step of `Adam`, in place, on parallel lists of parameters, gradients and state."""
    if not unscale(grads, grad_scale, found_inf, fused):
        return
    state = {"step": state_steps, "exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs, "max_exp_avg_sq": max_exp_avg_sqs}
    step_lists(
        Adam, params, grads, state, lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad,
        maximize=maximize, differentiable=differentiable, decoupled_weight_decay=decoupled_weight_decay,
    )  # fmt: skip
