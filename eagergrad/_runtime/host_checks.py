"""Decide with NumPy that a call's value checks will hold, so that it can wait in the queue like any other.

An error must come from the op that caused it, and reading a kernel's flag waits for all the work before it. But most
checks only compare labels or indices with bounds, and those few steps can be cut out of the traced kernel.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from eagergrad._backend.value_checks import MARK
from eagergrad._runtime.interpreter.jaxprs import Graph, Routine
from eagergrad._runtime.interpreter.meter import Unsupported


class HostCheck:
    """`inputs` are the places, among the call's arguments, of those that the conditions read."""

    def __init__(self, conditions: Routine, types: Sequence[Any]) -> None:
        self.inputs = conditions.inputs
        self._conditions, self._types = conditions, types
        self._passed: Sequence[Any] = ()

    def holds(self, inputs: Sequence[Any]) -> bool:
        """The arrays among the inputs must never change, so that the verdict on the last ones can stand."""
        if self._passed and all(map(_is_same, self._passed, inputs)):
            return True
        arguments: list[Any] = [None] * len(self._types)
        for place, given in zip(self.inputs, inputs, strict=True):
            arguments[place] = np.asarray(given, self._types[place].dtype)
            if arguments[place].shape != self._types[place].shape:  # its storage has been resized
                return False
        if not all(condition.all() for condition in self._conditions(*arguments)):
            return False
        self._passed = [each if np.isscalar(each) else weakref.ref(each) for each in inputs]
        return True


def _is_same(earlier: Any, given: Any) -> bool:
    return earlier() is given if type(earlier) is weakref.ref else earlier == given


def find(traced: Any, count: int) -> HostCheck | None:
    """The check of a jaxpr that has `count` conditions; or None if one needs more than integers and booleans."""
    graph = Graph(traced)
    marked = [reads[0] for source, reads, _ in graph.equations if source.params.get("name") == MARK]
    try:
        conditions = Routine(graph, marked)
    except Unsupported:
        return None
    # On floats, the tiers could disagree.
    is_exact = all(each.aval.dtype.kind in "biu" for source in conditions.sources for each in source.invars)
    return HostCheck(conditions, traced.in_avals) if is_exact and len(marked) == count else None
