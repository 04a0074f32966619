"""Clearing gradients, for modules and optimisers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad._autograd import inplace
from eagergrad._backend.namespaces import jnp
from eagergrad._core.kernel import Kernel, in_chunks

_ZERO = Kernel("zero_grad", lambda *grads: [jnp.zeros_like(grad) for grad in grads])


def by_device(tensors: Iterable[Tensor]) -> list[Sequence[Tensor]]:
    """The tensors in lists that one kernel can take."""
    lists: dict[Any, list[Tensor]] = {}
    for tensor in tensors:
        lists.setdefault(tensor._spec.device, []).append(tensor)
    return [chunk for each in lists.values() for chunk in in_chunks(each)]


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    if set_to_none:
        for parameter in parameters:
            parameter.grad = None
        return
    dense = []
    for parameter in parameters:
        grad = parameter.grad
        if grad is None:
            continue
        if grad.requires_grad:  # left by `backward(create_graph=True)`
            grad = parameter.grad = grad.detach() if grad._is_view() else grad.detach_()
        if grad.is_sparse:
            grad.zero_()
        else:
            dense.append(grad)
    for grads in by_device(dense):
        inplace.update(_ZERO, grads)
