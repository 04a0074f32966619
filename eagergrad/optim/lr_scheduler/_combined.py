"""Schedulers made of others."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

from eagergrad.optim.lr_scheduler._base import LRScheduler, assign
from eagergrad.optim.lr_scheduler._plateau import ReduceLROnPlateau
from eagergrad.optim.optimizer import Optimizer


class _Combination(LRScheduler):
    _purpose = ""

    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} expects at least one scheduler{self._purpose}, but got no scheduler.")
        for index, scheduler in enumerate(schedulers):
            if not hasattr(scheduler, "optimizer"):
                raise TypeError(f"{name} at index {index} should have `optimizer` as its attribute.")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} does not support `ReduceLROnPlateau` scheduler, whose step needs a metric.")
            if scheduler.optimizer is not (optimizer or schedulers[0].optimizer):
                raise ValueError(
                    f"{name} expects all schedulers to belong to the same optimizer, unlike number {index}"
                )
        self.optimizer, self._schedulers = schedulers[0].optimizer, schedulers
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        self.step()  # an ordinary step for its members, as in PyTorch, though some then skip their first rate

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [each.state_dict() for each in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)


class ChainedScheduler(_Combination):
    """Steps all its schedulers, in order, at every step."""

    _purpose = " to be chained"

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(optimizer, schedulers)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()

    def _update_lr(self, epoch: Any = None) -> None:
        self._schedulers[0]._update_lr(epoch)  # it starts from the first rate, and the others scale what it sets
        for scheduler in self._schedulers[1:]:
            scheduler._initial_step()
        self._last_lr = self._rates()


class SequentialLR(_Combination):
    """Hands over from one scheduler to the next at each milestone. Each starts from its own epoch 0.

    Args:
        optimizer: the one that all the schedulers were made for.
        schedulers: in the order of their turns. Call `step` only on this one.
        milestones: the epochs at which the second and later ones start.

    Example:
        >>> from eagergrad.optim.lr_scheduler import ExponentialLR, LinearLR, SequentialLR
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> phases = [LinearLR(optimizer, start_factor=0.5, total_iters=2), ExponentialLR(optimizer, gamma=0.1)]
        >>> scheduler = SequentialLR(optimizer, phases, milestones=[2])
        >>> for _ in range(5):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        0.5 0.75 1.0 0.1 0.01
    """

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, schedulers)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                "Sequential Schedulers expects number of schedulers provided to be one more than the number of "
                f"milestone points, but got {len(schedulers)} schedulers and {len(milestones)} milestones"
            )
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took a first step when it was made, but only the first should have.
        for group in optimizer.param_groups:
            assign(group, "lr", group["initial_lr"])
        self.recursive_undo()
        schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def recursive_undo(self, sched: LRScheduler | None = None) -> None:
        """Take back the step that each scheduler inside `sched`, by default this one, took when it was made."""
        _step_back(self if sched is None else sched)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        current = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            current._update_lr(0)
        else:
            current.step()
        self._last_lr = current.get_last_lr()

    def _update_lr(self, epoch: Any = None) -> None:
        self._schedulers[0]._update_lr(epoch)
        self._last_lr = self._rates()


def _step_back(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combination):
        for each in scheduler._schedulers:
            if getattr(each, "last_epoch", 0) >= 0:
                _step_back(each)
    else:
        scheduler.last_epoch -= 1
