"""Decide whether a new call is padded, and submit its program in its place."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from eagergrad._backend import value_checks
from eagergrad._backend.numbers import Number
from eagergrad._runtime import cache, forks, policy, queue
from eagergrad._runtime.call import Call
from eagergrad._runtime.exclusion import exclusively
from eagergrad._runtime.padding.families import Family
from eagergrad._runtime.padding.operand import NoRule
from eagergrad._runtime.padding.outline import Outline
from eagergrad._runtime.padding.program import Program, lay_out
from eagergrad._runtime.padding.resizing import PaddedValue, fitted
from eagergrad._runtime.promotion import Promoted
from eagergrad._runtime.values import LENT, PADDED, Cell, Value


class Route(Promoted):
    """Takes the queue's place for one call. Without a `program`, it hands the call on."""

    _has_started = False

    def __init__(self, call: Call, program: Program | None = None, numbers: Sequence[Number] = ()) -> None:
        self.program, self._numbers = program, numbers
        self._set_steps(call.steps)

    def submit(self, call: Call, operands: list[Value], numbers: Sequence[Number], flags: int = 0) -> list[Value]:
        program = self._choose(call, flags)
        if program is None:
            return queue.submit(call, operands, numbers, flags)
        operands = _operands(call, program, operands, 0)
        return _results(call, program, queue.submit(program, operands, [*numbers, *self._numbers], _flags(operands)), 0)

    def write(
        self, call: Call, cells: Sequence[Cell], others: list[Value], numbers: Sequence[Number], flags: int
    ) -> list[Value]:
        if self.program is None:
            self._choose(call, flags)
            return queue.write(call, cells, others, numbers, flags)
        return exclusively(self._write, call, cells, others, numbers, flags)

    def _write(
        self, call: Call, cells: Sequence[Cell], others: list[Value], numbers: Sequence[Number], flags: int
    ) -> list[Value]:
        flags |= _flags([cell.value for cell in cells])  # another thread may have written since they were read
        program = self._choose(call, flags)
        if program is None:
            return queue.write(call, cells, others, numbers, flags)
        others, numbers = _operands(call, program, others, len(cells)), [*numbers, *self._numbers]
        if not any(program.is_padded[: len(cells)]):  # so it can donate
            return _results(call, program, queue.write(program, cells, others, numbers, _flags(others)), len(cells))
        operands = _operands(call, program, [cell.value for cell in cells], 0) + others
        results = _results(call, program, queue.submit(program, operands, numbers, _flags(operands)), 0)
        for cell, result in zip(cells, results, strict=False):
            cell.value = result
        return results[len(cells) :]

    def _choose(self, call: Call, flags: int) -> Program | None:
        """A call that keeps recurring earns an executable of its own, which masks nothing."""
        if flags & ~(PADDED | LENT):
            return None
        program = self.program
        if not self._has_started:
            exclusively((program or call).executable)  # now, so that it compiles alongside the calls after it
            self._has_started = True
        if program is not None:
            program.used = True
            self.work += policy.CALL * self._weight()
            if self.work >= self.price:
                self.program = None
        return program


def _operands(call: Call, program: Program, given: Sequence[Value], first: int) -> list[Value]:
    types = zip(given, call.arrays[first:], program.arrays[first:], strict=False)
    return [fitted(value, exact, padded.shape, call.device) for value, exact, padded in types]


def _flags(operands: Sequence[Value]) -> int:
    return functools.reduce(operator.or_, [value.flags for value in operands], 0)


def _results(call: Call, program: Program, results: list[Value], first: int) -> list[Value]:
    assert call.results is not None and program.results is not None
    if call.failures:  # their messages have the call's own sizes
        value_checks.report(queue.resolve(results.pop()), call.failures, call.device)
    return [
        value if padded.shape == exact.shape else PaddedValue(value, padded, exact.shape, call.device)
        for value, padded, exact in zip(results, program.results[first:], call.results[first:], strict=False)
    ]


def choose_route(call: Call) -> Route | None:
    """For a call that has not yet run. None on a device whose policy is not to pad."""
    if not (policy.expects_new_shapes(call.device.type) and call.is_compiled and forks.has_xla):
        return None
    return exclusively(_route, call)


def _route(call: Call) -> Route:
    traced = call.trace()
    try:
        outline = Outline(traced, call.device.type != "cpu")
    except NoRule:
        return Route(call)
    launching = call.device, call.written, call.donates, tuple(call.moved), tuple(call.number_kinds), call.cpu_options
    key = Family, call.name, launching, outline.skeleton
    family = cache.entries.get(key)
    if family is None:
        cache.insert(key, family := Family())
    family.used = True
    pattern = family.pattern_of(outline)
    if pattern is None:
        return Route(call)
    layout, numbers = lay_out(outline, pattern)
    program = cache.entries.get((family, layout))
    if program is None:
        try:
            program = Program(call, outline, layout, numbers)
            program.trace()
        except (NoRule, TypeError, ValueError):  # JAX refuses the shapes that no rule has foreseen
            program = cache.Entry()
        cache.insert((family, layout), program)
    return Route(call, program, numbers) if isinstance(program, Program) else Route(call)
