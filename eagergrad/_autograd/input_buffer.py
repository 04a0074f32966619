"""The gradients that have been sent to nodes which have yet to run."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import tape_ops
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.validation import validate
from eagergrad._backend.namespaces import jnp
from eagergrad._core import access
from eagergrad._core.kernel import Kernel
from eagergrad._core.spec import Spec

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._core.tensor import MaybeNone
    from eagergrad._tensor import Tensor

# A tensor that a loop uses or slices gets a small gradient from every round, and adding each costs as much as computing
# it. So they are added a few at a time. That is done in their order of arrival, and so changes no bit.
_MOST_TERMS, _MOST_ELEMENTS = 8, 2**13


def _sum(*operands: Any, windows: tuple[Spec | None, ...]) -> jax.Array:
    """The operands come in pairs: a term, and its offset if it is the gradient of only a window."""

    def whole(term: jax.Array, offset: access.Offset, window: Spec | None) -> jax.Array:
        if window is None:
            return term
        return access.write(jnp.zeros(window.stored.shape, window.stored.dtype._numpy), window, offset, term, add=True)

    return functools.reduce(operator.add, map(whole, operands[::2], operands[1::2], windows))


_SUM = Kernel("add", _sum, follows_others=True)


def _can_wait(spec: Spec) -> bool:
    is_small = spec.numel <= _MOST_ELEMENTS and spec.dtype.itemsize > 2 and not spec.sparse
    return is_small and not state.grad_enabled and not state.interceptors


class InputBuffer:
    def __init__(self) -> None:
        self._first: dict[Edge, Tensor | MaybeNone] = {}  # for each edge, the sum so far, which may be None
        self._later: dict[Edge, list[Any]] = {}  # and what has yet to be added: a term, its offset, its window, ...

    def send(self, source: Node | None, edges: Sequence[Edge | None], grads: list[Gradient]) -> None:
        """Validate the gradients, and add each to what its edge already has."""
        first = self._first
        for index, edge in enumerate(edges):
            grad = grads[index]
            if grad is None or edge is None:
                continue
            if grad._spec.type is not edge[0]._input_metadata[edge[1]]:
                grad = validate(source, edges, grads)[index]
                assert grad is not None
            if edge not in first:
                first[edge] = grad
            else:
                self._add(edge, grad)

    def send_through(self, view: Node, grad: Gradient) -> bool:
        """Do the work of a view's node, if its gradient can wait as a term. Returns whether it can."""
        edge, placement = view._edges[0], view._window()
        if edge is None or grad is None or placement is None or not _can_wait(grad._spec):
            return False
        window, offset, base, _ = placement
        if base.type is not edge[0]._input_metadata[edge[1]] or base.dtype is not window.dtype:
            return False
        first = self._first.setdefault(edge, None)
        if first is not None and first._spec is not base:
            return False
        self._defer(edge, grad, offset, window)
        return True

    def _add(self, edge: Edge, grad: Tensor) -> None:
        if self._first[edge] is None:
            self._settle(edge)
        spec = grad._spec
        if spec is self._first[edge]._spec and spec.plain and _can_wait(spec):
            self._defer(edge, grad, None, None)
        else:
            if edge in self._later:
                self._settle(edge)
            self._first[edge] = tape_ops.add(self._first[edge], grad)

    def _defer(self, edge: Edge, *term: Any) -> None:
        terms = self._later.setdefault(edge, [])
        terms += term
        if len(terms) == 3 * (_MOST_TERMS - 1):
            self._settle(edge)

    def _settle(self, edge: Edge) -> None:
        first, terms = self._first[edge], self._later.pop(edge)
        if first is not None:
            terms[:0] = first, None, None
        windows = tuple(terms[2::3])
        del terms[2::3]
        self._first[edge] = _SUM.run(terms, {"windows": windows})[1][0]

    def settle(self) -> None:
        """Call before the user's code runs, since it may write to a gradient that is still a term."""
        while self._later:
            self._settle(next(iter(self._later)))

    def take(self, node: Node) -> list[Gradient]:
        """The gradient of each of the node's outputs, or None."""
        if len(node._input_metadata) == 1:
            edge = node, 0
            if edge in self._later:
                self._settle(edge)
            return [self._first.pop(edge, None)]
        edges = [(node, number) for number in range(len(node._input_metadata))]
        for edge in edges:
            if edge in self._later:
                self._settle(edge)
        return [self._first.pop(edge, None) for edge in edges]
