"""Decide with NumPy that a CPU program's value checks will hold, so that nothing has to wait for its flag.

XLA runs a CPU's programs in order, so reading any flag waits for all the work that is queued. But most
checks only compare labels or indices with bounds, and those few steps can be read off the traced program.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Jaxpr, Literal

from eagergrad._backend.value_checks import MARK

# Only steps that NumPy computes exactly as XLA does, on integers and booleans.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
}


class _Formula(NamedTuple):
    inputs: frozenset[int]
    evaluate: Callable[[Mapping[int, Any]], Any]


class HostCheck:
    """`inputs` are the numbers of the program's inputs that the conditions read."""

    def __init__(self, conditions: Sequence[_Formula], shapes: Sequence[tuple[int, ...]]) -> None:
        self.inputs = sorted(frozenset().union(*(each.inputs for each in conditions)))
        self._shapes = [shapes[number] for number in self.inputs]
        self._conditions = [each.evaluate for each in conditions]

    def holds(self, arrays: Sequence[Any]) -> bool:
        """Takes the values of the `inputs`. False also if one's storage has been resized since the trace."""
        values = dict(zip(self.inputs, map(np.asarray, arrays), strict=True))
        if [value.shape for value in values.values()] != self._shapes:
            return False
        return all(condition(values).all() for condition in self._conditions)


def translate(jaxpr: Jaxpr, count: int) -> HostCheck | None:
    """The check of a program that has `count` conditions; or None if one of them needs XLA."""
    inputs = [_Formula(frozenset([n]), operator.itemgetter(n)) for n in range(len(jaxpr.invars))]
    found: list[Any] = []
    _follow(jaxpr, inputs, found)
    shapes = [getattr(each.aval, "shape", ()) for each in jaxpr.invars]
    return HostCheck(found, shapes) if len(found) == count and None not in found else None


def _follow(jaxpr: Jaxpr, inputs: Sequence[_Formula | None], found: list[_Formula | None]) -> list[_Formula | None]:
    """The formula of each output that has one. Those of the conditions go into `found`."""
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def formula_of(atom: Any) -> _Formula | None:
        if not _is_exact(atom):
            return None
        if isinstance(atom, Literal):
            constant = np.asarray(atom.val, atom.aval.dtype)  # type: ignore[attr-defined]
            return _Formula(frozenset(), lambda values: constant)
        return known.get(atom)

    for equation in jaxpr.eqns:
        operands: list[Any] = list(map(formula_of, equation.invars))
        name = equation.primitive.name
        if name == "jit":
            known.update(zip(equation.outvars, _follow(equation.params["jaxpr"].jaxpr, operands, found), strict=True))
        elif name == "name" and equation.params["name"] == MARK:
            found += operands
        elif None not in operands and (step := _step_of(equation)) is not None:
            known[equation.outvars[0]] = _applied(step, operands)
    return list(map(formula_of, jaxpr.outvars))


def _is_exact(atom: Any) -> bool:
    return getattr(getattr(atom.aval, "dtype", None), "kind", "f") in "biu"


def _step_of(equation: Any) -> Callable[..., Any] | None:
    name, params = equation.primitive.name, equation.params
    if name == "convert_element_type":
        return operator.methodcaller("astype", params["new_dtype"])
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        return operator.methodcaller("reshape", equation.outvars[0].aval.shape)
    if name == "broadcast_in_dim" and equation.invars[0].aval.size == equation.outvars[0].aval.size:
        return operator.methodcaller("reshape", params["shape"])
    if name == "transpose":
        return operator.methodcaller("transpose", params["permutation"])
    # The rest is how a view is read from its offset.
    if name in ("div", "rem") and isinstance(equation.invars[1], Literal) and np.all(equation.invars[1].val > 0):
        return np.fmod if name == "rem" else lambda a, b: (a - np.fmod(a, b)) // b
    if name == "dynamic_slice":
        return functools.partial(_window, params["slice_sizes"])
    if name == "slice":
        steps = params["strides"] or [1] * len(params["start_indices"])
        return operator.itemgetter(tuple(map(slice, params["start_indices"], params["limit_indices"], steps)))
    return _ELEMENTWISE.get(name)


def _window(sizes: Sequence[int], array: Any, *starts: Any) -> Any:
    """As in XLA, a window that would stick out is moved inside."""
    firsts = [min(max(int(start), 0), n - size) for start, size, n in zip(starts, sizes, array.shape, strict=True)]
    return array[tuple([slice(first, first + size) for first, size in zip(firsts, sizes, strict=True)])]


def _applied(step: Callable[..., Any], operands: Sequence[_Formula]) -> _Formula:
    parts = [each.evaluate for each in operands]
    inputs = frozenset().union(*(each.inputs for each in operands))
    return _Formula(inputs, lambda values: step(*[part(values) for part in parts]))
