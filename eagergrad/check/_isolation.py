"""One node's forward call as a subject of its own."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from eagergrad._autograd import primitives
from eagergrad._autograd.accumulate import AccumulateGrad
from eagergrad._autograd.function import BackwardCFunction, Function
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Node
from eagergrad._autograd.op import Op
from eagergrad._autograd.op_node import OpNode
from eagergrad._autograd.saved import SavedTensor
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase
from eagergrad.check._passes import Unavailable
from eagergrad.check._recorder import Call, Recorder, as_tuple, snapshot
from eagergrad.check._subject import Subject

# Their derivatives depend on no value, so any operands will do.
_LINEAR = (primitives.ADD, primitives.CLONE, primitives.CONVERT, primitives.COPY, primitives.SUM_TO_SHAPE)


def output_name(number: int) -> str:
    return f"output[{number}]"


def call_of(node: Node, recorder: Recorder) -> Call:
    """The recorded call; or, for a node that the recorder missed, the call as far as the node has saved it."""
    call = recorder.calls.get(node)
    if call is None:
        call = _saved_op_call(node) if isinstance(node, OpNode) else _saved_function_call(node)
    if call is None:
        raise Unavailable(f"the forward call behind {node.name()} was not recorded, and it saved too little")
    if any(isinstance(each, TensorBase) and each.is_sparse for each in (*call.operands, *call.outputs)):
        raise Unavailable(f"{node.name()} works on sparse tensors")
    recorder.calls[node] = call
    return call


def _saved_op_call(node: OpNode) -> Call | None:
    op, signature = node._recipe.backward[:2]
    saved = dict(zip(node._recipe.saves.operands, node._saved or (), strict=False))
    operands = []
    for position, type in enumerate(signature.operands):
        if position in saved:
            kept = saved[position]
            operands.append(snapshot(kept.values(node)) if isinstance(kept, SavedTensor) else kept)
        elif type is None:
            operands.append(None)
        elif op in _LINEAR:
            operands.append(primitives.full(type, 0) if isinstance(type, TensorType) else type(0))
        else:
            return None
    return Call(op, operands, dict(signature.options))


def _saved_function_call(node: Node) -> Call | None:
    if not isinstance(node, BackwardCFunction) or not all(node._is_tensor):
        return None
    saved = {each._edge: each for each in node._saved or () if each is not None and each._edge is not None}
    operands = []
    for edge in node._edges:
        if edge is not None and edge in saved:
            operands.append(snapshot(saved[edge].values(node)))
        elif edge is not None and isinstance(edge[0], AccumulateGrad):
            operands.append(snapshot(edge[0].variable))
        else:
            return None
    return Call(node._forward_cls, operands, {})


def _positions(call: Call) -> list[int]:
    """The operand behind each edge: a Function has edges only for its tensors."""
    return [p for p, each in enumerate(call.operands) if isinstance(call.target, Op) or isinstance(each, TensorBase)]


def input_names(node: Node, call: Call | None) -> list[str]:
    """What to call each edge of the node."""
    if call is None:
        return [f"input {position}" for position in range(len(node._edges))]
    if isinstance(call.target, Op):
        names = [name for name in call.target.operand_names if name != call.target.variadic]
    else:
        parameters = inspect.signature(call.target.forward).parameters.values()
        takes_ctx = call.target.setup_context is Function.setup_context
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD][takes_ctx:]
    return [f"input {p}" + (f" ({names[p]})" if p < len(names) else "") for p in _positions(call)]


def subject_of(node: Node, call: Call, needed: Sequence[int] | None = None) -> Subject:
    """The call alone, on leaves that have its operands' values. Those of the `needed` edges require grad."""
    needed = [number for number, edge in enumerate(node._edges) if edge is not None] if needed is None else needed
    operands = [snapshot(operand) for operand in call.operands]
    tensors = {}
    for number, (name, position) in enumerate(zip(input_names(node, call), _positions(call), strict=True)):
        if isinstance(operands[position], TensorBase):
            tensors[name] = operands[position].requires_grad_(number in needed)

    def run_alone(*leaves: Any) -> tuple[Any, ...]:
        if isinstance(call.target, Op):
            return as_tuple(call.target(*leaves, **call.options))
        copies = [primitives.clone(each) if isinstance(each, TensorBase) else each for each in leaves]  # to write to
        state.interceptors += call.interceptors  # the run restores them
        return as_tuple(call.target.apply(*copies, **call.options))

    return Subject(run_alone, tuple(operands), tensors, call.random_state or (0, 0))
