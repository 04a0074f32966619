"""Read and change a tensor's place in the graph. Nothing here consults the grad mode: callers do."""

from __future__ import annotations

import weakref
from typing import TypeVar

from eagergrad._autograd.accumulate import AccumulateGrad, accumulator_of
from eagergrad._autograd.meta import ORDINARY, AutogradMeta, Creation, ViewMeta, ensure_meta, requires_grad
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.view_nodes import AsStridedBackward0, CopySlices, Placement
from eagergrad._core import trace
from eagergrad._core.tensor import TensorBase

T = TypeVar("T", bound=TensorBase)


def gradient_edge(tensor: TensorBase) -> Edge | None:
    """Where the tensor's gradient must go, or None if nothing wants it."""
    meta = tensor._autograd_meta
    if meta is None:
        return None
    if meta.base is not None and meta.version != tensor._counter.value:  # type: ignore[union-attr]
        _refresh_view(tensor, meta)
    if meta.grad_fn is not None:
        return meta.grad_fn, meta.output_nr
    return (accumulator_of(tensor), 0) if meta.flagged else None


def grad_fn(tensor: TensorBase) -> Node | None:
    """The node that made the tensor. Asking changes no gradient."""
    meta = tensor._autograd_meta
    if meta is None:
        return None
    if meta.base is not None and meta.version != tensor._counter.value:  # type: ignore[union-attr]
        meta.preview = _rebuilt_node(tensor, meta)
        return meta.preview
    return meta.grad_fn


def set_history(tensor: TensorBase, node: Node | None, output_nr: int = 0) -> None:
    """Give the tensor a new `grad_fn`. `retain_grad` follows the tensor, while hooks stay with its old value."""
    meta, scope = tensor._autograd_meta or ensure_meta(tensor), trace.local.scope
    if scope is not None:
        scope.before_change(tensor, meta, "grad_fn", "output_nr")
    if meta.retains_grad and meta.grad_fn is not None:
        meta.grad_fn._ensure_hooks().retained.pop(meta.output_nr, None)
    meta.grad_fn, meta.output_nr = node, output_nr
    if meta.retains_grad and node is not None:
        node._ensure_hooks().retained[output_nr] = weakref.ref(tensor)
    if isinstance(meta, ViewMeta) and tensor._counter is not None:
        if scope is not None:
            scope.before_change(tensor, meta, "version")
        meta.version, meta.preview = tensor._counter.value, None


def rebase_history(tensor: TensorBase, node: Node, output_nr: int = 0, position: int = 0) -> None:
    """Record that `node` overwrote the tensor, which was its input at `position`.

    A write through a view changes the base, so it is the base that gets the history. Its other
    views notice by the version and rebuild theirs when they are next used.
    """
    base = None if tensor._autograd_meta is None else tensor._autograd_meta.base
    if base is None:
        set_history(tensor, node, output_nr)
        return
    placement = Placement.of(tensor, base)
    node = CopySlices(node, position, gradient_edge(base), placement)
    set_history(base, node)
    set_history(tensor, AsStridedBackward0((node, 0), placement))


def leave_base(tensor: TensorBase) -> None:
    """A view that `set_` has moved to another storage is no longer tied to its base, in values or in history."""
    meta = tensor._autograd_meta
    if meta is not None and meta.base is not None and meta.base._storage is not tensor._storage:
        trace.before_change(tensor, meta, "base")
        meta.base = None


def _refresh_view(view: TensorBase, meta: AutogradMeta) -> None:
    node = _rebuilt_node(view, meta)
    if node is not None:
        set_history(view, node)


def _rebuilt_node(view: TensorBase, meta: AutogradMeta) -> Node | None:
    """The history of a view whose values may have been written since it last got one."""
    if meta.grad_fn is None and not requires_grad(meta.base):
        return None
    check_rebuildable(meta, written="its base or another view of its base has been")
    node = AsStridedBackward0(gradient_edge(meta.base), Placement.of(view, meta.base))
    seen = meta.preview
    if isinstance(seen, AsStridedBackward0) and (seen._edges, seen._placement) == (node._edges, node._placement):
        # Whoever looked may hold that node, or have hooked it. It takes the new one's turn in the backward pass.
        seen._sequence = node._sequence
        return seen
    return node


def check_rebuildable(meta: AutogradMeta, written: str) -> None:
    """Refuse a write that would make a view's history wrong. `written` says what was written."""
    creation = meta.creation
    if creation is ORDINARY:
        return
    mode = "inference" if creation is Creation.INFERENCE else "no_grad"
    context = "in normal mode" if creation is Creation.INFERENCE else "with grad mode enabled"
    unrecorded = f"created in {mode} mode and {written} modified inplace {context}."
    output = meta.grad_fn and f"Output {meta.output_nr} of {meta.grad_fn._forward_name()}"
    if meta.grad_fn is None:
        problem = f"A view was {unrecorded}"
    elif creation in (Creation.NO_GRAD, Creation.INFERENCE):
        problem = f"{output} is a view of a view which was {unrecorded}"
    else:
        problem = f"{output} is a view and {written} modified inplace."
    raise RuntimeError(f"{problem} {_ADVICE[creation]}")


_ADVICE = {
    Creation.MULTI_OUTPUT: "This view is the output of a function that returns multiple views. They share one "
    "node. Use an out-of-place op, or take the view by slicing.",
    Creation.IN_FUNCTION: "This view was created inside a custom Function (or is an input that it returned as is), "
    "and rebuilding its history would bypass the custom backward. Clone the Function's output.",
    Creation.NO_GRAD: "It is unclear whether the write should be tracked: put both the view and the write inside "
    "the no_grad block, or both outside.",
    Creation.INFERENCE: "It is unclear whether the write should be tracked: put both the view and the write inside "
    "the inference_mode block, or both outside.",
}


def attach(tensor: T, edge: Edge | None) -> T:
    """Give a tensor that has no meta yet the history that `edge` stands for."""
    if edge is not None:
        meta = tensor._autograd_meta = AutogradMeta()
        if not isinstance(edge[0], AccumulateGrad):
            meta.grad_fn, meta.output_nr = edge
        else:
            meta.flagged, meta.accumulator = True, weakref.ref(edge[0])
    return tensor
