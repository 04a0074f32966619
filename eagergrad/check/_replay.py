"""A recorded forward pass as a pure JAX function, which uses no backward formula.

Each node becomes its forward kernel, and a Function becomes the ops of its `forward`. Every kernel receives
the values that it had on the tape, and only derivatives flow from one to the next. So gradients stop
exactly where the tape stops them, branches and random draws stay as they were, and rounding cannot build up.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._autograd import primitives
from eagergrad._autograd.function import BackwardCFunction
from eagergrad._autograd.modes import no_grad
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.view_nodes import AsStridedBackward0, CopySlices, SelfAssignment
from eagergrad._autograd.views import MultiViewNode, ViewNode
from eagergrad._backend.scopes import x64
from eagergrad._core import host
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase, wrap
from eagergrad._core.trace import TraceScope
from eagergrad.check import _isolation
from eagergrad.check._compare import Arrays, Tolerance
from eagergrad.check._passes import Probe, Results, Unavailable, jax_derivatives, summary, to_host
from eagergrad.check._recorder import Call, Recorder, as_tuple, op_of
from eagergrad.check._rewriters import Unfolding
from eagergrad.check._sites import at
from eagergrad.check._tape import Run, intercepted

# For each edge of a node, a traced array whose values are ignored and whose derivative is used, or None;
# likewise for each output.
Carriers = Sequence[Any]


@jax.custom_jvp
def _with_derivative_of(values: Any, carrier: Any) -> Any:
    """The values of one array with the derivative of another."""
    return values


@_with_derivative_of.defjvp
def _with_derivative_of_jvp(primals: Any, tangents: Any) -> Any:
    return _with_derivative_of(*primals), tangents[1]


def type_at(edge: Edge | None) -> TensorType:
    assert edge is not None
    type = edge[0]._input_metadata[edge[1]]
    assert type is not None
    return type


def graph_of(roots: Iterable[Edge | None]) -> list[Node]:
    """The nodes that the roots reach, each after those that it reads."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        edge = pending.pop()
        if edge is not None and edge[0] not in found:
            found.add(edge[0])
            pending += edge[0]._edges
    return sorted(found, key=lambda node: (bool(node._edges), node._sequence))


def _tensor(array: Any, type: TensorType) -> Any:
    return wrap(array, type.device)


def _forward(node: Node, carriers: Carriers, recorder: Recorder) -> Carriers:
    if isinstance(node, ViewNode | MultiViewNode):
        view, source, arguments = node._call
        return [host.export(each) for each in as_tuple(view(_tensor(carriers[0], source), *arguments))]
    if isinstance(node, AsStridedBackward0):
        return [host.export(node._placement.to_view(_tensor(carriers[0], node._placement.base.type)))]
    if isinstance(node, SelfAssignment):
        return carriers
    if isinstance(node, CopySlices):
        return _write_through_view(node, list(carriers), recorder)
    call = _isolation.call_of(node, recorder)
    if isinstance(node, BackwardCFunction):
        return _function_forward(node, call, carriers)
    operands = [
        operand if carrier is None else _tensor(_with_derivative_of(host.export(operand), carrier), operand._spec.type)
        for operand, carrier in zip(call.operands, carriers, strict=True)
    ]
    results = zip(call.target.run(operands, dict(call.options))[1], node._input_metadata, strict=False)
    # In place, the result is cast to the dtype of its target.
    return [host.export(primitives.convert(result, type.dtype, type.device)) for result, type in results if type]


def _write_through_view(node: CopySlices, carriers: list[Any], recorder: Recorder) -> Carriers:
    placement, position = node._placement, node._position
    base: Any = primitives.full(placement.base.type, 0)
    if carriers[position] is not None:
        base = _tensor(carriers[position], placement.base.type)
        carriers[position] = host.export(placement.to_view(base))
    part = _forward(node._inner, carriers, recorder)[0]
    return [host.export(placement.splice(base, None if part is None else _tensor(part, placement.view.type)))]


def unfolded(node: Node, call: Call) -> Run:
    """A run of a Function's `forward` with its ops on the tape."""
    name = f"{call.target.__name__}.forward"
    if call.target.__module__.startswith("eagergrad._ops.sparse"):
        raise Unavailable(f"JAX cannot follow {name}, which serves sparse tensors")
    if call.unfolded is None:
        try:
            call.unfolded = Run(_isolation.subject_of(node, call), order=0, rewriters=[Unfolding()])
        except Exception as error:  # the user's code may do anything that only works without a tape
            raise Unavailable(f"JAX cannot follow {name} ({summary(error)})") from error
    run = call.unfolded
    if run.python_reads:
        raise Unavailable(f"JAX cannot follow {name}, which reads values into Python{at(run.python_reads[0])}")
    check_repeats(call, run)
    return run


