"""Run a sequence of calls from the queue: as one program if it keeps coming round, and else one by one."""

from __future__ import annotations

import collections
import itertools
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._backend.numbers import Number
from eagergrad._runtime import cache, executable, forks, options, policy
from eagergrad._runtime.call import Call
from eagergrad._runtime.executable import Executable
from eagergrad._runtime.promotion import Promoted
from eagergrad._runtime.values import Value

# A call; its mentions, which are its operands followed by its results; and its numbers.
Entry = tuple[Call, list[Value], Sequence[Number]]

_serial_of = operator.attrgetter("serial")
_flatten = itertools.chain.from_iterable


def _held_elsewhere(values: list[Value], alone: int) -> tuple[int, ...]:
    """The slots of the uncomputed values that have more references than `alone`, the count of the list's own."""
    held = itertools.compress(itertools.count(), map(alone.__lt__, map(sys.getrefcount, values)))
    return tuple([slot for slot in held if values[slot].array is None])


_ALONE = next(count for count in itertools.count() if not _held_elsewhere([Value()], count))


def run(entries: list[Entry]) -> None:
    """Give their results arrays. `entries` is used up."""
    if len(entries) == 1:
        _run_alone(*entries.pop(), will_fuse=False)
    else:
        Segment(entries).run()


def _run_each(groups: list[list[Entry]]) -> None:
    """A failure spares the later groups, as far as they do not depend on it."""
    errors: list[Exception] = []
    for entries in groups:
        try:
            run(entries)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _run_alone(call: Call, mentions: list[Value], numbers: Sequence[Number], will_fuse: bool) -> None:
    """A call that fails passes its error to whatever depends on it, but a failed write keeps the old values."""
    operands, results = mentions[: len(call.arrays)], mentions[len(call.arrays) :]
    try:
        for value in operands:
            if value.array is None and value.error is not None:
                raise value.error
        for value, array in zip(results, call.run(operands, numbers, 0, will_fuse), strict=False):
            value.array = array
    except Exception as error:
        for value in results:
            value.error = error
        for value, old in zip(results[: call.written], operands, strict=False):
            value.array, value.error = old.array, old.error
        raise


class Segment:
    """Calls that have left the queue. Each value has a slot, numbered in order of appearance."""

    __slots__ = ("calls", "numbers", "slots", "values", "wanted")

    def __init__(self, entries: list[Entry]) -> None:
        """Empties `entries`, so that a result which nothing else holds can be told by its reference count."""
        self.calls, mentions, self.numbers = zip(*entries, strict=True)
        slot_of: dict[Value, int] = collections.defaultdict(itertools.count().__next__)
        self.slots = tuple(map(slot_of.__getitem__, _flatten(mentions)))  # of each call's operands, then results
        self.values: list[Any] = list(slot_of)
        entries.clear()
        del mentions, slot_of
        self.wanted = _held_elsewhere(self.values, _ALONE)  # the results that a fused program must return

    def run(self) -> None:
        recurs = False
        if forks.has_xla:
            key = tuple(map(_serial_of, self.calls)), self.slots, self.wanted
            fused = cache.entries.get(key)
            if fused is None:
                cache.insert(key, fused := Fused(self))
            fused.used = True
            try:
                if fused.run(self):
                    return
            except Exception:
                fused.give_up()  # alone, each call either succeeds or raises an error of its own
            recurs = fused.training_steps > 1 and fused.price < math.inf
            if not recurs and len({call.is_compiled for call in self.calls}) > 1:
                return _run_each(self._split_by_tier())
        self._one_by_one(recurs)

    def _split_by_tier(self) -> list[list[Entry]]:
        """The runs of compiled calls, with each other call by itself. This segment is used up.

        In decoding, the ops on the growing cache make every segment new, but the runs between them recur.
        """
        values, slots, groups = self.values, iter(self.slots), []
        self.values = []
        pairs = zip(self.calls, self.numbers, strict=True)
        for is_compiled, members in itertools.groupby(pairs, lambda pair: pair[0].is_compiled):
            entries = [
                (call, [values[next(slots)] for _ in (*call.arrays, *call.results)], numbers)
                for call, numbers in members
            ]
            groups += [entries] if is_compiled else [[entry] for entry in entries]
        return groups

    def _one_by_one(self, recurs: bool) -> None:
        values, slots, end = self.values, self.slots, 0
        last_mention = dict(zip(slots, itertools.count()))
        errors: list[Exception] = []
        for call, numbers in zip(self.calls, self.numbers, strict=True):
            start, end = end, end + len(call.arrays) + len(call.results)
            try:
                _run_alone(call, [values[slot] for slot in slots[start:end]], numbers, recurs)
            except Exception as error:
                errors.append(error)
            for slot in slots[start:end]:
                if last_mention[slot] < end:
                    values[slot] = None  # freed as early as if nothing had waited
        if errors:
            raise errors[0]


