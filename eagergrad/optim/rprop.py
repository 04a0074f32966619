"""Resilient backpropagation."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder, Group
from eagergrad.optim._fused import Entry, Update
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Rprop", "rprop"]


@Update
def _rprop(p: Entry, shrink: Any, grow: Any, smallest: Any, largest: Any) -> None:
    p.count_step()
    agreement = p.grad * p.prev
    factor = p.math.where(agreement > 0, p.rounded(grow), p.math.where(agreement < 0, p.rounded(shrink), 1))
    p.step_size = p.math.clip(p.step_size * factor, p.rounded(smallest), p.rounded(largest))
    p.prev = p.math.where(agreement < 0, 0, p.grad)
    p.param = p.param - p.math.sign(p.prev) * p.step_size


class Rprop(FirstOrder):
    """Follows the gradient's sign, with steps that grow while the sign holds and shrink when it flips."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas[0]}, {etas[1]}")
        defaults = {
            "lr": lr,
            "etas": etas,
            "step_sizes": step_sizes,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        keys = ("step", "prev", "step_size")
        self._start_state(params, keys, step_size=group["lr"])
        _rprop(self, group, params, keys, (*group["etas"], *group["step_sizes"]))


def rprop(
    params: list[Tensor], grads: list[Tensor], prevs: list[Tensor], step_sizes: list[Tensor], state_steps: list[Tensor],
    foreach: bool | None = None, capturable: bool = False, maximize: bool = False, differentiable: bool = False,
    has_complex: bool = False, *, step_size_min: float, step_size_max: float, etaminus: float, etaplus: float,
) -> None:  # fmt: skip
    """One step of `Rprop`, in place, on parallel lists of parameters, gradients and state."""
    state = {"step": state_steps, "prev": prevs, "step_size": step_sizes}
    step_lists(
        Rprop, params, grads, state, lr=None, etas=(etaminus, etaplus), step_sizes=(step_size_min, step_size_max),
        maximize=maximize, differentiable=differentiable,
    )  # fmt: skip
