"""A backward pass as data: jaxprs, and the arrays that they need from the forward pass.

A tape holds the tracers of the trace that recorded it, so it cannot run once that trace is over. A jaxpr can.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from eagergrad._autograd import tape_ops
from eagergrad._autograd.backward import grad
from eagergrad._core import host
from eagergrad._core.random import Generator
from eagergrad._core.tensor import TensorBase, wrap
from eagergrad._core.trace import TraceScope

# An output that has no cotangent must stay out of the pass: zero times an infinite derivative is NaN.
# So up to this many outputs also get a traced pass each.
_MAX_SEPARATE_OUTPUTS = 8

GradOutputs = Sequence[jax.Array | None]


def tape_gradients(
    outputs: Sequence[Any], leaves: Sequence[Any], grad_outputs: GradOutputs, *, create_graph: bool = False
) -> list[Any]:
    """A dense tensor or None for each leaf. The graph is kept."""
    live = [
        (output, wrap(grad_output, output.device) if isinstance(grad_output, jax.Array) else grad_output)
        for output, grad_output in zip(outputs, grad_outputs, strict=True)
        if grad_output is not None and output.requires_grad
    ]
    if not live or not leaves:
        return [None] * len(leaves)
    roots, tensors = zip(*live, strict=True)
    grads = grad(roots, leaves, tensors, retain_graph=True, create_graph=create_graph, allow_unused=True)
    return [None if each is None else tape_ops.dense(each) for each in grads]


class _BackwardScope(TraceScope):
    """Undoes what one traced pass leaves behind, such as a retained gradient. Reads and draws go to the outer scope."""

    outer: TraceScope

    def read(self, tensor: TensorBase) -> jax.Array:
        return self.outer.read(tensor)

    def draw(self, generator: Generator) -> Any:
        return self.outer.draw(generator)


class _TracedBackward(NamedTuple):
    jaxpr: Any
    residuals: list[int]  # the positions of those that it reads
    reached: list[int]  # the leaves that it gives a gradient


class Pullback:
    """A function from residuals and the outputs' gradients to the leaves' gradients.

    `Pullback.trace` makes one, inside a trace scope. Both making and calling it need the 64-bit scope.
    """

    def __init__(self, types: Sequence[jax.ShapeDtypeStruct], leaf_count: int) -> None:
        self._types, self._leaf_count = types, leaf_count
        self._passes: dict[tuple[int, ...], _TracedBackward | Exception] = {}
        self._differentiable: tuple[int, ...] = ()

    @staticmethod
    def trace(outputs: Sequence[Any], leaves: Sequence[Any]) -> tuple[Pullback, list[Any]]:
        """The pullback and its residuals. An error in a backward pass waits until that pass is asked for."""
        self = Pullback([output._spec.type.abstract() for output in outputs], len(leaves))
        self._differentiable = tuple(number for number, output in enumerate(outputs) if output.requires_grad)
        separate = (
            [(number,) for number in self._differentiable] if len(self._differentiable) <= _MAX_SEPARATE_OUTPUTS else []
        )
        residuals: dict[int, Any] = {}
        for chosen in dict.fromkeys([self._differentiable, *separate]):
            with self._deferring_errors(chosen):
                self._passes[chosen] = self._trace(chosen, outputs, leaves, residuals)
        return self, list(residuals.values())

    @contextlib.contextmanager
    def _deferring_errors(self, chosen: tuple[int, ...]) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            self._passes[chosen] = error.with_traceback(None)

    def _trace(
        self, chosen: tuple[int, ...], outputs: Sequence[Any], leaves: Sequence[Any], residuals: dict[int, Any]
    ) -> _TracedBackward:
        reached: list[int] = []

        def backward(*grad_outputs: jax.Array) -> list[jax.Array]:
            with _BackwardScope():
                grads = tape_gradients([outputs[number] for number in chosen], leaves, grad_outputs)
                reached.extend(number for number, each in enumerate(grads) if each is not None)
                return [host.export(grads[number]) for number in reached]

        closed = jax.make_jaxpr(backward)(*(self._types[number] for number in chosen))
        residuals.update({id(array): array for array in closed.consts})
        numbers = {key: number for number, key in enumerate(residuals)}
        return _TracedBackward(closed.jaxpr, [numbers[id(array)] for array in closed.consts], reached)

    def __call__(self, residuals: Sequence[Any], grad_outputs: GradOutputs) -> list[jax.Array | None]:
        given = tuple(number for number in self._differentiable if grad_outputs[number] is not None)
        parts = [self._differentiable]
        if given != self._differentiable and len(self._differentiable) <= _MAX_SEPARATE_OUTPUTS:
            parts = [(number,) for number in given]
        totals: list[Any] = [None] * self._leaf_count
        for part in parts:
            traced = self._passes[part]
            if isinstance(traced, Exception):
                raise traced
            arrays = [
                jnp.zeros_like(self._types[number]) if grad_outputs[number] is None else grad_outputs[number]
                for number in part
            ]
            terms = jax.core.eval_jaxpr(traced.jaxpr, [residuals[number] for number in traced.residuals], *arrays)
            for number, term in zip(traced.reached, terms, strict=True):
                totals[number] = term if totals[number] is None else totals[number] + term
        return totals
