"""The one node that stands for a compiled forward pass. Its backward pass is the tape's, traced in advance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from eagergrad._autograd import primitives
from eagergrad._autograd.backward import grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.modes import enable_grad, state
from eagergrad._autograd.validation import FREED
from eagergrad._backend.scopes import x64
from eagergrad._compile.errors import Uncompilable
from eagergrad._core import host
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import wrap

# Up to this many outputs, each also gets a backward program of its own. Zeros in place of an
# unused output's gradient would turn an infinite derivative into NaN.
_MAX_SEPARATE_OUTPUTS = 8
_SPENT_GRAPH = (FREED[:50], "modified by an inplace operation")


class Pullback(NamedTuple):
    """From some outputs' gradients to those of the sources that they reach."""

    run: Any
    residuals: list[int]
    reached: list[int]


class Differentiation:
    """Made inside the forward trace. `residuals` are the traced arrays that the program must keep for it."""

    def __init__(self, outputs: Sequence[Any], sources: Sequence[Any]) -> None:
        self.residuals: list[Any] = []
        self.output_types: list[TensorType] = [output._spec.type for output in outputs]
        self.source_types: list[TensorType] = [source._spec.type for source in sources]
        everything = tuple(range(len(outputs)))
        # A string is the error to raise, if the step has spent that part of its graph.
        self.pullbacks = {everything: self._trace(outputs, sources)}
        if len(outputs) > 1 and (len(outputs) <= _MAX_SEPARATE_OUTPUTS or isinstance(self.pullbacks[everything], str)):
            self.pullbacks |= {(number,): self._trace([outputs[number]], sources) for number in everything}

    def _trace(self, outputs: Sequence[Any], sources: Sequence[Any]) -> Pullback | str:
        reached: list[int] = []

        def pull_back(*seeds: jax.Array) -> list[jax.Array]:
            wrapped = [wrap(seed, output.device) for seed, output in zip(seeds, outputs, strict=True)]
            grads = grad(outputs, sources, wrapped, retain_graph=True, allow_unused=True) if sources else ()
            if any(each is not None and each.is_sparse for each in grads):
                raise Uncompilable("one of its gradients is sparse, with a size that depends on values")
            reached.extend(number for number, each in enumerate(grads) if each is not None)
            return [host.export(grads[number]) for number in reached]

        try:
            closed = jax.make_jaxpr(pull_back)(*(output._spec.type.abstract() for output in outputs))
        except RuntimeError as error:
            if any(phrase in str(error) for phrase in _SPENT_GRAPH):
                return str(error)
            raise
        # What the backward trace closed over is exactly what it needs from the forward one.
        jaxpr, positions = closed.jaxpr, {id(each): position for position, each in enumerate(self.residuals)}
        self.residuals += [each for each in closed.consts if id(each) not in positions]
        positions = {id(each): position for position, each in enumerate(self.residuals)}
        run = jax.jit(lambda residuals, seeds: jax.core.eval_jaxpr(jaxpr, residuals, *seeds))
        return Pullback(run, [positions[id(each)] for each in closed.consts], reached)

    def attach(self, outputs: Sequence[Any], sources: Sequence[Any], residuals: Sequence[Any]) -> None:
        """Give the finished outputs their history."""
        interceptors, state.interceptors = state.interceptors, ()
        try:
            with enable_grad():
                CompiledFunction.apply((self, outputs, residuals), *sources)
        finally:
            state.interceptors = interceptors

    def gradients(self, grads: Sequence[Any], residuals: Sequence[Any]) -> list[Any]:
        given = tuple(number for number, each in enumerate(grads) if each is not None)
        if isinstance(self.pullbacks.get(given), Pullback) or not given:
            parts = [given] if given else []
        elif (0,) in self.pullbacks:
            parts = [(number,) for number in given]
        else:
            parts = [tuple(range(len(grads)))]
        totals: list[Any] = [None] * len(self.source_types)
        for part in parts:
            pullback = self.pullbacks[part]
            if isinstance(pullback, str):
                raise RuntimeError(pullback)
            seeds = [
                primitives.full(self.output_types[n], 0) if grads[n] is None else primitives.dense(grads[n])
                for n in part
            ]
            kept = [host.export(residuals[position]) for position in pullback.residuals]
            with x64(True):
                arrays = pullback.run(kept, [host.export(seed) for seed in seeds])
            for number, array in zip(pullback.reached, arrays, strict=True):
                term = wrap(array, self.source_types[number].device)
                totals[number] = term if totals[number] is None else primitives.add(totals[number], term)
        return totals


class CompiledFunction(Function):
    @staticmethod
    def forward(ctx: Any, finished: tuple[Any, ...], *sources: Any) -> Any:
        ctx.differentiation, outputs, residuals = finished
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
        return None, *ctx.differentiation.gradients(grads, ctx.saved_tensors)
