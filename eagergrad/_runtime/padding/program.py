"""The call that stands in for all those of one pattern and one set of buckets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from eagergrad._runtime import policy
from eagergrad._runtime.call import Call
from eagergrad._runtime.padding.families import Pattern, bucket
from eagergrad._runtime.padding.operand import NoRule, Operand, Step, is_fixed
from eagergrad._runtime.padding.outline import Node, Number, Outline
from eagergrad._runtime.padding.rules import RULES
from eagergrad._runtime.values import ArrayType


class Layout(NamedTuple):
    """All that a program knows of its outline's sizes and numbers. Calls with equal layouts can share it."""

    pattern: Pattern
    padded: tuple[int, ...]  # each size, with its pad
    places: tuple[int, ...]  # for each None of the pattern, which of the run-time numbers has its value


def lay_out(outline: Outline, pattern: Pattern) -> tuple[Layout, list[int | float]]:
    """The layout, and the run-time numbers that make its program compute this outline."""
    pairs = list(zip((*pattern.sizes, *pattern.numbers), (*outline.sizes, *outline.numbers), strict=True))
    place_of: dict[Number, int] = {}
    places = tuple(place_of.setdefault(given, len(place_of)) for own, given in pairs if own is None)
    padded = tuple(
        bucket(size) if own is None else size for own, size in zip(pattern.sizes, outline.sizes, strict=True)
    )
    return Layout(pattern, padded, places), [float.fromhex(n) if isinstance(n, str) else n for n in place_of]


class Program(Call):
    """It takes a call's arrays, padded, then its numbers, then those of `lay_out`. A flag is one more result."""

    def __init__(self, call: Call, outline: Outline, layout: Layout, numbers: Sequence[int | float]) -> None:
        self._outline, self._layout, self._own_numbers = outline, layout, len(numbers)
        for dtype, dims in outline.arrays.values():
            elements = math.prod(layout.padded[dims])
            waste = (elements - math.prod(outline.sizes[dims])) * dtype.itemsize
            if None in layout.pattern.sizes[dims] and (elements >= 2**31 or waste > policy.MOST_BYTES_OF_A_PAD):
                raise NoRule
        arrays = [ArrayType(self._shape(slot), each.dtype) for slot, each in enumerate(call.arrays)]
        self.is_padded = [None in layout.pattern.sizes[outline.arrays[slot][1]] for slot in range(len(arrays))]
        if any(self.is_padded[slot] for slot in call.moved):
            raise NoRule
        super().__init__(
            call.name,
            call.device,
            arrays,
            [*call.number_kinds, *map(type, numbers)],
            written=call.written,
            donates=call.donates and not any(self.is_padded[: call.written]),
            moved=call.moved,
            cpu_options=call.cpu_options,
        )

    def _shape(self, slot: int) -> tuple[int, ...]:
        return self._layout.padded[self._outline.arrays[slot][1]]

    def function(self, *arguments: Any) -> Sequence[Any]:
        outline, pattern = self._outline, self._layout.pattern
        own = [jnp.asarray(each) for each in arguments[outline.graph.input_count :]]
        narrow = [each.astype(np.int32) for each in own]
        supply = iter(self._layout.places)
        sizes = [narrow[next(supply)] if size is None else size for size in pattern.sizes]
        places = [next(supply) if number is None else None for number in pattern.numbers]
        starts = [n if place is None else narrow[place] for n, place in zip(pattern.numbers, places, strict=True)]

        arrays = [*arguments[: outline.graph.input_count], *outline.graph.constants[outline.graph.input_count :]]
        for slot, index in outline.scalars.items():
            if (place := places[index]) is not None:
                arrays[slot] = own[place].astype(outline.arrays[slot][0])
        true = {slot: tuple(sizes[dims]) for slot, (_, dims) in outline.arrays.items()}
        for node in outline.nodes:
            source, reads, writes = node.equation
            shapes = list(map(self._shape, writes))
            step = Step(source.primitive, node.params, starts[node.numbers], shapes, [true[slot] for slot in writes])
            results = _evaluate(node, step, [Operand(arrays[slot], true[slot]) for slot in reads])
            for slot, shape, result in zip(writes, shapes, results, strict=True):
                if (result.shape, result.dtype) != (shape, outline.arrays[slot][0]):
                    raise NoRule
                arrays[slot] = result
        return [arrays[slot] for slot in outline.graph.outputs]


def _evaluate(node: Node, step: Step, operands: Sequence[Operand]) -> Sequence[Any]:
    source = node.equation.source
    groups = (step.numbers, *step.sizes, *(each.sizes for each in operands))
    if all(is_fixed(size) for group in groups for size in group):
        results = step.bind(*(each.array for each in operands), **source.params)
    elif source.primitive.name in RULES:
        results = RULES[source.primitive.name](step, *operands)
    else:
        raise NoRule(source.primitive.name)
    return results if source.primitive.multiple_results else [results]
