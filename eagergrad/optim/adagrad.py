"""Adagrad."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group, unscale
from eagergrad.optim._fused import Entry, Update, is_zero, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Adagrad", "adagrad"]


@Update
def _adagrad(p: Entry, lr: Any, lr_decay: Any, eps: Any, weight_decay: Any) -> None:
    rate = lr / (1 + (p.count_step() - 1) * lr_decay)
    p.add_decay(weight_decay)
    p.sum = p.sum + p.grad * p.grad
    p.param = p.param - p.rounded(rate) * p.grad / (p.math.sqrt(p.sum) + p.rounded(eps))


class Adagrad(FirstOrder):
    """Divides the gradient by the root of the sum of its squares so far. It takes sparse gradients too.

    Arguments that are not listed are those of `Adam`.

    Args:
        params: the tensors to train, or groups of them: see `Optimizer`.
        lr, lr_decay: after n steps, the learning rate is `lr / (1 + n * lr_decay)`.
        initial_accumulator_value: where the sum starts.

    Example:
        >>> weight = nn.Parameter(torch.tensor([1., -2.]))
        >>> optimizer = torch.optim.Adagrad([weight], lr=0.1)
        >>> weight.square().sum().backward()
        >>> optimizer.step()
        >>> weight.detach()
        tensor([ 0.9000, -1.9000])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)
        self._start_sums(self._all_params())

    def share_memory(self) -> None:
        """Call `share_memory_` on the sums."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _start_sums(self, params: list[Tensor]) -> None:
        self._start_state(params, ("step", "sum"), sum=self.defaults["initial_accumulator_value"])

    def _update(self, group: Group, params: list[Tensor]) -> None:
        self._start_sums(params)
        hyperparameters = (group["lr"], group["lr_decay"], group["eps"], unless_zero(group["weight_decay"]))
        _adagrad(self, group, params, ("step", "sum"), hyperparameters)

    def _update_sparse(self, group: Group, param: Tensor, grad: Any) -> None:
        if not is_zero(group["weight_decay"]):
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
        self._start_sums([param])
        state, grad = self.state[param], grad.coalesce()
        rows, values = tuple(grad.indices()), grad.values()
        rate = group["lr"] / (1 + state["step"].double() * group["lr_decay"])
        state["step"].add_(1)
        state["sum"][rows] = total = state["sum"][rows] + values * values
        param[rows] -= rate.reshape(()) * values / (total.sqrt() + group["eps"])


def adagrad(
    params: list[Tensor], grads: list[Tensor], state_sums: list[Tensor], state_steps: list[Tensor],
    fused: bool | None = None, grad_scale: Tensor | None = None, found_inf: Tensor | None = None,
    has_sparse_grad: bool = False, foreach: bool | None = None, differentiable: bool = False, has_complex: bool = False,
    *, lr: float | Tensor, weight_decay: float, lr_decay: float, eps: float, maximize: bool,
) -> None:  # fmt: skip
    """One step of `Adagrad`, in place, on parallel lists of parameters, gradients and state."""
    if not unscale(grads, grad_scale, found_inf, fused):
        return
    state = {"step": state_steps, "sum": state_sums}
    step_lists(
        Adagrad, params, grads, state, lr=lr, weight_decay=weight_decay, lr_decay=lr_decay, eps=eps, maximize=maximize,
        differentiable=differentiable, initial_accumulator_value=0,
    )  # fmt: skip
