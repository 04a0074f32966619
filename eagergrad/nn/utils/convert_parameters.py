"""Parameters as one vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

import eagergrad
from eagergrad import Tensor

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def _on_one_device(parameters: Iterable[Tensor]) -> list[Tensor]:
    listed = list(parameters)
    if len({each.device for each in listed}) > 1:
        raise TypeError("Found two parameters on different devices, this is currently not supported.")
    return listed


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All elements, in order, with history."""
    return eagergrad.cat([each.reshape(-1) for each in _on_one_device(parameters)])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a window on its part of the vector."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"expected torch.Tensor, but got: {type(vec).__name__}")
    parts, start = [], 0
    for parameter in _on_one_device(parameters):  # all are cut before any is set, in case the vector is too short
        parts.append((parameter, vec.data[start : start + parameter.numel()].view(parameter.shape)))
        start += parameter.numel()
    for parameter, part in parts:
        parameter.data = part