def check_repeats(call: Call, run: Run) -> None:
    outputs = {_isolation.output_name(n): to_host(t) for n, t in enumerate(call.outputs) if isinstance(t, TensorBase)}
    if not outputs.keys() <= run.results[0].keys() or Tolerance(dtype=run.dtype).differences(outputs, run.results[0]):
        raise Unavailable(f"{call.target.__name__}.forward gives other values when it runs again")


def _function_forward(node: Node, call: Call, carriers: Carriers) -> Carriers:
    names = _isolation.input_names(node, call)
    inputs = {name: carrier for name, carrier in zip(names, carriers, strict=True) if carrier is not None}
    outputs = _run_forward(unfolded(node, call), inputs)
    return [outputs.get(_isolation.output_name(number)) for number in range(len(node._input_metadata))]


def _run_forward(run: Run, inputs: dict[str, Any]) -> dict[str, Any]:
    arrays: dict[Edge | None, Any] = {run.inputs[name]: array for name, array in inputs.items()}
    for node in graph_of(run.roots.values()):
        carriers = [arrays.get(edge) for edge in node._edges]
        if any(carrier is not None for carrier in carriers):
            outputs = _forward(node, carriers, run.recorder)
            arrays.update({(node, number): output for number, output in enumerate(outputs) if output is not None})
    return {name: arrays[edge] for name, edge in run.roots.items() if edge in arrays}


@contextlib.contextmanager
def _replaying() -> Iterator[None]:
    try:
        with x64(True), TraceScope(), no_grad(), intercepted():
            yield
    except (NotImplementedError, ValueError) as error:  # how JAX refuses a primitive or a loop
        raise Unavailable(f"JAX cannot differentiate the forward pass ({summary(error)})") from error


def _derivatives(forward: Callable[[Any], Any], edges: dict[str, Any], probe: Probe, order: int) -> Arrays:
    with _replaying():
        primals = {name: np.zeros(type_at(edge).shape, type_at(edge).dtype._numpy) for name, edge in edges.items()}
        return jax_derivatives(forward, primals, probe, order)


def reference(run: Run) -> Results:
    """`jax.vjp` through a whole forward pass. Its outputs are the tape's own, so it has none to compare."""
    forward = functools.partial(_run_forward, run)
    return [{}, *(_derivatives(forward, run.inputs, run.probe, order) for order in range(1, run.order + 1))]


def node_gradients(node: Node, names: dict[str, int], cotangents: Arrays, recorder: Recorder) -> Arrays:
    """`jax.vjp` through one node, for the edges that `names` gives by position."""

    def forward(inputs: dict[str, Any]) -> dict[str, Any]:
        by_position = {position: inputs[name] for name, position in names.items()}
        outputs = _forward(node, [by_position.get(position) for position in range(len(node._edges))], recorder)
        return {_isolation.output_name(number): each for number, each in enumerate(outputs) if each is not None}

    return _derivatives(forward, {name: node._edges[p] for name, p in names.items()}, Probe(cotangents), 1)


def kink_of(node: Node, recorder: Recorder) -> str | None:
    """The explanation of a declared kink on which the node, or an op inside its Function, sits."""
    op, call = op_of(node), recorder.calls.get(node)
    if call is not None and isinstance(call.unfolded, Run):
        inner = (kink_of(each, call.unfolded.recorder) for each in list(call.unfolded.recorder.calls))
        return next(filter(None, inner), None)
    if op is None or op.kink is None:
        return None
    backward, operands = node._recipe.backward, _isolation.call_of(node, recorder).operands  # type: ignore[attr-defined]
    with _replaying():
        arrays = [host.export(each) if isinstance(each, TensorBase) else each for each in operands]
        promoted = [backward.signature.promote(position, array) for position, array in enumerate(arrays)]
        results = dict(enumerate(backward.signature.forward(promoted)))
        is_there = np.any(np.asarray(backward.call(op.kink.at, (), dict(enumerate(promoted)), results)))
    return op.kink.explanation if is_there else None
