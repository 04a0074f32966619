"""Making and filling the parameters of the built-in layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad.nn import init
from eagergrad.nn.modules.module import Module
from eagergrad.nn.parameter import Parameter


def add_parameter(module: Module, name: str, shape: Sequence[int] | None, device: Any, dtype: Any) -> None:
    """Register a parameter for `reset_parameters` to fill, or only its name if there is no shape."""
    values = None if shape is None else eagergrad.empty(tuple(shape), device=device, dtype=dtype)
    module.register_parameter(name, None if values is None else Parameter(values))


def reset_by_fan_in(weight: Parameter, bias: Parameter | None) -> None:
    """Draw both uniformly within `1 / sqrt(fan_in)` of zero."""
    init.kaiming_uniform_(weight, a=math.sqrt(5))
    if bias is not None:
        fan_in, _ = init._calculate_fan_in_and_fan_out(weight)
        bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
        init.uniform_(bias, -bound, bound)


def reset_to_identity(weight: Parameter | None, bias: Parameter | None) -> None:
    """Make a norm's scale and shift change nothing."""
    if weight is not None:
        init.ones_(weight)
    if bias is not None:
        init.zeros_(bias)
