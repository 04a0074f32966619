"""Elementwise `jnp` and `lax` functions on NumPy, as JAX itself defines them.

Tracing one on scalars, once per combination of dtypes, gives its promotion and its formula as primitives. NumPy's
broadcasting then applies that formula to any shapes. So no rule of JAX's is written down a second time.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from eagergrad._backend.namespaces import switch
from eagergrad._backend.scopes import kernel_tracing
from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import jaxprs, meter, primitives
from eagergrad._runtime.interpreter.arrays import HostArray, host
from eagergrad._runtime.interpreter.meter import Unsupported


class _Formula(NamedTuple):
    evaluate: Callable[..., Any]
    weak_type: bool
    steps: int
    passes: int  # over the elements
    reads_every_operand: bool


@contextlib.contextmanager
def asking_jax() -> Iterator[None]:
    """Suspend the direct route, to use JAX as a traced kernel would find it."""
    functions, switch.functions = switch.functions, None
    try:
        with kernel_tracing("highest"):
            yield
    finally:
        switch.functions = functions


def _formula(function: Callable[..., Any], operands: list[HostArray]) -> _Formula | None:
    types = [jax.ShapeDtypeStruct((), each.dtype, weak_type=each.weak_type) for each in operands]
    with asking_jax():
        closed = jax.make_jaxpr(function)(*types)
    routine = jaxprs.Routine(jaxprs.Graph(closed))
    names = [source.primitive.name for source in routine.sources]
    (result,) = closed.out_avals
    if result.shape or not all(name in primitives.ELEMENTWISE or name == "bitcast_convert_type" for name in names):
        return None
    # Most conversions are of a number.
    passes = sum(policy.SLOW_PRIMITIVES.get(name, 1) for name in names if name != "convert_element_type")
    return _Formula(routine.as_one_step(), result.weak_type, len(names), passes, len(routine.inputs) == len(operands))


def lifted(function: Callable[..., Any]) -> Callable[..., HostArray]:
    """`function`, whose arguments must all be arrays or numbers, for `HostArray`s."""
    formulas: dict[tuple[Any, ...], _Formula | None] = {}

    def apply(*operands: Any) -> HostArray:
        arrays: list[Any] = []
        types: list[Any] = []
        for operand in operands:
            if type(operand) is not HostArray:
                operand = host(operand)
            arrays.append(values := operand.values)
            types += (values.dtype, operand.weak_type)
        formula = formulas.get(key := tuple(types))
        if formula is None:
            if key not in formulas:
                formula = formulas[key] = _formula(function, list(map(host, operands)))
            if formula is None:
                raise Unsupported("a function that is not elementwise")
        evaluate, weak_type, steps, passes, reads_every_operand = formula
        result = evaluate(*arrays)
        if not reads_every_operand:
            result = np.broadcast_to(result, np.broadcast_shapes(*[each.shape for each in arrays]))
        running, size = meter.running, result.size
        running.steps += steps
        running.elements += size * passes
        if size > policy.MOST_UNTRACED_ELEMENTS:
            raise Unsupported("the arrays are large")
        return HostArray(result, weak_type)

    return apply
