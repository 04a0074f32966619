"""The values that a function computes on the tape, with their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eagergrad._autograd import history
from eagergrad._autograd.function import FunctionCall
from eagergrad._autograd.modes import no_grad
from eagergrad._autograd.node import Edge
from eagergrad._autograd.op import Op
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase
from eagergrad.check._compare import Array
from eagergrad.check._jaxpr import Evaluation
from eagergrad.check._passes import to_host
from eagergrad.check._recorder import Call, Rewriter, as_tuple, snapshot
from eagergrad.check._rewriters import InFloat64
from eagergrad.check._sites import locate
from eagergrad.check._subject import Subject
from eagergrad.check._tape import Run, intercepted
from eagergrad.check._values import Graph, Value


def _dense_tensors(values: Sequence[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, TensorBase) and not each.is_sparse]


class _ValueLog(Rewriter):
    """Keeps the results of each op. Data flows from op to op through storages, so views need no entry."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.values: list[Value] = []
        self.edges: dict[Value, Edge | None] = {}
        self.latest: dict[Storage, Value] = {}
        self.written_after: dict[Storage, Value] = {}  # by no op, so the last op before the write stands for it
        self._functions = 0  # whose forward is running

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self.values:
            for name, tensor in self.subject.tensors.items():
                is_input = name in self.subject.input_names
                value = Value(snapshot(tensor), "input", source=name, from_input=is_input)
                self.latest[tensor._storage] = self._keep(value, tensor)
        is_function = isinstance(op, FunctionCall)
        if not is_function and not isinstance(op, Op):
            return op(*operands, **options)
        site, module = locate(self.subject.module_names)
        place = Value(None, op.name, (), [site] if site else [], module)
        parents = [self._read(tensor, place) for tensor in _dense_tensors(operands)]
        call = Call(op, [snapshot(each) for each in operands], {k: v for k, v in options.items() if k != "out"})
        self._functions += is_function
        try:
            returned = op(*operands, **options)
        finally:
            self._functions -= is_function
        for tensor in _dense_tensors(as_tuple(returned)):
            # A write to part of a storage leaves the rest as it was.
            earlier = [self.latest[tensor._storage]] if tensor._storage in self.latest else []
            value = Value(snapshot(tensor), op.name, parents + earlier, place.sites, module, call=call)
            self.latest[tensor._storage] = self._keep(value, tensor)
            self.written_after.pop(tensor._storage, None)
        return returned

    def before_write(self, tensor: TensorBase) -> None:
        if self.values:
            self.written_after[tensor._storage] = self.values[-1]

    def _keep(self, value: Value, tensor: Any) -> Value:
        value.tracked, value.hidden = tensor.requires_grad, self._functions > 0
        value.from_leaf = tensor.dtype._differentiable and (value.from_leaf or value.tracked)
        self.edges[value] = history.gradient_edge(tensor) if value.tracked else None
        self.values.append(value)
        return value

    def _read(self, tensor: Any, place: Value) -> Value:
        """The value of an operand. A slice, or the whole of what was written in parts, is a new one."""
        stored = self.latest.get(tensor._storage)
        if stored is None:
            stored = self.latest[tensor._storage] = self._keep(Value(snapshot(tensor), "constant"), tensor)
        if (writer := self.written_after.pop(tensor._storage, None)) is not None:
            value = Value(snapshot(tensor), writer.operation, [stored, writer], writer.sites, writer.layer)
            stored = self.latest[tensor._storage] = self._keep(value, tensor)
        if stored.array.numel() == tensor.numel():
            return stored
        return self._keep(Value(snapshot(tensor), "slice", [stored], place.sites, place.layer), tensor)


def tape_graph(run: Run, order: int, change: Rewriter | None = None) -> Graph:
    """Repeat a run, with `change` applied to its ops. At order 1 the values have gradients."""
    log = _ValueLog(run.subject)
    rewriters = (*run.rewriters, *([change] if change else []), log)
    run = Run(run.subject, run.probe, order, wide=run.wide, recorded=order > 0, rewriters=rewriters)
    grads = {(visit.node, number): grad for visit in run.visits for number, grad in enumerate(visit.grads)}
    for value in log.values:
        value.array = to_host(value.array)
        if order and value.source in run.results[1]:
            value.gradient = run.results[1][value.source]
        elif (grad := grads.get(log.edges[value])) is not None:  # type: ignore[arg-type]
            value.gradient = to_host(grad)
    outputs = {}
    for name, array in run.results[0].items():
        last, writer = (each.get(run.output_storages[name]) for each in (log.latest, log.written_after))
        if last is None or writer is not None or last.size != array.size:
            place, parents = writer or last or Value(None, "output"), [each for each in (last, writer) if each]
            last = Value(array, place.operation, parents, place.sites, place.layer, hidden=True)
            log.values.append(last)
        outputs[name] = last
    return Graph(log.values, outputs)


def results_of_call(call: Call) -> list[Array]:
    """One op again, in float64."""
    with intercepted(InFloat64()), no_grad():
        return [to_host(each) for each in as_tuple(call.target(*call.operands, **call.options))]


def intermediates(value: Value) -> Sequence[Value]:
    """The values inside the kernel that computed this one, such as a norm's variance or attention's scores."""
    call = value.call
    if call is None or not isinstance(call.target, Op):
        return ()
    with intercepted(), no_grad():
        operands = [InFloat64.widen(each) for each in call.operands]
        signature = call.target.run(operands, dict(call.options))[0].signature
    given = {str(p): Value(to_host(each), "input") for p, each in enumerate(operands) if isinstance(each, TensorBase)}

    def forward(arrays: dict[str, Any]) -> dict[str, Any]:
        promoted = [signature.promote(p, arrays.get(str(p), each)) for p, each in enumerate(operands)]
        return {str(number): each for number, each in enumerate(signature.forward(promoted))}

    return Evaluation(forward, given, wide=True).graph.values
