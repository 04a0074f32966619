"""Nodes, edges and what they save, as in `torch.autograd.graph`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from eagergrad import _lazy
from eagergrad._autograd import history, inplace, primitives
from eagergrad._autograd.backward import GradientEdge
from eagergrad._autograd.modes import state
from eagergrad._autograd.multi_grad import register_multi_grad_hook
from eagergrad._autograd.node import Node
from eagergrad._autograd.saved import saved_tensors_hooks, snapshot
from eagergrad._backend import devices
from eagergrad._core.storage import VersionCounter
from eagergrad._core.tensor import TensorBase

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
    "set_warn_on_accumulate_grad_stream_mismatch",
]


def get_gradient_edge(tensor: TensorBase) -> GradientEdge:
    """The place in the graph that the tensor has now. It stays valid whatever becomes of the tensor."""
    edge = history.gradient_edge(tensor)
    if edge is None:
        raise RuntimeError("It is not possible to get the gradient edge for a Tensor that does not require gradients")
    return GradientEdge(*edge)


def increment_version(tensor: TensorBase | Iterable[TensorBase]) -> None:
    """Tell the tape about a write that it could not see, such as one through `.data`."""
    tensors = list(tensor) if isinstance(tensor, Iterable) and not isinstance(tensor, TensorBase) else [tensor]
    for each in tensors:
        if not isinstance(each, TensorBase):
            raise RuntimeError(f"increment_version expects each element to be a tensor, but got {type(each).__name__}")
    for each in tensors:
        inplace.bump_version(each, "increment_version")


def set_warn_on_accumulate_grad_stream_mismatch(enabled: bool) -> None:
    """Either way there is no such warning, since a device has one stream."""


class save_on_cpu(saved_tensors_hooks):
    """Keep what the ops in this block save in host memory. Both arguments are only performance hints."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(
            lambda tensor: (tensor.device, primitives.convert(tensor, tensor.dtype, devices.CPU)),
            lambda packed: primitives.convert(packed[1], packed[1].dtype, packed[0]),
        )


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """Make any use of `saved_tensors_hooks` in or around this block an error with this message."""
    if state.saved_tensor_hooks:
        raise RuntimeError(error_message)
    previous = state.saved_tensor_hooks_refusal
    try:
        state.saved_tensor_hooks_refusal = error_message
        yield
    finally:
        state.saved_tensor_hooks_refusal = previous


def _pack_snapshot(tensor: TensorBase) -> TensorBase:
    return snapshot(tensor, VersionCounter())


@contextlib.contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[None]:
    """Let saved tensors be overwritten: backward, which must run in the same block, sees their old values."""
    if any(pack is _pack_snapshot for pack, _ in state.saved_tensor_hooks):
        raise RuntimeError("allow_mutation_on_saved_tensors contexts cannot be nested")
    is_open = True

    def unpack(tensor: Any) -> Any:
        if not is_open:
            raise AssertionError(
                "Trying to backward outside of the 'allow_mutation_on_saved_tensors' context "
                "in which the graph was originally recorded."
            )
        return tensor

    try:
        with saved_tensors_hooks(_pack_snapshot, unpack):
            yield
    finally:
        is_open = False


_lazy.attach(globals())