def _rounded(result: jax.Array, zero: jax.Array) -> jax.Array:
    """The same bits, in a way that lets XLA merge the loops of two ops but not their arithmetic.

    It would otherwise skip a narrowing cast, or round a product and a sum only once, so that `a * b - a * b` is not
    zero. It cannot see through an integer op whose operand arrives at run time.
    """
    if not jnp.issubdtype(result.dtype, jnp.inexact):
        return result
    if jnp.iscomplexobj(result):
        return jax.lax.complex(_rounded(result.real, zero), _rounded(result.imag, zero))
    bits = jax.lax.bitcast_convert_type(result, np.dtype(f"u{result.dtype.itemsize}"))
    return jax.lax.bitcast_convert_type(bits ^ zero.astype(bits.dtype), result.dtype)


class Fused(Promoted):
    """The program of the segments that have the same calls, on the same slots, and keep the same results."""

    def __init__(self, segment: Segment) -> None:
        self._set_steps(sum(call.steps for call in segment.calls))
        # What one run saves over interpreting its calls. Compiled calls gain less, but they have proved to recur.
        self._saving = len(segment.calls) * policy.CALL + self.steps * policy.STEP
        self._saving += sum(call.traffic for call in segment.calls)
        self._inputs = [slot for slot, value in enumerate(segment.values) if value.array is not None]
        results = len(segment.values) - len(self._inputs)
        if results != sum(len(call.results) for call in segment.calls) or len({c.device for c in segment.calls}) > 1:
            self.give_up()  # it reads a value that has failed, or runs on several devices

    def give_up(self) -> None:
        self.price = math.inf

    def run(self, segment: Segment) -> bool:
        """Run the segment as one program, or else count what that would have saved. Returns whether it ran."""
        if self.price == math.inf:
            return False
        if self.work < self.price:
            self._spend(self._saving * self._weight(), segment)
            return False
        values = segment.values
        arrays = executable.arguments([values[slot] for slot in self._inputs])
        results = self.executable(segment)(arrays, [*_flatten(segment.numbers), 0])
        for slot, array in zip(segment.wanted, results, strict=True):
            values[slot].array = array
        return True

    def _build(self, *context: Any) -> Executable:
        (segment,) = context
        calls, slots, wanted, inputs = segment.calls, segment.slots, segment.wanted, self._inputs

        merges = policy.limits(calls[0].device.type).merges_loops

        def fused(*arguments: Any) -> list[jax.Array]:
            arrays = dict(zip(inputs, arguments, strict=False))
            *given, zero = arguments[len(inputs) :]
            numbers, mentions = iter(given), iter(slots)
            for call in calls:
                operands = [arrays[next(mentions)] for _ in call.arrays]
                results = call.evaluate(*operands, *(next(numbers) for _ in call.number_kinds))
                for result in results[: len(call.results)]:
                    arrays[next(mentions)] = _rounded(result, zero) if merges else jax.lax.optimization_barrier(result)
            return [arrays[slot] for slot in wanted]

        for call in calls:
            call.trace()
        types = dict(zip(slots, _flatten((*call.arrays, *call.results) for call in calls), strict=True))
        kinds = [*_flatten(call.number_kinds for call in calls), int]
        cpu_options = tuple(dict.fromkeys([*_flatten(call.cpu_options for call in calls), *options.KEEP_BARRIERS]))
        return Executable("fused", fused, [types[slot] for slot in inputs], kinds, calls[0].device, cpu_options)
