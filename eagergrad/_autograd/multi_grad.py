"""One hook on the gradients of several tensors."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, leaves
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Node
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.engine import GraphTask
    from eagergrad._tensor import Tensor


class _MultiHandle(RemovableHandle):
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        self.handles = tuple(handles)

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def __getstate__(self) -> Any:
        return self.handles

    def __setstate__(self, state: Any) -> None:
        self.handles = state


def _node_finder(tensor: TensorBase) -> Callable[[], Node | None]:
    """Finds the node that runs the tensor's hooks. It holds nothing strongly, since those nodes hold it."""
    node = history.grad_fn(tensor)
    if node is not None:
        return weakref.ref(node)
    meta = weakref.ref(tensor._autograd_meta)

    def accumulator() -> Node | None:
        reference = getattr(meta(), "accumulator", None)
        return reference and reference()

    return accumulator


def register_multi_grad_hook(
    tensors: Sequence[TensorBase], fn: Callable[[Any], None], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass that reaches any of the tensors.

    With mode "all" it waits for every gradient that the pass computes, and receives a list with None for
    the others. With "any" it receives the first gradient alone.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"Expects mode to be one of ('all', 'any') but got {mode}")
    if mode == "any":
        tensors = [
            tensor for tensor in tensors if tensor._autograd_meta is not None and tensor._autograd_meta.requires_grad
        ]
    for tensor in tensors:
        leaves.check_hookable(tensor)
    finders = [_node_finder(tensor) for tensor in tensors]
    arrived: weakref.WeakKeyDictionary[GraphTask, dict[int, Tensor]] = weakref.WeakKeyDictionary()  # by backward pass

    def on_gradient(index: int, grad: Tensor) -> None:
        task = state.task
        is_first = task not in arrived
        grads = arrived.setdefault(task, {})
        if mode == "any":
            if is_first:
                fn(grad)
            return
        grads[index] = grad
        if len(grads) == sum(task.will_reach(find()) for find in finders):
            del arrived[task]
            fn([grads.get(position) for position in range(len(finders))])

    return _MultiHandle([leaves.register_hook(t, functools.partial(on_gradient, i)) for i, t in enumerate(tensors)])
