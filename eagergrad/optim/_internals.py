"""Private helpers of `torch.optim.optimizer` that libraries build their own optimisers on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor

NAMES = (
    "_default_to_fused_or_foreach", "_get_capturable_supported_devices", "_get_scalar_dtype", "_get_value",
    "_to_scalar", "_use_grad_for_differentiable", "_view_as_real",
)  # fmt: skip


def grouped(lists: Sequence[Sequence[Any]], with_indices: bool = False) -> dict[Any, tuple[list[list[Any]], list[int]]]:
    """Parallel lists, split by the device and dtype of the first one's tensors, and the places that they came from."""
    places: dict[Any, list[int]] = {}
    for place, tensor in enumerate(lists[0]):
        places.setdefault((tensor.device, tensor.dtype), []).append(place)
    return {
        key: ([[each[place] for place in own] if each else [] for each in lists], own if with_indices else [])
        for key, own in places.items()
    }


def _use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `step`, so that the tape records it only if the optimiser was made with `differentiable=True`."""

    @functools.wraps(step)
    def step_in_mode(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with eagergrad.set_grad_enabled(bool(optimizer.defaults.get("differentiable"))):
            return step(optimizer, *args, **kwargs)

    return step_in_mode


def _default_to_fused_or_foreach(
    params: Sequence[Tensor], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    """Neither: the queue fuses a loop over parameters as well as it does `_foreach` calls."""
    return False, False


def _get_capturable_supported_devices(supports_xla: bool = True) -> list[str]:
    """Every device, since `compile` captures a step on any."""
    return ["cpu", "cuda", "xla"] if supports_xla else ["cpu", "cuda"]


def _get_scalar_dtype(is_fused: bool | None = None) -> eagergrad.dtype:
    """The dtype of step counts."""
    wide = not is_fused and eagergrad.get_default_dtype() is eagergrad.float64
    return eagergrad.float64 if wide else eagergrad.float32


def _get_value(x: Any) -> Any:
    return x.item() if isinstance(x, Tensor) else x


def _to_scalar(x: Any) -> Any:
    return x.squeeze() if isinstance(x, Tensor) and x.ndim else x


def _view_as_real(params: list[Tensor], *state_and_grads: list[Tensor]) -> None:
    """In each list, replace what belongs to a complex parameter with its real view."""
    places = [place for place, param in enumerate(params) if param.is_complex()]
    for tensors in (params, *state_and_grads):
        for place in places:
            tensors[place] = eagergrad.view_as_real(tensors[place])
