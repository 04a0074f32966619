"""Running averages of a model's weights."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy, no_grad
from eagergrad.nn import Module
from eagergrad.nn.modules.batchnorm import _BatchNorm

__all__ = ["AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn", "update_bn"]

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
        else:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            currents = [current.detach().to(target.device) for target, current in averaged]
            update([target.detach() for target, _ in averaged], currents, self.n_averaged)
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


__getattr__ = _lazy.attribute_loader(__name__)
