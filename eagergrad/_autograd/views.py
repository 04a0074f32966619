"""The declaration of a view op: a function from one window to another. Making a view launches no kernel.

No view op has a backward formula of its own. Applied to a contiguous tensor, its function tells
where each element came from, and that is all that the gradient needs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, primitives, tape_ops
from eagergrad._autograd.meta import ORDINARY, Creation, ViewMeta
from eagergrad._autograd.modes import intercept, state
from eagergrad._autograd.node import Node, node_class
from eagergrad._autograd.view_nodes import AsStridedBackward0, Placement
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.kernel import SparseOperandError
from eagergrad._core.spec import Spec, TensorType, Window, fresh_spec, spec_of
from eagergrad._core.tensor import TensorBase, make
from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor


class View:
    """`transform(window, *arguments)` gives the view's window. The arguments must be hashable."""

    # Called in place of the view op, with the same arguments, on a sparse tensor.
    sparse_rule: Callable[..., Tensor] | None = None

    def __init__(self, name: str, transform: Callable[..., Any], node: str | Callable[..., str] | None = None) -> None:
        """`node` is the node's name, or a function from the arguments to it."""
        self.name, self.transform = name, transform
        self.node = node or f"{name.title().replace('_', '')}Backward0"

    def __call__(self, source: TensorBase, *arguments: Any) -> Tensor:
        if state.interceptors:
            return intercept(self, (source, *arguments), {})
        try:
            spec, offset, node_type = _locate(self, source._spec, source._offset, *arguments)
        except SparseOperandError:
            if self.sparse_rule is None:
                raise
            return self.sparse_rule(source, *arguments)
        except AttributeError:
            raise not_a_tensor(self.name, source) from None
        view = _alias(source, spec, offset, ORDINARY)
        if source._autograd_meta is not None and _is_recorded(source):
            view._autograd_meta.grad_fn = self.make_node(node_type, source, view, arguments)
        return view

    def make_node(self, node_type: Any, source: TensorBase, view: TensorBase, arguments: tuple[Any, ...]) -> Node:
        node = node_type((history.gradient_edge(source),), (view._spec.type,))
        node._call = self, source._spec.type, arguments
        return node

    def node_class(self, source_type: TensorType, arguments: tuple[Any, ...]) -> type[Node]:
        return node_class(self.node if isinstance(self.node, str) else self.node(*arguments), ViewNode)


class StorageView(View):
    """A view whose window is given on the storage, not relative to its source, as `as_strided`'s is."""

    def make_node(self, node_type: Any, source: TensorBase, view: TensorBase, arguments: tuple[Any, ...]) -> Node:
        return node_type(history.gradient_edge(source), Placement.of(view, source))

    def node_class(self, source_type: TensorType, arguments: tuple[Any, ...]) -> type[Node]:
        return node_class(self.node, AsStridedBackward0)


class MultiView:
    """Several views with one node, as from `split`.

    `transform` gives a sequence of windows, and its last argument is a dim. The op `join` puts their
    gradients together along that dim.
    """

    def __init__(self, name: str, transform: Callable[..., Any], join: Callable[..., Tensor], node: str) -> None:
        self.name, self.transform, self.join, self.node = name, transform, join, node

    def __call__(self, source: TensorBase, *arguments: Any) -> tuple[Tensor, ...]:
        if state.interceptors:
            return intercept(self, (source, *arguments), {})
        if not isinstance(source, TensorBase):
            raise not_a_tensor(self.name, source)
        places = _locate_all(self, source._spec, source._offset, *arguments)
        views = tuple(_alias(source, spec, offset, Creation.MULTI_OUTPUT) for spec, offset in places)
        if views and source._autograd_meta is not None and _is_recorded(source):
            types = [view._spec.type for view in views]
            node = node_class(self.node, MultiViewNode)((history.gradient_edge(source),), types)
            node._call = self, source._spec.type, arguments
            for number, view in enumerate(views):
                view._autograd_meta.grad_fn, view._autograd_meta.output_nr = node, number
        return views


def not_a_tensor(name: str, value: object) -> TypeError:
    return TypeError(f"{name}(): argument 'input' must be Tensor, not {type(value).__name__}")


