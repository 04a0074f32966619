"""The nodes that tie a view to its base once either has been written."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from eagergrad._autograd import tape_ops, validation
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node
from eagergrad._core import geometry
from eagergrad._core.spec import Spec, TensorType, shape_in_units, spec_of, tensor_type
from eagergrad._core.tensor import TensorBase, make

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor


class Placement(NamedTuple):
    """Two windows on one imaginary storage, through which values pass from one layout to the other."""

    view: Spec
    view_offset: int
    base: Spec
    base_offset: int

    @staticmethod
    def of(view: TensorBase, base: TensorBase) -> Placement:
        stored, dtype = base._spec.stored, base._spec.dtype
        if view._spec.stored is stored and stored.dtype is dtype and view._storage.has_shape(stored.shape):
            return Placement(view._spec, view._offset, base._spec, base._offset)
        # The storage has grown, has been replaced, or holds another dtype.
        reach = max(
            (each._offset + geometry.extent(each.shape, each._spec.strides)) * each.dtype.itemsize
            for each in (view, base)
        )
        size = max(-(-reach // dtype.itemsize), *shape_in_units(stored, dtype), 1)
        stored = tensor_type((size,), dtype, base.device)
        return Placement(spec_of(stored, view._window), view._offset, spec_of(stored, base._window), base._offset)

    def to_base(self, grad: Tensor) -> Tensor:
        """The gradient of the base, from that of the view."""
        view, view_offset, base, base_offset = self
        return tape_ops.relayout(grad, view_offset, base_offset, source=view, target=base, shared=base)

    def to_view(self, values: Tensor) -> Tensor:
        """The part of a tensor shaped like the base that the view shows."""
        if values._spec is self.base and values._offset == self.base_offset and _is_untracked():
            return make(values._storage, self.view, self.view_offset, values._counter)
        return tape_ops.relayout(
            values, self.base_offset, self.view_offset, source=self.base, target=self.view, shared=self.base
        )

    def splice(self, values: Tensor, part: Gradient) -> Tensor:
        """A tensor shaped like the base, with `part` (zeros if None) where the view lies."""
        return tape_ops.splice(values, part, self.base_offset, self.view_offset, base=self.base, view=self.view)


def _is_untracked() -> bool:
    return not state.grad_enabled and not state.interceptors


class AsStridedBackward0(Node):
    """A view's history, said in terms of its window alone."""

    __slots__ = ("_placement",)
    __module__ = "builtins"

    def __init__(self, edge: Edge | None, placement: Placement) -> None:
        Node.__init__(self, (edge,), (placement.view.type,))
        self._placement = placement

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        return [None if grads[0] is None else self._placement.to_base(tape_ops.dense(grads[0]))]


class CopySlices(Node):
    """A base's history after a write through a view: `inner` handles the window, and the rest passes through."""

    __slots__ = ("_freed", "_inner", "_placement", "_position")
    __module__ = "builtins"

    def __init__(self, inner: Node, position: int, base_edge: Edge | None, placement: Placement) -> None:
        edges = list(inner._edges)
        edges[position] = base_edge
        super().__init__(edges, (placement.base.type,))
        self._inner, self._position, self._placement = inner, position, placement
        self._freed = False
        inner._enclosing = weakref.ref(self)

    def name(self) -> str:
        return "torch::autograd::CopySlices"

    @property
    def _shown(self) -> Sequence[int]:
        return self._inner._shown

    def _view_edge(self) -> Edge:
        return AsStridedBackward0((self, 0), self._placement), 0

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        if grads[0] is None:
            return [None] * len(self._edges)
        if self._freed:
            raise RuntimeError(validation.FREED)
        grad, inner, position = tape_ops.dense(grads[0]), self._inner, self._position
        if inner._only_zeroes and self._edges[0] is not None and _is_untracked():
            return [self._placement.splice(grad, None), *[None] * (len(self._edges) - 1)]
        window = self._placement.to_view(grad)
        if not inner._is_builtin:
            window = tape_ops.clone(window)  # a user's backward may write into its gradient
        results = validation.validate(inner, inner._edges, inner._apply([window], needed))
        if self._edges[position] is None or (needed is not None and not needed[position]):
            results[position] = None
        elif results[position] is window and inner._is_builtin and _is_untracked():
            results[position] = tape_ops.clone(grad)  # as after `view += x`, which changes no gradient
        else:
            part = results[position]
            results[position] = self._placement.splice(grad, part if part is None else tape_ops.dense(part))
        return results

    def _release(self) -> None:
        self._freed = True
        self._inner._release()


class SelfAssignment(Node):
    """A base's history after a view was copied onto itself: a `CopySlices` that has nothing to do."""

    __slots__ = ()

    def __init__(self, edge: Edge | None, base: TensorType) -> None:
        super().__init__((edge,), (base,))

    name = CopySlices.name

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        return grads


class NotImplementedNode(Node):
    """The history of an op that has no derivative. Only a gradient that reaches it is an error."""

    __slots__ = ("_op",)

    def __init__(self, op: str, edges: Sequence[Edge | None], output: TensorType) -> None:
        super().__init__(edges, (output,))
        self._op = op

    def name(self) -> str:
        return "torch::autograd::NotImplemented"

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        raise RuntimeError(f"derivative for {self._op} is not implemented")


# The names that users see in a printed tensor.
SelfAssignment.__name__, NotImplementedNode.__name__ = "CopySlices", "NotImplemented"
