"""A step of the backward pass, and the edges between steps."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from eagergrad._autograd import anomaly
from eagergrad._autograd.hooks import NodeHooks, RemovableHandle, add_hook
from eagergrad._autograd.modes import state
from eagergrad._core.spec import TensorType

if TYPE_CHECKING:
    import weakref

    from eagergrad._autograd.meta import Gradient
    from eagergrad._autograd.view_nodes import CopySlices, Placement

# Where a gradient goes: a node, and which of its forward outputs the gradient is for.
Edge = tuple["Node", int]
N = TypeVar("N", bound="Node")

_sequence_numbers = itertools.count()


class Node:
    """Turns the gradients of an op's outputs into the gradients of its inputs.

    `_input_metadata` describes the forward outputs, which are this node's inputs; None stands for one
    that is not a tensor. `_edges` has an entry for each forward input, None if it needs no gradient.
    """

    __slots__ = ("__dict__", "__weakref__", "_edges", "_hooks", "_input_metadata", "_sequence")

    # For a node inside CopySlices, which the engine never runs itself: a weak reference to that.
    _enclosing: weakref.ref[CopySlices] | None = None
    _is_builtin = True
    _is_view = False

    def __init__(self, edges: Sequence[Edge | None], input_metadata: Sequence[TensorType | None]) -> None:
        self._edges = edges
        self._input_metadata = input_metadata
        self._hooks: NodeHooks | None = None
        self._sequence = next(_sequence_numbers)
        if anomaly.enabled:
            anomaly.annotate(self, None if state.task is None else state.task.running)

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        """One gradient or None per edge. `needed`, if given, says which of them anything will use."""
        raise NotImplementedError

    def _release(self) -> None:
        """Free what was saved for backward."""

    def _window(self) -> Placement | None:
        """For a view's node: its `Placement` in a contiguous source, unless it only rearranges that."""
        raise NotImplementedError

    def _output_edge(self, output_nr: int) -> Edge:
        """The history of a saved output."""
        enclosing = None if self._enclosing is None else self._enclosing()
        return (self, output_nr) if enclosing is None else enclosing._view_edge()

    @property
    def _only_zeroes(self) -> bool:
        """Whether its one gradient, that of its first input, is always zero."""
        return False

    @property
    def _shown(self) -> Sequence[int]:
        """The inputs that can have a gradient: users see edges, and hooks see gradients, only for these."""
        return range(len(self._edges))

    def _ensure_hooks(self) -> NodeHooks:
        if self._hooks is None:
            self._hooks = NodeHooks()
        return self._hooks

    def _sequence_nr(self) -> int:
        return self._sequence

    def name(self) -> str:
        """The node's name, such as "MulBackward0"."""
        return type(self).__name__

    def _forward_name(self) -> str:
        """How errors name the op: "Mul" for "MulBackward0", and "Mul1" for "MulBackward1"."""
        return re.sub(r"Backward0?(\d*)$", r"\1", self.name())

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """The node and output number that each gradient goes to."""
        return tuple(self._edges[position] or (None, 0) for position in self._shown)

    @functools.cached_property
    def metadata(self) -> dict[Any, Any]:
        """Free for the user's notes. Anomaly mode keeps the forward traceback here."""
        return {}

    @property
    def requires_grad(self) -> bool:
        return True

    def register_prehook(self, fn: Callable[..., Any]) -> RemovableHandle:
        """Call `fn(grad_outputs)` before the node runs; a returned tuple replaces them."""
        return add_hook(self._ensure_hooks().pre, fn)

    def register_hook(self, fn: Callable[..., Any]) -> RemovableHandle:
        """Call `fn(grad_inputs, grad_outputs)` after the node runs; a returned tuple replaces `grad_inputs`."""
        return add_hook(self._ensure_hooks().post, fn)

    def __call__(self, *grads: Gradient) -> Any:
        """Run this node alone."""
        if len(grads) != len(self._input_metadata):
            raise TypeError(f"expected {len(self._input_metadata)} arguments, got {len(grads)} instead")
        results = self._apply(list(grads), None)
        shown = tuple(results[position] for position in self._shown)
        return shown[0] if len(shown) == 1 else shown

    def __repr__(self) -> str:
        module = "" if self._is_builtin else f"{type(self).__module__}."
        return f"<{module}{type(self).__name__} object at {id(self):#x}>"


@functools.cache
def node_class(name: str, parent: type[N]) -> type[N]:
    """A subclass whose only job is its name: users read `type(t.grad_fn).__name__`."""
    return type(name, (parent,), {"__slots__": (), "__module__": "builtins"})
