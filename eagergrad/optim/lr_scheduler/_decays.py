"""Schedules that scale the rate. Most work from the current rate, so that several can act on one optimiser."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from eagergrad.optim.lr_scheduler._base import (
    LRScheduler,
    _warn_get_lr_called_within_step,
    check_optimizer,
    per_group,
    state_of,
)
from eagergrad.optim.optimizer import Optimizer

_Factor = Callable[[int], float]


class _Scaling(LRScheduler):
    """A schedule given by a factor on the first rate, and by that factor's ratio to the previous epoch's."""

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _ratio(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        _warn_get_lr_called_within_step(self)
        return [rate * self._ratio(self.last_epoch) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._factor(self.last_epoch) for rate in self.base_lrs]


class StepLR(_Scaling):
    """Multiplies the rate by `gamma` every `step_size` epochs.

    An epoch is one call of the scheduler's `step`, which comes after the optimiser's.

    Args:
        optimizer: whose groups' "lr" to set.
        last_epoch: -1 to start afresh. To resume, use `load_state_dict`.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
        >>> for _ in range(5):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        1.0 1.0 0.5 0.5 0.25
    """

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _ratio(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(_Scaling):
    """Multiplies the rate by `gamma` at each milestone.

    Args:
        optimizer: whose groups' "lr" to set.
        milestones: epochs, each counted in calls of `step`.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones=[1, 4], gamma=0.5)
        >>> for _ in range(5):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        1.0 0.5 0.5 0.5 0.25
    """

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for milestone, count in self.milestones.items() if milestone <= epoch)

    def _ratio(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Scaling):
    """Multiplies the rate of each of the `optimizer`'s groups by `gamma`, at every `step`.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.5)
        >>> for _ in range(3):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        1.0 0.5 0.25
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _ratio(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma


class ConstantLR(_Scaling):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        if not 0 <= factor <= 1:
            raise ValueError("Constant multiplicative factor expected to be between 0 and 1.")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def _ratio(self, epoch: int) -> float:
        return self.factor if epoch == 0 else 1 / self.factor if epoch == self.total_iters else 1


class LinearLR(_Scaling):
    """Moves the rate's factor from `start_factor` to `end_factor` in `total_iters` equal steps.

    The factors multiply the rate that the `optimizer` was given. This is the usual warm-up.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.25, total_iters=3)
        >>> for _ in range(5):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        0.25 0.5 0.75 1.0 1.0
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 < start_factor <= 1:
            raise ValueError("Starting multiplicative factor expected to be greater than 0 and less or equal to 1.")
        if not 0 <= end_factor <= 1:
            raise ValueError("Ending multiplicative factor expected to be between 0 and 1.")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = min(epoch, self.total_iters) / self.total_iters
        return self.start_factor + (self.end_factor - self.start_factor) * progress

    def _ratio(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        return 1 if self._is_initial or epoch > self.total_iters else self._factor(epoch) / self._factor(epoch - 1)


class PolynomialLR(_Scaling):
    """Takes the rate to zero in `total_iters` epochs, as a power of the time that is left."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return (1 - min(epoch, self.total_iters) / self.total_iters) ** self.power

    def _ratio(self, epoch: int) -> float:
        if self._is_initial or epoch > self.total_iters:
            return 1
        return ((self.total_iters - epoch) / (self.total_iters - epoch + 1)) ** self.power


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine from the first rate down to `eta_min`, which it reaches after `T_max` epochs.

    Args:
        optimizer: whose groups' "lr" to set.
        T_max: counted in calls of `step`. Past it, the rate rises again.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)
        >>> for _ in range(5):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        1.0 0.854 0.5 0.146 0.0
    """

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

    def get_lr(self) -> list[Any]:
        _warn_get_lr_called_within_step(self)
        epoch, floor = self.last_epoch, self.eta_min
        if self._is_initial:
            return self._rates()
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        if (epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # no ratio leads up from the floor
            pairs = zip(self._rates(), self.base_lrs, strict=True)
            return [rate + (base - floor) * self._height(epoch) for rate, base in pairs]
        return [floor + (rate - floor) * self._height(epoch) / self._height(epoch - 1) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [self.eta_min + (base - self.eta_min) * self._height(self.last_epoch) for base in self.base_lrs]


class _ByFunctions(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: _Factor | Sequence[_Factor], last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.lr_lambdas = per_group("lr_lambda", lr_lambda, optimizer)
        for function in self.lr_lambdas:
            if not callable(function):
                raise TypeError(f"lr_lambda should be a function, but got {type(function).__name__}")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": [state_of(each) for each in self.lr_lambdas]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if state is not None:
                vars(function).update(state)

    def _scaled(self, rates: list[Any]) -> list[Any]:
        return [rate * function(self.last_epoch) for rate, function in zip(rates, self.lr_lambdas, strict=True)]


class LambdaLR(_ByFunctions):
    """Sets the rate to the first rate times `lr_lambda(epoch)`.

    Args:
        optimizer: whose groups' "lr" to set.
        lr_lambda: a function from the number of `step` calls so far to a factor, or a list with one for each group.

    Example:
        >>> optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
        >>> scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))
        >>> for _ in range(4):
        ...     print(round(scheduler.get_last_lr()[0], 3), end=" ")
        ...     optimizer.step()
        ...     scheduler.step()
        1.0 0.5 0.333 0.25
    """

    def get_lr(self) -> list[Any]:
        _warn_get_lr_called_within_step(self)
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_ByFunctions):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[Any]:
        _warn_get_lr_called_within_step(self)
        return self._rates() if self._is_initial else self._scaled(self._rates())
