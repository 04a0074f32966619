"""Let small launches wait, so that several run as one program.

A launch costs more than a small op's arithmetic. So a small recorded op opens a batch, later small ops
join it, and their storages hold promises. Asking for a promised array runs the batch. Nothing else
changes: an op's errors still come from its own call, and a batch reads the arrays as they were then.
"""

from __future__ import annotations

import concurrent.futures
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import jax

from eagergrad._backend import devices, numbers
from eagergrad._backend.scopes import x64
from eagergrad._core import batch_programs
from eagergrad._core.batch_programs import Launch, Member
from eagergrad._core.plan import Plan
from eagergrad._core.storage import Promise, Storage, lent

# Past the usual length, a batch ends where its first op comes round again. The batches of a loop are
# then alike, and share one program.
_USUAL, _LONGEST = 32, 64

_NUMBER_KINDS = numbers.KINDS
_Tracer = jax.core.Tracer
_allocate = object.__new__
_lock = threading.RLock()

current: Batch | None = None  # the one that launches may join


class Batch:
    """Every array has a slot in `values`, where those yet to be computed are None."""

    __slots__ = ("device", "launches", "members", "promises", "ran", "slots", "values")

    def __init__(self, device: devices.device) -> None:
        self.device = device
        self.values: list[Any] = []
        self.slots: dict[Storage, int] = {}  # of the inputs
        self.launches: list[Launch] = []
        self.members: dict[int, Member] = {}  # by their serial numbers
        self.promises: list[weakref.ref[Promise]] = []  # a result that nothing holds any more is never stored
        self.ran = 0  # how many launches have been run one by one

    def ends_before(self, member: Member) -> bool:
        if self.device is not member.device or len(self.launches) >= _LONGEST:
            return True
        return member.serial == self.launches[0][0]

    def add(self, member: Member, sources: Sequence[Any]) -> list[Any] | None:
        values, slots, expected = self.values, self.slots, member.expected
        launch = [member.serial]
        for index, source in enumerate(sources):
            if type(source) is not Storage:
                held = expected[index].get(source)
                if type(source) not in _NUMBER_KINDS or isinstance(held, _Tracer):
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
                if not source.owned and id(held) in lent or isinstance(held, _Tracer):
                    return None
                slots[source] = len(values)
            launch.append(len(values))
            values.append(held)

        launch.append(len(values))
        promises = []
        for shape in member.result_shapes:
            promise = _allocate(Promise)
            promise.batch = self
            promise.slot = len(values)
            promise.shape = shape
            values.append(None)
            promises.append(promise)
        self.members[member.serial] = member
        if member.has_run:
            self.launches.append(tuple(launch))
        else:
            self._add_first(member, tuple(launch))
        self.promises += map(weakref.ref, promises)
        return promises

    def _add_first(self, member: Member, launch: Launch) -> None:
        """A plan's first launch runs at once, so that its own call compiles it and raises what that raises.

        The batch stays open, to take the form that it will have when the same ops come round again.
        """
        self.catch_up()
        self.compute(launch)
        self.launches.append(launch)
        self.ran, member.has_run = len(self.launches), True
        batch_programs.note_new_plan()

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
        program = batch_programs.find(self.launches, wanted, self.members)
        if program is None:
            self.catch_up()
        arrays = [self.values[slot] for slot in wanted] if program is None else program(self.values)
        for promise, array in zip(due, arrays, strict=True):
            promise.array = array
            promise.batch = None

    def catch_up(self) -> None:
        """Run the launches so far, one by one."""
        for index in range(self.ran, len(self.launches)):
            self.compute(self.launches[index])
            self.ran = index + 1

    def compute(self, launch: Launch) -> None:
        jitted, arguments = self.members[launch[0]].jitted, [self.values[slot] for slot in launch[1:-1]]
        results = _call(jitted, arguments)
        if results and isinstance(results[0], _Tracer):  # a JAX trace is under way, but only in this thread
            with concurrent.futures.ThreadPoolExecutor(1) as elsewhere:
                results = elsewhere.submit(_call, jitted, arguments).result()
        self.values[launch[-1] : launch[-1] + len(results)] = results


def _call(jitted: Any, arguments: list[Any]) -> Sequence[jax.Array]:
    with x64(True):
        return jitted(*arguments)


def defer(plan: Plan, sources: Sequence[Any]) -> list[Any] | None:
    """Promises of the plan's results; or None if it must run now. `sources` has storages in place of arrays."""
    global current
    member = plan.member
    if member is None:
        member = plan.member = Member(plan)
    if devices.meshes or member.has_effects:
        return None
    with _lock:
        batch = current
        if batch is not None and (len(batch.launches) >= _USUAL or batch.device is not member.device):
            if batch.ends_before(member):
                batch.run()
                batch = None
        if batch is None:
            batch = current = Batch(member.device)
        return batch.add(member, sources)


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
