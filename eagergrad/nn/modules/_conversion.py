"""How a module's parameter takes on new values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad import Tensor, __future__, no_grad
from eagergrad._tensor.swapping import swap_tensors
from eagergrad.nn.parameter import Parameter, is_lazy


@no_grad()
def converted(parameter: Any, convert: Callable[[Tensor], Tensor]) -> Tensor:
    """The parameter itself with the converted values and gradient, or a new one where it cannot take them."""
    grad, values = parameter.grad, convert(parameter)
    new_grad = None if grad is None else convert(grad)
    if is_lazy(parameter) and values.is_meta != parameter.is_meta:
        return type(parameter)(parameter.requires_grad, values.device, values.dtype)
    if __future__._swaps and not is_lazy(parameter):
        swap_tensors(parameter, Parameter(values, parameter.requires_grad))
        if new_grad is not grad:
            swap_tensors(grad, new_grad)  # type: ignore[arg-type]
        new_grad = grad
    elif __future__._overwrites or values.is_meta != parameter.is_meta:
        parameter = Parameter(values, parameter.requires_grad)
    elif values is not parameter:
        parameter.data = values
    if new_grad is not parameter.grad:
        parameter.grad = new_grad
    return parameter


def load_by_swapping(target: Tensor, source: Tensor, assign: bool) -> None:
    loaded = target.module_load(source, assign=assign)
    if loaded is target or loaded is source:
        raise RuntimeError("module_load returned one of self or other, please .detach() the result")
    if isinstance(target, Parameter):
        loaded = loaded if isinstance(loaded, Parameter) else Parameter(loaded, requires_grad=False)
        loaded.requires_grad_(target.requires_grad)
    swap_tensors(target, loaded)
