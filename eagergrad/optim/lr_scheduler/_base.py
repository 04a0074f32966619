"""The base class of schedulers."""

from __future__ import annotations

import functools
import types
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from eagergrad import Tensor
from eagergrad._backend.callers import caller_level
from eagergrad.optim.optimizer import Optimizer

EPOCH_DEPRECATION_WARNING = (
    "The epoch parameter in `scheduler.step()` was not necessary and is being deprecated: call `scheduler.step()`. "
    "Given an epoch, a scheduler computes the rate from the first one if it can, which undoes other schedulers' work."
)
_ORDER_OF_STEPS = (
    "Call `optimizer.step()` before `lr_scheduler.step()`, or the schedule's first rate is skipped. "
    "See https://pytorch.org/docs/stable/optim.html#how-to-adjust-learning-rate"
)


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=caller_level())


def _warn_get_lr_called_within_step(lr_scheduler: LRScheduler) -> None:
    if not lr_scheduler._get_lr_called_within_step:
        warn("To get the last learning rate computed by the scheduler, please use `get_last_lr()`.")


def _note_steps(optimizer: Any) -> None:
    """Have `step` set `_opt_called`. It already does, unless it was replaced or `Optimizer.__init__` was skipped."""
    step = optimizer.step
    if hasattr(step, "_wrapped_by_lr_sched"):
        return
    owner = weakref.ref(optimizer)  # a cycle would keep its state in memory
    function = step.__func__ if getattr(step, "__self__", None) is optimizer else None
    replacement = None if function else step

    @functools.wraps(function or step)
    def noted_step(*args: Any, **kwargs: Any) -> Any:
        stepping: Any = owner()
        stepping._opt_called = True
        return (replacement or types.MethodType(function, stepping))(*args, **kwargs)  # type: ignore[arg-type]

    vars(noted_step)["_wrapped_by_lr_sched"] = True
    optimizer.step = noted_step


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def copied(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def assign(group: dict[str, Any], key: str, value: Any) -> None:
    """An option that is a tensor stays the same tensor: others may hold it."""
    if isinstance(group.get(key), Tensor):
        group[key].fill_(value.reshape(()) if isinstance(value, Tensor) else value)
    else:
        group[key] = value


def per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    """One value for each parameter group, from one for all or a list."""
    count = len(optimizer.param_groups)
    if not isinstance(value, list | tuple):
        return [copied(value) for _ in range(count)]
    if len(value) != count:
        raise ValueError(
            f"{name} must have the same length as optimizer.param_groups. "
            f"Expected {count} {name}s, but got {len(value)}"
        )
    return [copied(each) for each in value]


def _format_param(name: str, optimizer: Optimizer, param: Any) -> list[Any]:
    return per_group(name, param, optimizer)


def state_of(function: Callable[..., Any] | None) -> dict[str, Any] | None:
    """A callable object's attributes belong in a checkpoint; a function has nothing to save."""
    return (
        None if isinstance(function, types.FunctionType) or not hasattr(function, "__dict__") else dict(vars(function))
    )


class LRScheduler:
    """Sets each group's "lr" at every `step`, to what a subclass's `get_lr` gives for `last_epoch`."""

    _get_lr_called_within_step = False
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.optimizer = optimizer
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", copied(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{number}] when resuming scheduler with "
                    "last_epoch >= 0. Load the optimizer's state_dict first."
                )
        self.base_lrs = [copied(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch: Any = last_epoch
        _note_steps(optimizer)
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimiser."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take on saved attributes. The current rates are part of the optimiser's state, not of this."""
        vars(self).update(state_dict)

    def get_last_lr(self) -> list[Any]:
        """The rates that the last step set."""
        return self._last_lr

    def get_lr(self) -> list[Any]:
        """The rates for `last_epoch`. Only `step` should call it, since most schedules scale the current rates."""
        raise NotImplementedError

    def step(self, epoch: Any = None) -> None:
        """Advance by one epoch, or jump to `epoch`. Call it after the optimiser's step."""
        if self._step_count == 1:
            if not hasattr(self.optimizer.step, "_wrapped_by_lr_sched"):
                warn(
                    f"Seems like `optimizer.step()` has been overridden after the scheduler was made. {_ORDER_OF_STEPS}"
                )
            elif not getattr(self.optimizer, "_opt_called", False):
                warn(f"Detected call of `lr_scheduler.step()` before `optimizer.step()`. {_ORDER_OF_STEPS}")
        if epoch is not None:
            warn(EPOCH_DEPRECATION_WARNING)
        self._step_count += 1
        self._update_lr(epoch)

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        compute = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._get_lr_called_within_step = True
        try:
            self._set_rates(compute())
        finally:
            self._get_lr_called_within_step = False

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            assign(group, "lr", rate)
        self._last_lr = self._rates()

    def _rates(self) -> list[Any]:
        return [copied(group["lr"]) for group in self.optimizer.param_groups]


class _LRScheduler(LRScheduler):
    """The name by which older libraries subclass `LRScheduler`."""