def _is_recorded(source: TensorBase) -> bool:
    return (
        state.grad_enabled
        and source._autograd_meta.requires_grad
        and not local.inference
        and source._counter is not None
    )


def source_window(name: str, spec: Spec, offset: int) -> Window:
    if spec.sparse:
        raise SparseOperandError(f"Could not run '{name}' on a sparse tensor. Use Tensor.to_dense() first.")
    return spec.window(offset)


@functools.lru_cache(maxsize=8192, typed=True)
def _locate(op: View, spec: Spec, offset: int, *arguments: Any) -> tuple[Spec, int, type[Node]]:
    window = op.transform(source_window(op.name, spec, offset), *arguments)
    return spec_of(spec.stored, window), window.offset, op.node_class(spec.type, arguments)


@functools.lru_cache(maxsize=512, typed=True)
def _locate_all(op: MultiView, spec: Spec, offset: int, *arguments: Any) -> Sequence[tuple[Spec, int]]:
    windows = op.transform(source_window(op.name, spec, offset), *arguments)
    return [(spec_of(spec.stored, window), window.offset) for window in windows]


def _alias(source: TensorBase, spec: Spec, offset: int, creation: Creation) -> Tensor:
    counter = source._counter
    view = make(source._storage, spec, offset, counter)
    if counter is None:  # autograd does not follow the views of inference tensors
        return view
    if local.inference:
        creation = Creation.INFERENCE
    elif not state.grad_enabled:
        creation = Creation.NO_GRAD
    meta = view._autograd_meta = ViewMeta()
    inherited = source._autograd_meta
    if inherited is None or inherited.base is None:
        meta.base = source
    else:
        meta.base = inherited.base
        if creation is ORDINARY or inherited.creation is Creation.INFERENCE:
            creation = inherited.creation
    meta.creation = creation
    meta.version = counter.value
    return view


class ViewNode(Node):
    __slots__ = ("_call",)
    _call: tuple[View, TensorType, tuple[Any, ...]]
    _is_view = True

    def _window(self) -> Placement | None:
        placement, order = _relative(*self._call)
        return placement if order is None else None

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        if grads[0] is None:
            return [None]
        grad = tape_ops.dense(grads[0])
        placement, order = _relative(*self._call)
        if order is not None and _can_rearrange(grad._spec, order, placement.base.shape):
            return [_REARRANGE(grad, order, tuple(placement.base.shape))]
        return [placement.to_base(grad)]


class MultiViewNode(Node):
    __slots__ = ("_call",)
    _call: tuple[MultiView, TensorType, tuple[Any, ...]]

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        if all(grad is None for grad in grads):
            return [None]
        op, _, arguments = self._call
        pairs: Any = zip(grads, self._input_metadata, strict=True)
        parts = [primitives.full(type, 0) if grad is None else tape_ops.dense(grad) for grad, type in pairs]
        return [op.join(*parts, dim=arguments[-1])]


def placement_in_source(op: View, source_type: TensorType, arguments: tuple[Any, ...]) -> Placement:
    """The view as it lies in a contiguous source."""
    source = fresh_spec(source_type)
    return Placement(*_locate(op, source, 0, *arguments)[:2], source, 0)


@functools.lru_cache(maxsize=4096)
def _relative(op: View, source_type: TensorType, arguments: tuple[Any, ...]) -> tuple[Placement, Shape | None]:
    """The view's placement; and, if it only rearranges its source, its dims in the source's order."""
    placement = placement_in_source(op, source_type, arguments)
    return placement, geometry.memory_order(placement.view.strides) if placement.view.whole else None


def _rearranged(window: Window, order: Shape, shape: Shape) -> Window | None:
    sizes, steps = ([values[dim] for dim in order] for values in (window.shape, window.strides))
    strides = geometry.view_strides(sizes, steps, shape)
    return None if strides is None else window._replace(shape=shape, strides=strides)


@functools.lru_cache(maxsize=4096)
def _can_rearrange(spec: Spec, order: Shape, shape: Shape) -> bool:
    return _rearranged(spec.window(0), order, shape) is not None


_REARRANGE = View("rearrange", _rearranged, "ViewBackward0")
