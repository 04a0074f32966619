"""The interceptor that casts operands. It is also the record of where autocast is on, so whatever saves and
restores the interceptors, as checkpointing does, gets autocast right too.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from eagergrad._autograd import primitives
from eagergrad._autograd.modes import state
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.dtypes import dtype
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast import policies, weights

F = TypeVar("F", bound=Callable[..., Any])

_CASTABLE = (dtypes.float32, *dtypes.HALVES)


def is_castable(value: object) -> bool:
    """Autocast leaves integers, complex numbers and float64 alone."""
    return isinstance(value, TensorBase) and value._spec.dtype in _CASTABLE and not value._spec.sparse


def _castable_among(values: Sequence[Any]) -> list[Any]:
    nested = (each if type(each) in (list, tuple) else (each,) for each in values)
    return [each for group in nested for each in group if is_castable(each)]


def _cast(value: Any, wanted: dtype) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_cast(each, wanted) for each in value)
    if not is_castable(value):
        return value
    # Another interceptor, such as the checker's, must see the cast that belongs to each use.
    if wanted in dtypes.HALVES and all(type(each) is Casting for each in state.interceptors):
        return weights.cast_once(value, wanted)
    return primitives.convert(value, wanted, value.device)


def _policy_for(name: str, tensors: Sequence[Any], regions: dict[str, dtype]) -> Callable[..., dtype | None] | None:
    """From a call's options to the dtype of its tensors. None if autocast is off for them, or does not list the op."""
    if not tensors:
        return None
    # A 0-dim CPU tensor may join an op on any device.
    device_type = max(tensors, key=lambda each: each.ndim).device.type
    policy = (policies.CPU if device_type == "cpu" else policies.ACCELERATOR).get(name)
    if policy is None or device_type not in regions:
        return None
    return functools.partial(policy, regions[device_type], tensors)


class Casting:
    """`regions` gives the low-precision dtype of each device type on which autocast is on."""

    def __init__(self, regions: dict[str, dtype]) -> None:
        self.regions = regions
        self.cache_key = ("autocast", *sorted(regions.items()))

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, Op) and options["out"] is None:
            policy = _policy_for(op.name, list(filter(is_castable, operands)), self.regions)
            if policy is not None and (wanted := policy(options)) is not None:
                operands = _cast(operands, wanted)
        return op(*operands, **options)


def regions() -> dict[str, dtype]:
    return next((each.regions for each in state.interceptors if type(each) is Casting), {})


def set_region(device_type: str, low: dtype | None) -> None:
    """Turn autocast on with this dtype, or off, in this thread."""
    wanted = {name: each for name, each in (regions() | {device_type: low}).items() if each is not None}
    others = tuple(each for each in state.interceptors if type(each) is not Casting)
    state.interceptors = (*others, Casting(wanted)) if wanted else others


def as_one_op(name: str) -> Callable[[F], F]:
    """For a function that is composed of other ops here, but that PyTorch's lists name as a whole.

    Where a list has `name`, the arguments are cast once, and the ops inside run without autocast.
    """

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            outer = state.interceptors
            policy = _policy_for(name, _castable_among((*args, *kwargs.values())), regions()) if outer else None
            if policy is None:
                return function(*args, **kwargs)
            if kwargs.get("out") is None and (wanted := policy(kwargs)) is not None:
                args, kwargs = _cast(args, wanted), {key: _cast(value, wanted) for key, value in kwargs.items()}
            try:
                state.interceptors = tuple(each for each in outer if type(each) is not Casting)
                return function(*args, **kwargs)
            finally:
                state.interceptors = outer

        return cast(F, call)

    return decorate
