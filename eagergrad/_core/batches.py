"""Let small launches wait, so that several run as one program.

A launch costs more than a small op's arithmetic. So a small recorded op opens a batch, later small ops
join it, and their storages hold promises. Asking for a promised array runs the batch. Nothing else
changes: an op's errors still come from its own call, and a batch reads the arrays as they were then.
"""

from __future__ import annotations

import collections
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import jax

from eagergrad._backend import devices, numbers
from eagergrad._core import batch_programs
from eagergrad._core.batch_programs import Launch
from eagergrad._core.plan import Plan
from eagergrad._core.storage import Promise, Storage, lent

# Past the usual length, a batch ends where its first op comes round again. The batches of a loop are
# then alike, and share one program.
_USUAL, _LONGEST = 64, 128

_NUMBER_KINDS = numbers.KINDS
_allocate = object.__new__
_lock = threading.RLock()

current: Batch | None = None  # the one that launches may join


class Batch:
    """Every array has a slot in `values`, where those yet to be computed are None."""

    __slots__ = ("device", "launches", "plans", "promises", "slots", "values")

    def __init__(self, device: devices.device) -> None:
        self.device = device
        self.values: list[Any] = []
        self.slots: dict[Storage, int] = {}  # of the inputs
        self.launches: list[Launch] = []
        self.plans: dict[int, Plan] = {}  # by their serial numbers
        self.promises: list[weakref.ref[Promise]] = []  # a result that nothing holds any more is never stored

    def add(self, plan: Plan, sources: Sequence[Any]) -> list[Any] | None:
        values, slots, expected = self.values, self.slots, plan.expected
        launch = [plan.serial]
        for index, source in enumerate(sources):
            if type(source) is not Storage:
                held = expected[index].get(source)
                if type(source) not in _NUMBER_KINDS:
                    return None
            else:
                held = source.held
                if type(held) is Promise:
                    if held.batch is self and held.shape == expected[index]:
                        launch.append(held.slot)
                        continue
                    if held.batch is self:
                        return None
                    held = held.result()
                if held.shape != expected[index]:  # the storage has been resized
                    return None
                slot = slots.get(source)
                if slot is not None and values[slot] is held:
                    launch.append(slot)
                    continue
                if not source.owned and id(held) in lent:
                    return None
                slots[source] = len(values)
            launch.append(len(values))
            values.append(held)

        launch.append(len(values))
        promises = []
        for shape in plan.result_shapes:
            promise = _allocate(Promise)
            promise.batch = self
            promise.slot = len(values)
            promise.shape = shape
            values.append(None)
            promises.append(promise)
            self.promises.append(weakref.ref(promise))
        self.plans[plan.serial] = plan
        self.launches.append(tuple(launch))
        return promises

    def run(self) -> None:
        """Keep the promises."""
        global current
        with _lock:
            try:
                if current is self:
                    current = None
                self._fulfil([promise for reference in self.promises if (promise := reference()) is not None])
                self.promises = []
            except KeyboardInterrupt:
                current = current or self  # it has donated nothing, and must run again before anything else does
                raise

    def _fulfil(self, due: list[Promise]) -> None:
        if not due:
            return
        wanted = tuple([promise.slot for promise in due])
        program = batch_programs.find(self.launches, wanted, self.plans)
        arrays = self._one_by_one(wanted) if program is None else program(self.values)
        for promise, array in zip(due, arrays, strict=True):
            promise.array = array
            promise.batch = None

    def _one_by_one(self, wanted: Sequence[int]) -> list[jax.Array]:
        values = list(self.values)
        uses = collections.Counter([*wanted, *(slot for launch in self.launches for slot in launch[1:-1])])
        for serial, *slots, first in self.launches:
            results = self.plans[serial].launch([values[slot] for slot in slots], True, [])
            values[first : first + len(results)] = results
            for slot in slots:
                uses[slot] -= 1
                if not uses[slot]:
                    values[slot] = None  # freed as early as without a batch
        return [values[slot] for slot in wanted]


def defer(plan: Plan, sources: Sequence[Any]) -> list[Any] | None:
    """Promises of the plan's results; or None if it must run now. `sources` has storages in place of arrays."""
    global current
    if not plan.has_waited:
        plan.compile()  # whatever the batch turns out to be, it can then run without compiling, and without new errors
        plan.has_waited = True
        batch_programs.note_new_plan()
    with _lock:
        batch = current
        if batch is not None:
            count = len(batch.launches)
            is_complete = count >= _USUAL and (plan.serial == batch.launches[0][0] or count >= _LONGEST)
            if is_complete or batch.device is not plan.device:
                batch.run()
                batch = None
        if batch is None:
            batch = current = Batch(plan.device)
        return batch.add(plan, sources)


def flush() -> None:
    """Run what is waiting. It must, before an array that it may read is donated."""
    batch = current
    if batch is not None:
        batch.run()


def end_step() -> None:
    """Call when a backward pass has ended: the ops since the last one may well come round again."""
    with _lock:
        flush()
        batch_programs.end_step()
