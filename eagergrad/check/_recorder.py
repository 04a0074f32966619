"""Watch a forward pass, and keep for each node what is needed to run it again."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from eagergrad._autograd.function import FunctionCall
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.leaves import DETACH
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import Interceptor, is_recording, state
from eagergrad._autograd.node import Node
from eagergrad._autograd.op import Op
from eagergrad._autograd.op_node import OpNode
from eagergrad._autograd.view_nodes import CopySlices
from eagergrad._backend import dtypes
from eagergrad._core import random
from eagergrad._core.tensor import TensorBase, make, new_counter
from eagergrad.check._sites import Site, at, locate


def snapshot(value: Any) -> Any:
    """A tensor that keeps these values whatever is written later. It costs no copy."""
    if not isinstance(value, TensorBase) or value.is_sparse:
        return value
    return make(value._storage.copy(), value._spec, value._offset, new_counter())


def as_tuple(returned: Any) -> tuple[Any, ...]:
    return returned if isinstance(returned, tuple) else (returned,)


@dataclasses.dataclass
class Call:
    """The forward call behind a node."""

    target: Any  # an Op, or a Function's class
    operands: Sequence[Any]
    options: Mapping[str, Any]
    outputs: Sequence[Any] = ()
    random_state: tuple[int, int] | None = None
    interceptors: tuple[Interceptor, ...] = ()  # autocast, say, around a Function
    incoming: Sequence[tuple[int, Any]] = ()  # a Function's gradients by id, before its backward could write to them
    unfolded: Any = None  # the Run of a Function's forward with its ops on the tape, once the replay has needed it


class Origin(NamedTuple):
    site: Site | None = None
    module: str | None = None


class Cut(NamedTuple):
    """A place where the user stops gradients on purpose."""

    how: str
    site: Site | None

    def __str__(self) -> str:
        return self.how + at(self.site)


class Recorder:
    """An interceptor. It goes below all others, so that it sees the operands that the kernels see."""

    def __init__(self, modules: Mapping[int, str] | None = None) -> None:
        self.calls: weakref.WeakKeyDictionary[Node, Call] = weakref.WeakKeyDictionary()
        self.origins: weakref.WeakKeyDictionary[Node, Origin] = weakref.WeakKeyDictionary()
        self.dtypes: set[dtypes.dtype] = set()
        self.cuts: list[Cut] = []
        self.depth = 0  # of calls in progress
        self._modules = modules or {}

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if state.task is not None and not state.grad_enabled and isinstance(op, Op):
            # Any interceptor makes nodes recompute their residuals. The path to check is the one without.
            options = {name: value for name, value in options.items() if name != "recompute"}
        is_tracked = any(map(requires_grad, operands))
        call = self._begin(op, operands, options) if is_tracked and is_recording() else None
        first_new = Node((), ())._sequence
        self.depth += 1
        try:
            returned = op(*operands, **options)
        finally:
            self.depth -= 1
        floating = [each for each in as_tuple(returned) if isinstance(each, TensorBase) and each.dtype._differentiable]
        self.dtypes.update(each.dtype for each in (*operands, *floating) if isinstance(each, TensorBase))
        if is_tracked and floating and not self.depth and (op is DETACH or not is_recording()):
            self.note_cut("detach" if op is DETACH else "no_grad")
        if is_tracked and is_recording() and op is not DETACH:
            self._finish(op, call, returned, _new_nodes(floating, first_new))
        return returned

    def note_cut(self, how: str) -> None:
        self.cuts.append(Cut(how, locate({})[0]))

    def _begin(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Call | None:
        kept = [snapshot(operand) for operand in operands]
        if isinstance(op, Op):
            return Call(op, kept, {name: value for name, value in options.items() if name != "out"})
        if not isinstance(op, FunctionCall):
            return None  # a view's node knows its own call
        generator = random.default_generator
        others = tuple(each for each in op.interceptors if not isinstance(each, Recorder | Rewriter))
        return Call(op.function, kept, options, random_state=(generator._seed, generator._draws), interceptors=others)

    def _finish(self, op: Any, call: Call | None, returned: Any, nodes: Iterator[Node]) -> None:
        origin = Origin(*locate(self._modules))
        for node in nodes:
            self.origins.setdefault(node, origin)
            is_own = node is op.ctx if isinstance(op, FunctionCall) else op_of(node) is op
            if call is not None and is_own:
                call.outputs = [snapshot(each) for each in as_tuple(returned)]
                self.calls[node] = call
                if isinstance(op, FunctionCall):
                    node.register_prehook(_KeepIncomingGradients(call))


class _KeepIncomingGradients:
    """A pre-hook that copies a Function's gradients into its call, and changes none."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def __call__(self, grads: Sequence[Any]) -> None:
        self.call.incoming = [(id(grad), snapshot(grad)) for grad in grads]


def has_user_hooks(node: Node) -> bool:
    """Whether the user's code may replace a gradient on its way into or out of the node."""
    variable = getattr(node, "variable", None)
    if isinstance(variable, TensorBase) and variable._autograd_meta.hooks:
        return True
    hooks = node._hooks
    if hooks is None:
        return False
    before = [hook for hook in hooks.pre.values() if not isinstance(hook, _KeepIncomingGradients)]
    return bool(before or hooks.post or any(hooks.tensor.values()))


def op_of(node: Node) -> Op | None:
    return node._recipe.backward.op if isinstance(node, OpNode) else None


def unwrapped(node: Node) -> Node:
    """The node of the op itself, where a write through a view has wrapped it."""
    return node._inner if isinstance(node, CopySlices) else node


def _new_nodes(results: Sequence[TensorBase], first_new: int) -> Iterator[Node]:
    """The nodes that one call made. Reads the metas directly, so that no view rebuilds its history for it."""
    holders = [
        holder
        for each in results
        if each._autograd_meta
        for holder in (each, each._autograd_meta.base)
        if holder is not None
    ]
    pending = [holder._autograd_meta.grad_fn for holder in holders if holder._autograd_meta is not None]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen and node._edges and node._sequence > first_new:
            seen.add(node)
            yield node
            pending += [unwrapped(node), *(edge[0] for edge in node._edges if edge is not None)]


class Rewriter:
    """An interceptor of the checker's own that changes what the user's code computes."""

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def before_write(self, tensor: TensorBase) -> None:
        """Called for every write, also for one that no op makes, such as batch norm's to its running mean."""


def writes_first_operand(options: Mapping[str, Any]) -> bool:
    return options.get("out") is IN_PLACE
