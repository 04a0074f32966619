"""The interceptor that casts operands. It is also the record of where autocast is on, so whatever saves and
restores the interceptors, as checkpointing does, gets autocast right too.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from eagergrad._autograd import primitives
from eagergrad._autograd.modes import state
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.dtypes import dtype
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast import policies

F = TypeVar("F", bound=Callable[..., Any])

_CASTABLE = (dtypes.float32, *dtypes.HALVES)


def is_castable(value: object) -> bool:
    """Autocast leaves integers, complex numbers and float64 alone."""
    return isinstance(value, TensorBase) and value._spec.dtype in _CASTABLE and not value._spec.sparse


def _cast(value: Any, wanted: dtype) -> Any:
    return primitives.convert(value, wanted, value.device) if is_castable(value) else value


class Casting:
    """`regions` gives the low-precision dtype of each device type on which autocast is on."""

    def __init__(self, regions: dict[str, dtype]) -> None:
        self.regions = regions
        self.cache_key = ("autocast", *sorted(regions.items()))

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, Op) and options["out"] is None and (tensors := list(filter(is_castable, operands))):
            # A 0-dim CPU tensor may join an op on any device.
            device_type = max(tensors, key=lambda each: each.ndim).device.type
            policy = (policies.CPU if device_type == "cpu" else policies.ACCELERATOR).get(op.name)
            low = self.regions.get(device_type)
            if policy is not None and low is not None and (wanted := policy(low, tensors, options)) is not None:
                operands = tuple(_cast(each, wanted) for each in operands)
        return op(*operands, **options)


def regions() -> dict[str, dtype]:
    return next((each.regions for each in state.interceptors if type(each) is Casting), {})


def set_region(device_type: str, low: dtype | None) -> None:
    """Turn autocast on with this dtype, or off, in this thread."""
    wanted = {name: each for name, each in (regions() | {device_type: low}).items() if each is not None}
    others = tuple(each for each in state.interceptors if type(each) is not Casting)
    state.interceptors = (*others, Casting(wanted)) if wanted else others


def in_float32(function: F) -> F:
    """For a loss that is composed of other ops here, and that autocast runs in float32 as a whole."""

    def widened(value: Any) -> Any:
        return _cast(value, dtypes.float32) if is_castable(value) and value.device.type in regions() else value

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not state.interceptors:
            return function(*args, **kwargs)
        return function(*map(widened, args), **{name: widened(value) for name, value in kwargs.items()})

    return cast(F, call)
