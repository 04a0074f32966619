"""The backward pass: an iterative walk in which a node runs once all its gradients have arrived."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from eagergrad._autograd import anomaly, hooks
from eagergrad._autograd.accumulate import AccumulateGrad, accumulate
from eagergrad._autograd.input_buffer import InputBuffer
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.validation import validate
from eagergrad._core import host, trace

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient

_task_ids = itertools.count()
_PASSES_PER_STACK = 30  # nested backward passes take ten or more Python frames each

# Called as `observer(node, grad_outputs, grad_inputs)` after each node, before its saved tensors are freed.
observers: list[Callable[[Node, list[Gradient], list[Gradient]], None]] = []


class GraphTask:
    """One call of `backward` or `grad`. All its state is here, so a failed pass leaves nothing behind.

    Without `inputs`, every node runs. With them, only those on a path to an input do. The gradients
    that reach the inputs are then captured, or with `accumulate`, left to the inputs' own nodes.
    """

    def __init__(self, roots: Sequence[Edge], inputs: Sequence[Edge] | None, *, accumulate: bool, keep_graph: bool):
        self.id = next(_task_ids)
        self.roots, self.keep_graph, self.accumulates = roots, keep_graph, accumulate
        self.running: Node | None = None
        self.outer: GraphTask | None = state.task  # the pass that this one runs inside
        self.depth: int = 1 if state.task is None else state.task.depth + 1
        self.is_complete: bool = inputs is None and runs_every_node()
        self.callbacks: list[Callable[[], object]] = []
        self.captured: list[Gradient] = [None] * len(inputs or ())
        self._dependencies = _count_dependencies(roots)
        self._captures: dict[Node, list[tuple[int, int]]] = {}
        self._executed: set[Node] | None = None
        if inputs is not None:
            for index, (node, output_nr) in enumerate(inputs):
                self._captures.setdefault(node, []).append((index, output_nr))
            self._executed = _ancestors(self._dependencies, self._captures)
            if accumulate:
                self._executed.update(self._captures)
                self._captures = {}

    def will_reach(self, node: Node | None) -> bool:
        """Whether this pass delivers gradients to the node."""
        is_wanted = self._executed is None or node in self._executed or node in self._captures
        return is_wanted and node in self._dependencies

    def run(self, grads: list[Gradient], create_graph: bool) -> None:
        # A JAX trace belongs to its thread, so traced code has to make do with one stack.
        if self.depth % _PASSES_PER_STACK or trace.local.scope is not None:
            self._run(grads, create_graph)
        else:
            _on_fresh_stack(lambda: self._run(grads, create_graph))

    def _run(self, grads: list[Gradient], create_graph: bool) -> None:
        outer = state.task, state.grad_enabled, state.saved_tensor_hooks  # a hook may enter some and never leave
        state.task, state.grad_enabled = self, create_graph
        try:
            self._walk(validate(None, self.roots, grads))
            self.running = None
            for callback in self.callbacks:  # a callback may queue another
                callback()
        except Exception:
            if anomaly.enabled and self.running is not None:
                anomaly.warn_about(self.running)
            raise
        finally:
            state.task, state.grad_enabled, state.saved_tensor_hooks = outer

    def _walk(self, seeds: list[Gradient]) -> None:
        buffer = InputBuffer()
        buffer.send(None, self._wanted(self.roots), seeds)
        executed, captures, is_watched = self._executed, self._captures, bool(observers or anomaly.enabled)
        for node in self._execution_order():
            self.running = node
            edges = node._edges
            if is_watched or node._hooks is not None or not node._is_builtin or not edges or node in captures:
                self._visit(node, buffer)
                is_watched = bool(observers or anomaly.enabled)
                continue
            # All that is left of `_visit` for most nodes.
            grads = buffer.take(node)
            if node._is_view and buffer.send_through(node, grads[0]):
                continue
            if executed is None:
                buffer.send(node, edges, node._apply(grads, None))
            else:
                edges = self._wanted(edges)
                buffer.send(node, edges, node._apply(grads, tuple(map(bool, edges))))
            del grads  # gradients are freed as soon as they are spent
            if not self.keep_graph:
                node._release()

    def _execution_order(self) -> list[Node]:
        """Of the nodes whose gradients have all been sent, the latest runs first, and equals in order of arrival."""
        waiting, executed, captures = self._dependencies, self._executed, self._captures
        order: list[Node] = []
        ready: list[tuple[int, int, Node]] = []
        arrivals, push, pop = itertools.count(), heapq.heappush, heapq.heappop
        edges: Sequence[Edge | None] = self.roots
        while True:
            for edge in edges:
                if edge is not None:
                    node = edge[0]
                    if waiting[node] > 1:
                        waiting[node] -= 1
                    elif executed is None or node in executed or node in captures:
                        push(ready, (-node._sequence, next(arrivals), node))
            if not ready:
                return order
            node = pop(ready)[2]
            order.append(node)
            edges = node._edges if executed is None or node in executed else ()

    def _wanted(self, edges: Sequence[Edge | None]) -> Sequence[Edge | None]:
        """The edges, with None for each whose gradient this pass has no use for."""
        executed, captures = self._executed, self._captures
        if executed is None:
            return edges
        return [edge if edge is not None and (edge[0] in executed or edge[0] in captures) else None for edge in edges]

    def _visit(self, node: Node, buffer: InputBuffer) -> None:
        buffer.settle()
        grads, executed, needed, edges = buffer.take(node), self._executed, None, self._wanted(node._edges)
        if executed is not None:
            # As in PyTorch, a captured gradient has been through the tensor's hooks only if the walk ends there.
            if node not in executed:
                grads = _call_tensor_hooks(node, grads)
            for index, output_nr in self._captures.get(node, ()):
                self.captured[index] = grads[output_nr]
            if node not in executed:
                return
            needed = tuple(map(bool, edges))
        outputs = self._evaluate(node, grads, needed)
        if outputs:
            del grads  # gradients are freed as soon as they are spent
            buffer.send(node, edges, outputs)

    def _evaluate(self, node: Node, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        if node._hooks is not None or (type(node) is AccumulateGrad and node.variable._autograd_meta.hooks):
            grads = _call_tensor_hooks(node, grads)
            if node._hooks is not None:
                grads = hooks.call_node_hooks(node._hooks.pre, grads)
        outputs = node._apply(grads, needed)
        if outputs:
            validate(node, node._edges, outputs)
        for observer in observers:
            observer(node, grads, outputs)
        if node._hooks is not None and node._hooks.post:
            shown = hooks.call_node_hooks(node._hooks.post, [outputs[p] for p in node._shown], tuple(grads))
            for position, output in zip(node._shown, shown, strict=True):
                outputs[position] = output
        if not self.keep_graph:
            node._release()
        if anomaly.enabled and anomaly.checks_nan:
            _check_for_nan(node, outputs)
        return outputs


def _on_fresh_stack(function: Callable[[], None]) -> None:
    """Run in a new thread with this one's modes, and wait, so that re-entrant passes can nest to any depth."""
    modes, inference = dict(vars(state)), trace.local.inference
    errors: list[BaseException] = []

    def work() -> None:
        vars(state).update(modes)
        trace.local.inference = inference
        try:
            function()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join()
    if errors:
        raise errors.pop()


