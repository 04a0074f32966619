"""The nodes that stand for a compiled forward pass. Their backward pass is the tape's, traced in advance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from eagergrad._autograd import history, primitives, tape_ops
from eagergrad._autograd.backward import GradientEdge, grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.modes import enable_grad, state
from eagergrad._autograd.node import Edge
from eagergrad._autograd.validation import FREED
from eagergrad._backend.scopes import x64
from eagergrad._compile import subgraphs
from eagergrad._compile.errors import Uncompilable
from eagergrad._core import host
from eagergrad._core.spec import TensorType, tensor_type
from eagergrad._core.tensor import wrap

# Up to this many outputs, each also gets a backward program of its own. Zeros in place of an
# unused output's gradient would turn an infinite derivative into NaN.
_MAX_SEPARATE_OUTPUTS = 8
# The errors of a graph whose saved tensors the step has freed or overwritten. They wait for the real backward pass.
_UNUSABLE_GRAPH = (FREED[:50], "modified by an inplace operation")


class _TracedBackward(NamedTuple):
    """A backward pass from some of a subgraph's outputs."""

    run: Any  # from residuals and those outputs' gradients, to gradients of inputs
    residuals: list[int]  # the positions of those that it reads
    reached: list[int]  # the inputs that it gives a gradient


class Differentiation:
    """The history of a program's outputs: a node for each subgraph. It is made while the forward pass is traced.

    `sources` are the inputs that require grad, and `residuals` the traced arrays that the backward passes read.
    Tensors are numbered: the sources, the outputs, and then the values that only pass from one subgraph to another.
    """

    def __init__(self, outputs: Sequence[Any], sources: Sequence[Any]) -> None:
        edges: list[Any] = [history.gradient_edge(tensor) for tensor in (*sources, *outputs)]
        if None in edges:
            raise Uncompilable("it returns a view made under no_grad, which requires grad but has no history")
        parts = subgraphs.split(edges[len(sources) :], edges[: len(sources)])
        every_edge = dict.fromkeys([*edges, *(edge for subgraph in parts for edge in subgraph.outputs)])
        numbers = {edge: number for number, edge in enumerate(every_edge)}
        self._boundary_types = [_type_of(edge) for edge in list(every_edge)[len(edges) :]]
        # Each with the numbers of its inputs, its outputs and its residuals.
        self._subgraphs: list[tuple[SubgraphBackward, list[int], list[int], list[int]]] = []
        kept: dict[int, tuple[int, Any]] = {}
        for subgraph in parts:
            arrays: list[Any] = []
            backward = SubgraphBackward(subgraph, arrays)
            positions = [kept.setdefault(id(array), (len(kept), array))[0] for array in arrays]
            # A node without inputs would leave its outputs without `requires_grad`.
            inputs = [numbers[edge] for edge in subgraph.inputs] or list(range(len(sources)))
            self._subgraphs.append((backward, inputs, [numbers[edge] for edge in subgraph.outputs], positions))
        self.residuals = [array for _, array in kept.values()]

    def attach(self, outputs: Sequence[Any], sources: Sequence[Any], residuals: Sequence[Any]) -> None:
        """Give the finished outputs their history."""
        interceptors, state.interceptors = state.interceptors, ()
        try:
            tensors = [*sources, *outputs, *map(_placeholder, self._boundary_types)]
            with enable_grad():
                for backward, inputs, made, kept in self._subgraphs:
                    finished = backward, [tensors[n] for n in made], [residuals[n] for n in kept]
                    CompiledFunction.apply(finished, *(tensors[n] for n in inputs))
        finally:
            state.interceptors = interceptors


def _type_of(edge: Edge) -> TensorType:
    type = edge[0]._input_metadata[edge[1]]
    assert type is not None
    return type


def _placeholder(type: TensorType) -> Any:
    """A tensor that takes no memory, for a value of which the outer tape needs only the type."""
    return primitives.full(tensor_type((), type.dtype, type.device), 0).expand(type.shape).detach()


