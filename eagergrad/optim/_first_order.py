"""What the built-in optimisers that take one gradient per step share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad._runtime import queue
from eagergrad.optim._fused import SCALARS
from eagergrad.optim._internals import _get_scalar_dtype
from eagergrad.optim.optimizer import Optimizer, ParamsT

Group = dict[str, Any]

_LABELS = {"lr": "learning rate", "eps": "epsilon value"}
_NON_NEGATIVE = (
    *("lr", "eps", "weight_decay", "momentum"),
    *("lr_decay", "momentum_decay", "initial_accumulator_value"),
)
# Options that older checkpoints lack, with the values that they then had.
_LATER_OPTIONS = {
    **dict.fromkeys(("amsgrad", "capturable", "centered", "decoupled_weight_decay"), False),
    **dict.fromkeys(("differentiable", "maximize", "nesterov"), False),
    **dict.fromkeys(("foreach", "fused")),
}


def check_single(name: str, value: Any) -> None:
    if isinstance(value, Tensor) and value.numel() != 1:
        raise ValueError(f"Tensor {name} must be 1-element")


def check_options(options: Group) -> None:
    check_single("lr", options["lr"])
    for name in _NON_NEGATIVE:
        if name in options and not options[name] >= 0:
            raise ValueError(f"Invalid {_LABELS.get(name, f'{name} value')}: {options[name]}")
    for index, beta in enumerate(options.get("betas", ())):
        check_single(f"betas[{index}]", beta)
        if not 0 <= beta < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}")
    if options.get("fused") and options.get("differentiable"):
        raise RuntimeError("`fused` does not support `differentiable`")
    if options.get("fused") and options.get("foreach"):
        raise RuntimeError("`fused` and `foreach` cannot be `True` together.")


def unscale(grads: Sequence[Any], grad_scale: Tensor | None, found_inf: Tensor | None, fused: bool | None) -> bool:
    """Do a gradient scaler's part of a fused step, and say whether to take the step."""
    if not fused and (grad_scale is not None or found_inf is not None):
        raise AssertionError("Expected grad_scale and found_inf to be None, since only a fused step takes them")
    if found_inf is not None and found_inf.item():
        return False
    if grad_scale is not None:
        for grad in grads:
            if grad is not None:
                grad.detach().div_(grad_scale.reshape(()))
    return True


class FirstOrder(Optimizer):
    """`foreach`, `fused` and `capturable` are hints that change nothing here: every step is fused and traceable."""

    _counts_in_tensors = True

    def __init__(self, params: ParamsT, defaults: Group) -> None:
        self._check_options(defaults)
        super().__init__(params, defaults)

    def _check_options(self, options: Group) -> None:
        check_options(options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Also brings checkpoints of older PyTorch versions up to date: they lack options, and count in ints."""
        super().__setstate__(state)
        for group in self.param_groups:
            for name in self.defaults.keys() & _LATER_OPTIONS:
                group.setdefault(name, _LATER_OPTIONS[name])
        for param, entries in self.state.items():
            for key in SCALARS.intersection(entries):
                entries[key] = eagergrad.as_tensor(entries[key], dtype=_get_scalar_dtype(), device=param.device)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient, and return what `closure` returns."""
        loss = None
        if closure is not None:
            with eagergrad.enable_grad():
                loss = closure()
        for group in self.param_groups:
            grads = self._gradients(group["params"])
            # A gradient scaler may leave its part to a fused step, by setting these two attributes.
            scale, found_inf = getattr(self, "grad_scale", None), getattr(self, "found_inf", None)
            if not group.get("fused") or unscale(grads, scale, found_inf, fused=True):
                self._step_group(group, group["params"], grads)
        queue.cut()
        return loss

    def _gradients(self, params: Sequence[Tensor]) -> list[Any]:
        return [param.grad for param in params]

    def _step_group(self, group: Group, params: Sequence[Tensor], grads: Sequence[Any]) -> None:
        dense: list[Tensor] = []
        for param, grad in zip(params, grads, strict=True):
            if grad is None:
                continue
            if grad._spec.sparse:
                with eagergrad.set_grad_enabled(bool(self.defaults.get("differentiable"))):
                    self._update_sparse(group, param, -grad if group.get("maximize") else grad)
            else:
                dense.append(param)
        if dense:
            self._update(group, dense)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        raise NotImplementedError

    def _update_sparse(self, group: Group, param: Tensor, grad: Any) -> None:
        raise RuntimeError(f"{type(self).__name__} does not support sparse gradients")

    def _refuse_complex(self, params: Sequence[Tensor]) -> None:
        if any(param.is_complex() for param in params):
            raise RuntimeError(f"{type(self).__name__} does not support complex parameters")

    def _start_state(self, params: Sequence[Tensor], keys: Sequence[str], **initial: Any) -> None:
        """Give the parameters their first state: zeros, unless `initial` has a value for the key."""
        for param in params:
            state = self.state[param]
            has_started = "step" in state
            for key in keys:
                if key in state:
                    continue
                if has_started:
                    raise KeyError(f"'{key}' is not in the state: it was made by another optimizer, or other options")
                given = initial.get(key, 0.0)
                value: Any = given.detach().reshape(()) if isinstance(given, Tensor) else given
                if key in SCALARS:
                    state[key] = eagergrad.full((), value, dtype=_get_scalar_dtype(), device=param.device)
                else:
                    state[key] = eagergrad.full_like(param, value * (1 + 1j) if param.is_complex() else value)