def _count_dependencies(roots: Sequence[Edge]) -> dict[Node, int]:
    """For each node that the roots reach, how many gradients it will be sent."""
    counts: dict[Node, int] = {}
    pending: list[Sequence[Edge | None]] = [roots]
    while pending:
        for edge in pending.pop():
            if edge is not None:
                node = edge[0]
                if node in counts:
                    counts[node] += 1
                else:
                    counts[node] = 1
                    pending.append(node._edges)
    return counts


def _ancestors(nodes: dict[Node, int], targets: Iterable[Node]) -> set[Node]:
    """The nodes with a path to a target."""
    senders: dict[Node, list[Node]] = {}
    for node in nodes:
        for edge in node._edges:
            if edge is not None:
                senders.setdefault(edge[0], []).append(node)
    found: set[Node] = set()
    pending = list(targets)
    while pending:
        for sender in senders.get(pending.pop(), ()):
            if sender not in found:
                found.add(sender)
                pending.append(sender)
    return found


def _call_tensor_hooks(node: Node, grads: list[Gradient]) -> list[Gradient]:
    if isinstance(node, AccumulateGrad) and node.variable._autograd_meta.hooks:
        grads[0] = hooks.call_tensor_hooks(node.variable._autograd_meta.hooks, grads[0])
    if node._hooks is not None:
        for output_nr, table in list(node._hooks.tensor.items()):
            grads[output_nr] = hooks.call_tensor_hooks(table, grads[output_nr])
        for output_nr, reference in list(node._hooks.retained.items()):
            tensor, grad = reference(), grads[output_nr]
            if tensor is not None and grad is not None:
                accumulate(tensor, grad, in_place=False)
    return grads


def _check_for_nan(node: Node, outputs: list[Gradient]) -> None:
    for index, position in enumerate(node._shown):
        output = outputs[position]
        if output is not None and np.isnan(host.download(output._values() if output.is_sparse else output)).any():
            raise RuntimeError(f"Function '{node.name()}' returned nan values in its {index}th output.")


def runs_every_node() -> bool:
    """False inside `grad` or `backward(inputs=...)`, at any depth: an inner pass must then not fill `.grad`."""
    return state.task is None or state.task.is_complete


def queue_callback(callback: Callable[[], object]) -> None:
    """Call `callback` when the running backward pass has finished."""
    if state.task is None:
        raise RuntimeError("Final callbacks can only be installed during backward pass.")
    state.task.callbacks.append(callback)
