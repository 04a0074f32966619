"""Compile a batch as one program, and decide which batches are worth it.

A batch without a program runs launch by launch, with the same results. Programs are compiled at the
end of a backward pass that follows new kernels, as a loop's first step is. So its later steps compile
nothing. Any other batch has to earn its program by recurring.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from eagergrad._backend import cache, compiler, executables
from eagergrad._backend.scopes import x64
from eagergrad._core.plan import Plan

SHORTEST = 4
# How many launches' worth of programs a process compiles at first sight. Ever-changing graphs can waste no more.
_ALLOWANCE = 2048
_SIGHTINGS_TO_EARN = 200
_MOST_CANDIDATES, _MOST_COUNTED = 16, 1024

# A plan's serial number (so that keys keep no evicted plan alive), the slot of each argument, and that of its
# first result.
Launch = tuple[int, ...]
# The launches, and the slots of the results that are still wanted.
Key = tuple[tuple[Launch, ...], tuple[int, ...]]


class Program:
    """Takes a batch's values. Barriers between the launches keep XLA from changing their arithmetic."""

    def __init__(self, key: Key, plans: dict[int, Plan]) -> None:
        launches, wanted = key
        types: dict[int, Any] = {}
        results: set[int] = set()
        for serial, *slots, first in launches:
            types.update(each for each in zip(slots, plans[serial].types, strict=True) if each[0] not in results)
            results.update(range(first, first + len(plans[serial].result_shapes)))

        def batch(*inputs: Any) -> list[jax.Array]:
            values = dict(zip(types, inputs, strict=True))
            for serial, *slots, first in launches:
                arrays = plans[serial].evaluate(*(values[slot] for slot in slots))
                values.update(enumerate(map(lax.optimization_barrier, arrays), first))
            return [values[slot] for slot in wanted]

        device = plans[launches[0][0]].device
        self._executable = executables.build(batch, list(types.values()), device, compiler.KEEP_BARRIERS)
        self._inputs, self.used = list(types), False

    def __call__(self, values: Sequence[Any]) -> Sequence[jax.Array]:
        with x64(True):
            return self._executable(*map(values.__getitem__, self._inputs))


class _Ledger:
    def __init__(self) -> None:
        self.allowance = _ALLOWANCE
        self.has_new_plans = False
        self.candidates: dict[Key, dict[int, Plan]] = {}  # the latest batches that had no program
        self.sightings: collections.Counter[Key] = collections.Counter()


_ledger = _Ledger()


def find(launches: Sequence[Launch], wanted: tuple[int, ...], plans: dict[int, Plan]) -> Program | None:
    """The batch's program, if it has one."""
    if len(launches) < SHORTEST:
        return None
    key = tuple(launches), wanted
    program = cache.entries.get(key)
    if program is not None:
        program.used = True
        return program
    sightings, candidates = _ledger.sightings, _ledger.candidates
    if len(sightings) >= _MOST_COUNTED:
        sightings.clear()
    sightings[key] += 1
    if sightings[key] > _SIGHTINGS_TO_EARN:
        return _compile(key, plans)
    if _ledger.has_new_plans:
        candidates[key] = plans
        if len(candidates) > _MOST_CANDIDATES:
            del candidates[next(iter(candidates))]
    return None


def note_new_plan() -> None:
    _ledger.has_new_plans = True


def end_step() -> None:
    """Compile the batches of a step that had new plans."""
    candidates, _ledger.candidates, _ledger.has_new_plans = _ledger.candidates, {}, False
    for key, plans in candidates.items():
        if len(key[0]) <= _ledger.allowance and key not in cache.entries:
            _ledger.allowance -= len(key[0])
            _compile(key, plans)


def _compile(key: Key, plans: dict[int, Plan]) -> Program:
    program = Program(key, plans)
    cache.insert(key, program)
    _ledger.sightings.pop(key, None)
    return program
