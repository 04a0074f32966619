"""Stochastic gradient descent."""

from __future__ import annotations

from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group, unscale
from eagergrad.optim._fused import Entry, Update, is_zero, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["SGD", "sgd"]

_BUFFER = ("momentum_buffer",)


@Update
def _sgd(p: Entry, lr: Any, weight_decay: Any, momentum: Any, dampening: Any, *, nesterov: bool) -> None:
    p.add_decay(weight_decay)
    direction = p.grad
    if momentum is not None:
        momentum = p.rounded(momentum)
        push = p.grad if dampening is None else p.rounded(1 - dampening) * p.grad
        p.momentum_buffer = momentum * p.momentum_buffer + push
        direction = p.grad + momentum * p.momentum_buffer if nesterov else p.momentum_buffer
    p.param = p.param - p.rounded(lr) * direction


class SGD(FirstOrder):
    """Gradient descent, optionally with plain or Nesterov momentum. It takes sparse gradients too.

    Args:
        params: the tensors to train, or groups of them: see `Optimizer`.
        lr: the learning rate.
        momentum, dampening: step along a buffer, which becomes `momentum * buffer + (1 - dampening) * grad`.
        weight_decay: add this multiple of each parameter to its gradient.
        nesterov: step along `grad + momentum * buffer`.
        maximize: climb, in place of descending.
        differentiable: record the step on the tape.
        foreach, fused: hints that choose no other kernel.

    Example:
        >>> weight = nn.Parameter(torch.tensor([1., -2.]))
        >>> optimizer = torch.optim.SGD([weight], lr=0.1, momentum=0.9)
        >>> weight.square().sum().backward()
        >>> optimizer.step()
        >>> weight.detach()
        tensor([ 0.8000, -1.6000])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        if is_zero(group["momentum"]):
            self._launch(group, params, (), None, None)
            return
        dampening = unless_zero(group["dampening"])
        fresh = []
        for param in params:
            state = self.state[param]
            buffer = state.get("momentum_buffer")
            if buffer is None:
                state["momentum_buffer"] = eagergrad.zeros_like(param)
                fresh.append(param)
            elif buffer._spec.sparse:
                state["momentum_buffer"] = buffer.to_dense()
        if fresh and dampening is not None:
            # A first gradient is not dampened. Passing 0.0 rather than None keeps to the kernel of later steps.
            self._launch(group, fresh, _BUFFER, group["momentum"], 0.0)
            started = set(fresh)
            params = [param for param in params if param not in started]
        self._launch(group, params, _BUFFER, group["momentum"], dampening)

    def _launch(self, group: Group, params: list[Tensor], keys: tuple[str, ...], momentum: Any, dampening: Any) -> None:
        hyperparameters = (group["lr"], unless_zero(group["weight_decay"]), momentum, dampening)
        _sgd(self, group, params, keys, hyperparameters, nesterov=group["nesterov"])

    def _update_sparse(self, group: Group, param: Tensor, grad: Any) -> None:
        if not is_zero(group["weight_decay"]):
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
        if not is_zero(group["momentum"]):
            # The buffer is dense: a sparse one would gain rows, and so compile, at every step.
            state = self.state[param]
            if state.get("momentum_buffer") is None:
                buffer = grad.to_dense()
            else:
                buffer = state["momentum_buffer"].to_dense().mul_(group["momentum"])
                buffer.add_(grad, alpha=1 - group["dampening"])
            state["momentum_buffer"] = buffer
            grad = (buffer * group["momentum"]).add_(grad) if group["nesterov"] else buffer
        lr = group["lr"]
        if isinstance(lr, Tensor):
            param.sub_(grad * lr.reshape(()))
        else:
            param.add_(grad, alpha=-lr)


def sgd(
    params: list[Tensor], d_p_list: list[Tensor], momentum_buffer_list: list[Tensor | None],
    has_sparse_grad: bool = False, foreach: bool | None = None, fused: bool | None = None,
    grad_scale: Tensor | None = None, found_inf: Tensor | None = None, *, weight_decay: float, momentum: float,
    lr: float | Tensor, dampening: float, nesterov: bool, maximize: bool,
) -> None:  # fmt: skip
    """One step of `SGD`, in place, on parallel lists of parameters, gradients and state."""
    if not unscale(d_p_list, grad_scale, found_inf, fused):
        return
    state = {"momentum_buffer": momentum_buffer_list}
    step_lists(
        SGD, params, d_p_list, state, lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay,
        nesterov=nesterov, maximize=maximize,
    )  # fmt: skip
