"""Run an optimiser on parameters and state that are not its own."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from eagergrad import Tensor
from eagergrad.optim.optimizer import Optimizer, StateDict

_REQUIRES = "swap_in_optimizer_params_and_state requires"


def _numbers_in(optimizer: Optimizer, state_dict: StateDict) -> list[Any]:
    """The number of each parameter, in order, from a state dict that must fit the optimiser."""
    if not optimizer.state:
        raise RuntimeError(f"{_REQUIRES} initialized optimizer state.")
    state, groups = (state_dict.get(key) if isinstance(state_dict, dict) else None for key in ("state", "param_groups"))
    if not (isinstance(state, dict) and isinstance(groups, list)):
        raise RuntimeError(f"{_REQUIRES} an optimizer.state_dict()-style dict, with 'state' and 'param_groups'.")
    if len(groups) != len(optimizer.param_groups):
        raise RuntimeError("swapin_optim_state has a different number of parameter groups than the optimizer.")
    for index, (given, own) in enumerate(zip(groups, optimizer.param_groups, strict=True)):
        if len(given["params"]) != len(own["params"]):
            raise RuntimeError(f"swapin_optim_state param group {index} has a different number of params.")
        if missing := own.keys() - given.keys() - {"param_names"}:
            raise RuntimeError(f"swapin_optim_state param group {index} is missing {sorted(missing)}.")
    numbers = [number for group in groups for number in group["params"]]
    if not all(isinstance(number, int) for number in numbers) or state.keys() - numbers:
        raise RuntimeError(f"{_REQUIRES} optimizer.state_dict()-style state, keyed by the groups' parameter ids.")
    return numbers


@contextlib.contextmanager
def swap_in_optimizer_params_and_state(
    optimizer: Optimizer, swapin_parameters: dict[str, Tensor], swapin_optim_state: StateDict
) -> Iterator[None]:
    """Inside the block, the optimiser has these parameters, in its own order, and this `state_dict`.

    Writes to those tensors last. Every other change to its state and groups is dropped on exit.
    """
    numbers = _numbers_in(optimizer, swapin_optim_state)
    if len(swapin_parameters) != len(numbers):
        raise RuntimeError(f"{_REQUIRES} {len(numbers)} parameters, but got {len(swapin_parameters)}.")
    params = dict(zip(numbers, swapin_parameters.values(), strict=True))
    groups = [
        own | given | {"params": [params[number] for number in given["params"]]}
        for own, given in zip(optimizer.param_groups, swapin_optim_state["param_groups"], strict=True)
    ]
    state = defaultdict(dict, {params[number]: dict(each) for number, each in swapin_optim_state["state"].items()})
    before = optimizer.state, optimizer.param_groups
    optimizer.state, optimizer.param_groups = state, groups
    try:
        yield
    finally:
        optimizer.state, optimizer.param_groups = before
