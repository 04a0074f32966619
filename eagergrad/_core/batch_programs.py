"""Compile a batch as one program, and decide which batches are worth it.

A batch without a program runs launch by launch, with the same results. Programs are compiled at the
end of a backward pass that follows new kernels, as a loop's first step is. So its later steps compile
nothing. Any other batch has to earn its program by recurring.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from eagergrad._backend import cache, compiler, devices
from eagergrad._backend.scopes import x64
from eagergrad._core.plan import Plan

SHORTEST = 4
# How many launches' worth of programs a process compiles at first sight. Ever-changing graphs can waste no more.
_ALLOWANCE = 2048
_SIGHTINGS_TO_EARN = 200
_MOST_CANDIDATES, _MOST_COUNTED = 16, 1024

# A member's serial number, the slot of each argument, and the slot of the first result.
Launch = tuple[int, ...]
# The launches, and the slots of the results that are still wanted.
Key = tuple[tuple[Launch, ...], tuple[int, ...]]

_serial_numbers = itertools.count()


class Member:
    """What batches need of a plan. Keys name it by its serial number, so that they keep no evicted plan alive."""

    __slots__ = ("device", "expected", "has_effects", "has_run", "jaxpr", "jitted", "result_shapes", "serial", "types")

    def __init__(self, plan: Plan) -> None:
        self.serial, self.jitted, self.device = next(_serial_numbers), plan.jitted, plan.signature.device
        self.has_run = False
        tables = dict(plan.number_slots)
        slots = range(len(plan.stored) + len(tables))
        # For each argument: the shape of the stored array, or the table that puts the number on the device.
        self.expected: list[Any] = [tables.get(slot) or tuple(plan.stored[slot].shape) for slot in slots]
        placement = devices.placement(self.device)
        sharding = placement and jax.sharding.make_single_device_sharding(placement)
        self.types = [
            jax.ShapeDtypeStruct((), np.dtype(tables[slot].kind), weak_type=tables[slot].kind is not bool)
            if slot in tables
            else jax.ShapeDtypeStruct(self.expected[slot], plan.stored[slot].dtype._numpy)
            for slot in slots
        ]
        with x64(True):
            self.jaxpr = plan.jitted.trace(*self.types).jaxpr
        self.types = [each.update(sharding=sharding) for each in self.types]
        self.result_shapes = [each.shape for each in self.jaxpr.out_avals]
        self.has_effects = bool(self.jaxpr.effects)


class Program:
    """Takes a batch's values. Barriers between the launches keep XLA from changing their arithmetic."""

    def __init__(self, key: Key, members: dict[int, Member]) -> None:
        launches, wanted = key
        types: dict[int, Any] = {}
        results: set[int] = set()
        for serial, *slots, first in launches:
            types.update(each for each in zip(slots, members[serial].types, strict=True) if each[0] not in results)
            results.update(range(first, first + len(members[serial].result_shapes)))

        def batch(*inputs: Any) -> list[jax.Array]:
            values = dict(zip(types, inputs, strict=True))
            for serial, *slots, first in launches:
                closed = members[serial].jaxpr
                arrays = jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *(values[slot] for slot in slots))
                values.update(enumerate(map(lax.optimization_barrier, arrays), first))
            return [values[slot] for slot in wanted]

        device = members[launches[0][0]].device
        placement = devices.placement(device)
        placed: dict[str, Any] = (
            {} if placement is None else {"out_shardings": jax.sharding.make_single_device_sharding(placement)}
        )
        with x64(True):
            lowered = jax.jit(batch, **placed).lower(*types.values())
            self._compiled = lowered.compile(compiler.accepted(compiler.KEEP_BARRIERS, device))
        self._inputs, self.used = list(types), False

    def __call__(self, values: Sequence[Any]) -> Sequence[jax.Array]:
        with x64(True):
            return self._compiled(*map(values.__getitem__, self._inputs))


class _Ledger:
    def __init__(self) -> None:
        self.allowance = _ALLOWANCE
        self.has_new_plans = False
        self.candidates: dict[Key, dict[int, Member]] = {}  # the latest batches that had no program
        self.sightings: collections.Counter[Key] = collections.Counter()


_ledger = _Ledger()


def find(launches: Sequence[Launch], wanted: tuple[int, ...], members: dict[int, Member]) -> Program | None:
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
        return _compile(key, members)
    if _ledger.has_new_plans:
        candidates[key] = members
        if len(candidates) > _MOST_CANDIDATES:
            del candidates[next(iter(candidates))]
    return None


def note_new_plan() -> None:
    _ledger.has_new_plans = True


def end_step() -> None:
    """Compile the batches of a step that had new plans."""
    candidates, _ledger.candidates, _ledger.has_new_plans = _ledger.candidates, {}, False
    for key, members in candidates.items():
        if len(key[0]) <= _ledger.allowance and key not in cache.entries:
            _ledger.allowance -= len(key[0])
            _compile(key, members)


def _compile(key: Key, members: dict[int, Member]) -> Program:
    program = Program(key, members)
    cache.insert(key, program)
    _ledger.sightings.pop(key, None)
    return program
