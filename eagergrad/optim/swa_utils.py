"""Running averages of a model's weights."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy, no_grad
from eagergrad.nn import Module
from eagergrad.nn.modules.batchnorm import _BatchNorm
from eagergrad.optim._internals import grouped
from eagergrad.optim.lr_scheduler._base import LRScheduler, _warn_get_lr_called_within_step, per_group
from eagergrad.optim.optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn", "get_swa_multi_avg_fn",
    "update_bn",
]  # fmt: skip

_Average = Callable[[Tensor, Tensor, Any], Tensor]


def get_swa_avg_fn() -> _Average:
    """An `avg_fn` that weighs all models alike."""
    return lambda average, current, count: average + (current - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """An `avg_fn` for an exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"Invalid decay value {decay} provided. Please provide a value in [0,1] range.")
    return lambda average, current, count: decay * average + (1 - decay) * current


def _in_place(average: _Average) -> Callable[..., None]:
    @no_grad()
    def update(averages: list[Tensor], currents: list[Tensor], count: Any) -> None:
        for target, current in zip(averages, currents, strict=True):
            target.copy_(average(target, current, eagergrad.as_tensor(count, device=target.device)))

    return update


def get_swa_multi_avg_fn() -> Callable[..., None]:
    """A `multi_avg_fn` that weighs all models alike."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable[..., None]:
    """A `multi_avg_fn` for an exponential moving average."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of a model that `update_parameters` keeps at the average of the models it is given."""

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: Callable[..., None] | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("Only one of avg_fn and multi_avg_fn should be provided")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", eagergrad.tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Add a model to the average. Buffers are averaged if `use_buffers`, and else copied."""
        parameters: list[Any] = list(zip(self.module.parameters(), model.parameters(), strict=True))
        buffers = list(zip(self.module.buffers(), model.buffers(), strict=True))
        averaged, copied = (parameters + buffers, []) if self.use_buffers else (parameters, buffers)
        if self.n_averaged.item() == 0:
            copied = parameters + buffers
        elif averaged:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            currents = [current.detach().to(target.device) for target, current in averaged]
            for (device, _), (lists, _) in grouped([[target.detach() for target, _ in averaged], currents]).items():
                update(*lists, self.n_averaged.to(device))
        for target, current in copied:
            target.copy_(current)
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Recompute the batch norms' running statistics over a loader, whose batches are or begin with the input."""
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    was_training = model.training
    try:
        model.train()
        for norm in momenta:
            norm.reset_running_stats()
            norm.momentum = None
        for batch in loader if momenta else ():
            model((batch[0] if isinstance(batch, list | tuple) else batch).to(device))
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes each group's rate to `swa_lr` in `anneal_epochs` epochs, along a cosine or a line, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | list[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be one of 'cos' or 'linear', instead got {anneal_strategy}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be equal or greater than 0, got {anneal_epochs}")
        for group, rate in zip(optimizer.param_groups, per_group("swa_lr", swa_lr, optimizer), strict=True):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def anneal_func(self, t: float) -> float:
        """How much of the way the rate has gone, after the fraction `t` of the epochs."""
        return (1 - math.cos(math.pi * t)) / 2 if self._anneal_strategy == "cos" else t

    def _way_left(self, steps: int) -> float:
        return 0 if steps >= self.anneal_epochs else 1 - self.anneal_func(max(steps, 0) / self.anneal_epochs)

    def get_lr(self) -> list[Any]:
        _warn_get_lr_called_within_step(self)
        steps = self._step_count - 1
        left = self._way_left(steps)
        shrink = left and left / self._way_left(steps - 1)
        return [group["lr"] * shrink + group["swa_lr"] * (1 - shrink) for group in self.optimizer.param_groups]


_lazy.attach(globals())
