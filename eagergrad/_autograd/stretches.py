"""Run a stretch of hook-free nodes as one program, which saves a launch per node.

This is only ever a shortcut. A node that would raise, or that anything watches, ends the stretch and
runs alone, and barriers between the steps keep XLA from changing their arithmetic.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from jax import lax

from eagergrad._autograd.accumulate import AccumulateGrad
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.steps import Needed, Step, describer_of
from eagergrad._backend import compiler
from eagergrad._core import batches
from eagergrad._core.kernel import Kernel, SparseOperandError
from eagergrad._core.tensor import TensorBase

SHORTEST = 6
# Past the usual length, a stretch ends where its first step comes round again. The stretches of a
# loop are then alike, and share one program.
_USUAL, _LONGEST = 64, 128
# What a stretch's nodes have saved is freed only at its end, so the sum of their sizes is bounded too.
_MOST_ELEMENTS = 2**22
# A whole pass this short joins the batch of its forward ops, whose saved results then never leave the program.
_MOST_BATCHED = 32
# A process compiles this many nodes at first sight, so that a loop compiles nothing after its first step.
# Graphs that keep changing would use that up for nothing: from then on, a stretch has to earn its program.
_ALLOWANCE = 1024
_SIGHTINGS_TO_EARN = 200

# For each node: its step, the slots of the gradients that it takes, and the slot of each that it gives.
Wiring = tuple[tuple[Step, tuple[int, ...], tuple[int | None, ...]], ...]


class _Program:
    """Takes the gradient that each slot holds at the start, then the steps' operands. Returns those of `exits`."""

    allowance = _ALLOWANCE

    def __init__(self, wiring: Wiring) -> None:
        taken = {slot for _, takes, _ in wiring for slot in takes}
        given = {slot for _, _, gives in wiring for slot in gives if slot is not None}
        self.exits = exits = sorted(given - taken)
        slot_count = len(taken | given)

        def stretch(*values: Any) -> list[Any]:
            slots, operands = list(values[:slot_count]), iter(values[slot_count:])
            for step, takes, gives in wiring:
                grads = step([slots[slot] for slot in takes], operands)
                for slot, grad in zip(gives, grads, strict=True):
                    if slot is not None:
                        grad = grad if step.only_moves else lax.optimization_barrier(grad)
                        slots[slot] = grad if slots[slot] is None else lax.optimization_barrier(slots[slot] + grad)
            return [slots[slot] for slot in exits]

        options = dict(option for step, _, _ in wiring for option in step.cpu_options) | dict(compiler.KEEP_BARRIERS)
        self.kernel = Kernel("backward", stretch, cpu_options=tuple(options.items()))
        self.wait = 0 if len(wiring) <= _Program.allowance else _SIGHTINGS_TO_EARN
        _Program.allowance -= 0 if self.wait else len(wiring)


_program = functools.lru_cache(maxsize=256)(_Program)


def run(
    order: Sequence[Node],
    start: int,
    pending: dict[Edge, Any],
    captured: Collection[Node],
    needed_by: Callable[[Node], Needed] | None,
) -> tuple[Sequence[Node], Sequence[Node]]:
    """Split the next nodes of `order` into those that have now run, and those that the engine must run next."""
    nodes: list[Node] = []
    sinks: list[Any] = []  # they give no gradients, so they can wait until the stretch has run
    wiring: list[Any] = []
    operands: list[Any] = []
    slots: dict[Edge, int] = {}
    device, size = None, 0
    for index in range(start, len(order)):
        node = order[index]
        if node._hooks is not None:
            break
        kind: Any = type(node)
        if kind is AccumulateGrad:
            if not _can_wait(node):
                break
            sinks.append(node)
            continue
        describe, slot = describer_of(kind), slots.get((node, 0))
        if describe is None or node in captured or (slot is None and (node, 0) not in pending):
            break
        count = len(operands)
        step = describe(node, needed_by and needed_by(node), operands)
        types: Any = node._input_metadata
        device = device or types[0].device
        gives = None
        if step is not None and types[0].device is device:
            size += step.size
            # A tail too short to be a stretch stays with this one.
            is_long = (len(wiring) >= _USUAL and len(order) - index > 2 * SHORTEST) or size > _MOST_ELEMENTS // 2
            if not (is_long and _is_complete(wiring, size, step)):
                gives = _slots_of(node._edges, step.gives, slots)
        if gives is None:
            del operands[count:]
            break
        if slot is not None and len(types) == 1:
            wiring.append((step, (slot,), gives))
        else:
            takes = tuple([slots.setdefault((node, number), len(slots)) for number in range(len(types))])
            wiring.append((step, takes, gives))
        nodes.append(node)
    if len(nodes) > _MOST_BATCHED or len(nodes) + len(sinks) < len(order):
        batches.flush()
    if len(nodes) >= SHORTEST and _launch(tuple(wiring), list(slots), operands, pending, sinks):
        return nodes, sinks
    return (), order[start : start + (len(nodes) + len(sinks) or 1)]


def _is_complete(wiring: Sequence[Any], size: int, next_step: Step) -> bool:
    return size > _MOST_ELEMENTS or len(wiring) >= _LONGEST or (len(wiring) >= SHORTEST and next_step is wiring[0][0])


def _can_wait(sink: Any) -> bool:
    """Whether it will neither run the user's code nor raise."""
    leaf = sink.variable
    meta, expected = leaf._meta, sink._input_metadata[0]
    if meta.hooks or meta.post_accumulate_hooks or meta.grad_fn is not None or leaf._spec.type is not expected:
        return False
    return meta.grad is None or (meta.grad._spec.type is expected and meta.grad._counter is not None)


def _slots_of(edges: Sequence[Edge | None], types: Sequence[Any], slots: dict[Edge, int]) -> tuple[Any, ...] | None:
    """Where each gradient goes; or None, with `slots` as it was, if one would not pass validation."""
    count = len(slots)
    gives: list[int | None] = []
    for position, edge in enumerate(edges):
        if edge is None or types[position] is None:
            gives.append(None)
        elif edge[0]._input_metadata[edge[1]] is types[position]:
            gives.append(slots.setdefault(edge, len(slots)))
        else:
            while len(slots) > count:
                slots.popitem()
            return None
    return tuple(gives)


def _launch(wiring: Wiring, edges: list[Edge], operands: list[Any], pending: dict[Edge, Any], sinks: list[Any]) -> bool:
    program = _program(wiring)
    if program.wait:
        program.wait -= 1
        return False
    # Adding to a `.grad` that a node has saved must come first, and make that node raise.
    written = {sink.variable._meta.grad._storage for sink in sinks if sink.variable._meta.grad is not None}
    if written and any(isinstance(each, TensorBase) and each._storage in written for each in operands):
        return False
    try:
        _, results = program.kernel.run([*map(pending.get, edges), *operands], {})
    except SparseOperandError:
        return False
    for edge in edges:
        pending.pop(edge, None)
    for slot, result in zip(program.exits, results, strict=True):
        pending[edges[slot]] = result
    return True
