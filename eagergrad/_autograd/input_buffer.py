"""The gradients that have been sent to nodes which have yet to run."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

from eagergrad._autograd import tape_ops
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.validation import validate
from eagergrad._core import layouts
from eagergrad._core.kernel import Kernel

# A weight that a loop uses gets a small gradient from every round, and adding each costs as much as computing it. So
# they are added a few at a time. That is done in their order of arrival, and so changes no bit.
_MOST_TERMS, _MOST_ELEMENTS = 8, 2**13
_SUM = Kernel(
    "add", lambda *terms: functools.reduce(operator.add, terms), layout=layouts.like_operands, follows_others=True
)


class InputBuffer:
    def __init__(self) -> None:
        self._first: dict[Edge, Any] = {}  # for each edge, the sum so far
        self._later: dict[Edge, list[Any]] = {}  # and the terms that have yet to be added to it

    def send(self, source: Node | None, edges: Sequence[Edge | None], grads: list[Any]) -> None:
        """Validate the gradients, and add each to what its edge already has."""
        first = self._first
        for index, edge in enumerate(edges):
            grad = grads[index]
            if grad is None or edge is None:
                continue
            if grad._spec.type is not edge[0]._input_metadata[edge[1]]:
                grad = validate(source, edges, grads)[index]
            if edge not in first:
                first[edge] = grad
            else:
                self._add(edge, grad)

    def _add(self, edge: Edge, grad: Any) -> None:
        spec = grad._spec
        is_small = spec is self._first[edge]._spec and spec.numel <= _MOST_ELEMENTS and spec.plain
        if is_small and spec.dtype.itemsize > 2 and not state.grad_enabled and not state.interceptors:
            terms = self._later.setdefault(edge, [])
            terms.append(grad)
            if len(terms) + 1 == _MOST_TERMS:
                self._settle(edge)
        else:
            if edge in self._later:
                self._settle(edge)
            self._first[edge] = tape_ops.add(self._first[edge], grad)

    def _settle(self, edge: Edge) -> None:
        self._first[edge] = _SUM.run([self._first[edge], *self._later.pop(edge)], {})[1][0]

    def settle(self) -> None:
        """Call before the user's code runs, since it may write to a gradient that is still a term."""
        while self._later:
            self._settle(next(iter(self._later)))

    def take(self, node: Node) -> list[Any]:
        """The gradient of each of the node's outputs, or None."""
        if len(node._input_metadata) == 1 and (edge := (node, 0)) not in self._later:
            return [self._first.pop(edge, None)]
        grads = []
        for number in range(len(node._input_metadata)):
            if (node, number) in self._later:
                self._settle((node, number))
            grads.append(self._first.pop((node, number), None))
        return grads
