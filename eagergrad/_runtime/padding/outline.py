"""Split a jaxpr into a skeleton, and the sizes and numbers that fill it in. Together they determine what it does."""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter.jaxprs import Equation, Graph
from eagergrad._runtime.padding.operand import NoRule

# A float is kept as its `hex()`, which tells -0.0 from 0.0, and a NaN is then equal to itself.
Number = int | str


class SizeParams(NamedTuple):
    """The parameters of a primitive that hold sizes, and what they say that its results' shapes do not."""

    names: tuple[str, ...]
    numbers: Callable[[dict[str, Any]], Sequence[int]] = lambda params: ()


SIZE_PARAMS = {
    "broadcast_in_dim": SizeParams(("shape",)),
    "dynamic_slice": SizeParams(("slice_sizes",)),
    "gather": SizeParams(("slice_sizes",)),
    "iota": SizeParams(("shape",)),
    "pad": SizeParams(("padding_config",), lambda params: [n for each in params["padding_config"] for n in each[::2]]),
    "reshape": SizeParams(("new_sizes",)),
    "slice": SizeParams(("start_indices", "limit_indices"), lambda params: params["start_indices"]),
    "split": SizeParams(("sizes",)),
}
_NO_SIZES = SizeParams(())


class Node(NamedTuple):
    equation: Equation
    params: dict[str, Any]  # those that hold no sizes
    numbers: slice  # its part of the outline's


class Outline:
    """`sizes` has the dims of all arrays, and `numbers` the scalar constants and the starts of slices."""

    def __init__(self, closed: Any, is_for_accelerator: bool = False) -> None:
        if closed.jaxpr.effects:
            raise NoRule
        self.graph = graph = Graph(closed, skips_cpu_branches=is_for_accelerator)
        self.sizes: list[int] = []
        self.numbers: list[Number] = []
        self.arrays: dict[int, tuple[Any, slice]] = {}  # by slot: the dtype, and its part of `sizes`
        self.scalars: dict[int, int] = {}  # for a constant's slot, its place in `numbers`
        self.nodes: list[Node] = []
        needed, live = graph.needed_for(graph.outputs)
        parts = [self._add_array(slot, each.aval) for slot, each in enumerate(closed.jaxpr.invars)]
        parts += [self._add_constant(slot) for slot in sorted(live) if graph.constants[slot] is not None]
        parts += [self._add_node(equation) for equation, _ in needed]
        self.skeleton = (graph.input_count, *parts, *graph.outputs)

    def _add_array(self, slot: int, type: Any) -> Hashable:
        self.arrays[slot] = type.dtype, slice(len(self.sizes), len(self.sizes) + len(type.shape))
        self.sizes += map(int, type.shape)
        # A dim of 1 broadcasts, and one of 0 has nothing to pad, so neither may stand for another size.
        return slot, type.dtype, tuple(min(size, 2) for size in type.shape)

    def _add_constant(self, slot: int) -> Hashable:
        constant = self.graph.constants[slot]
        dtype = getattr(constant, "dtype", None)
        if not isinstance(dtype, np.dtype) or constant.size > policy.MOST_ELEMENTS_OF_A_COMPARED_CONSTANT:
            raise NoRule
        constant = np.asarray(constant)
        is_float = jnp.issubdtype(dtype, np.floating)
        if constant.ndim or not (is_float or dtype.kind == "i"):
            return self._add_array(slot, constant), constant.shape, constant.tobytes()
        self.scalars[slot] = len(self.numbers)
        self.numbers.append(float(constant).hex() if is_float else int(constant))
        return self._add_array(slot, constant)

    def _add_node(self, equation: Equation) -> Hashable:
        source, reads, writes = equation
        names, numbers = SIZE_PARAMS.get(source.primitive.name, _NO_SIZES)
        params, first = {name: each for name, each in source.params.items() if name not in names}, len(self.numbers)
        self.numbers += map(int, numbers(source.params))
        self.nodes.append(Node(equation, params, slice(first, len(self.numbers))))
        results = [self._add_array(slot, each.aval) for slot, each in zip(writes, source.outvars, strict=True)]
        return source.primitive, _comparable(list(params.items())), tuple(reads), *results


def _comparable(param: Any) -> Hashable:
    """Equal only for parameters that mean the same."""
    if hasattr(param, "eqns"):
        inner = Outline(param if hasattr(param, "consts") else types.SimpleNamespace(jaxpr=param, consts=()))
        return inner.skeleton, tuple(inner.sizes), tuple(inner.numbers)
    if isinstance(param, tuple | list):
        return tuple(map(_comparable, param))
    if isinstance(param, float | complex | np.inexact):
        return repr(param)
    try:
        hash(param)
    except TypeError:
        raise NoRule from None
    return param