class SubgraphBackward:
    """The backward programs of one subgraph. Tracing them adds what they need of the forward pass to `residuals`."""

    def __init__(self, subgraph: subgraphs.Subgraph, residuals: list[Any]) -> None:
        outputs = subgraph.outputs
        self.output_types, self.input_types = list(map(_type_of, outputs)), list(map(_type_of, subgraph.inputs))
        everything = tuple(range(len(outputs)))
        with subgraphs.isolated(subgraph) as inputs:
            # By the outputs that have a gradient. A string is the error to raise in place of that pass.
            self.passes = {everything: _trace(outputs, inputs, residuals)}
            is_unusable = isinstance(self.passes[everything], str)
            if len(outputs) > 1 and (len(outputs) <= _MAX_SEPARATE_OUTPUTS or is_unusable):
                self.passes |= {(number,): _trace([outputs[number]], inputs, residuals) for number in everything}

    def gradients(self, grads: Sequence[Any], residuals: Sequence[Any], input_count: int) -> list[Any]:
        given = tuple(number for number, each in enumerate(grads) if each is not None)
        if isinstance(self.passes.get(given), _TracedBackward) or not given:
            parts = [given] if given else []
        elif (0,) in self.passes:
            parts = [(number,) for number in given]
        else:
            parts = [tuple(range(len(grads)))]
        totals: list[Any] = [None] * input_count
        for part in parts:
            traced = self.passes[part]
            if isinstance(traced, str):
                raise RuntimeError(traced)
            grad_outputs = [
                primitives.full(self.output_types[n], 0) if grads[n] is None else tape_ops.dense(grads[n]) for n in part
            ]
            kept = [host.logical_array(residuals[position]) for position in traced.residuals]
            with x64(True):
                arrays = traced.run(kept, [host.logical_array(grad_output) for grad_output in grad_outputs])
            for number, array in zip(traced.reached, arrays, strict=True):
                term = wrap(array, self.input_types[number].device)
                totals[number] = term if totals[number] is None else primitives.ADD(totals[number], term)
        return totals


def _trace(outputs: Sequence[Edge], inputs: Sequence[Edge], residuals: list[Any]) -> _TracedBackward | str:
    reached: list[int] = []
    types = list(map(_type_of, outputs))
    roots, ends = ([GradientEdge(*edge) for edge in edges] for edges in (outputs, inputs))

    def pull_back(*grad_outputs: jax.Array) -> list[jax.Array]:
        wrapped = [wrap(grad_output, type.device) for grad_output, type in zip(grad_outputs, types, strict=True)]
        grads = grad(roots, ends, wrapped, retain_graph=True, allow_unused=True) if ends else ()
        if any(each is not None and each.is_sparse for each in grads):
            raise Uncompilable("one of its gradients is sparse, with a size that depends on values")
        reached.extend(number for number, each in enumerate(grads) if each is not None)
        return [host.logical_array(grads[number]) for number in reached]

    try:
        closed = jax.make_jaxpr(pull_back)(*(type.abstract() for type in types))
    except RuntimeError as error:
        if any(phrase in str(error) for phrase in _UNUSABLE_GRAPH):
            return str(error)
        raise
    # What the backward trace closed over is exactly what it needs from the forward one.
    jaxpr, known = closed.jaxpr, set(map(id, residuals))
    residuals += [each for each in closed.consts if id(each) not in known]
    positions = {id(each): position for position, each in enumerate(residuals)}
    run = jax.jit(lambda residuals, grad_outputs: jax.core.eval_jaxpr(jaxpr, residuals, *grad_outputs))
    return _TracedBackward(run, [positions[id(each)] for each in closed.consts], reached)


class CompiledFunction(Function):
    """The node of one subgraph. Its outputs are already computed, so `forward` only hands them back."""

    @staticmethod
    def forward(ctx: Any, finished: tuple[Any, ...], *inputs: Any) -> Any:
        ctx.subgraph, outputs, residuals = finished
        ctx.input_count = len(inputs)
        ctx.save_for_backward(*residuals)
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if state.grad_enabled:
            raise RuntimeError(
                "A compiled forward pass does not support double backward (create_graph=True) from outside. "
                "Compile the function that takes both derivatives, or leave this one eager."
            )
        return None, *ctx.subgraph.gradients(grads, ctx.saved_tensors, ctx.input_count)
