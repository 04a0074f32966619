"""The one queue, which forward ops, backward kernels, writes and optimiser steps all enter.

A light call waits here, and its results are values without arrays. Asking for one runs all that is waiting, which
lets a sequence that recurs become one program. Nothing else can be seen of it: a call's errors come from its own
submission, and it reads its operands as they were then.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from eagergrad._backend import devices, value_checks
from eagergrad._backend.numbers import Number
from eagergrad._backend.scopes import x64
from eagergrad._runtime import executable, forks, fusion, policy, promotion, values, workers
from eagergrad._runtime.call import Call
from eagergrad._runtime.exclusion import exclusively, lock
from eagergrad._runtime.values import IRREGULAR, PADDED, SHARED, Cell, Value

T = TypeVar("T")

# Any thread appends without the lock. Entries leave only under it.
_waiting: list[fusion.Entry] = []
_allocate = object.__new__
_load = 0.0  # of all that is waiting
_first: Call | None = None  # of those waiting; when it is submitted again, a loop has come round


def submit(call: Call, operands: list[Value], numbers: Sequence[Number], flags: int = 0) -> list[Value]:
    """The call's results. `operands` is used up, and `flags` has those of them all."""
    global _load, _first
    if flags or not (call.can_wait or _may_wait(call, operands, numbers or ())):
        return _guarded(_run_now, call, operands, numbers, flags)
    if _load >= policy.USUAL_LOAD and (_load >= policy.MOST_LOAD or call is _first):
        flush()
    results = []
    for _ in call.results:  # type: ignore[union-attr]
        value = _allocate(Value)  # spells out `Value()`, which takes twice as long
        value.array, value.flags = None, 0
        results.append(value)
    operands += results
    if not _load:
        _first = call
    _waiting.append((call, operands, numbers or ()))
    _load += call.load
    return results


def write(call: Call, cells: Sequence[Cell], others: list[Value], numbers: Sequence[Number], flags: int) -> list[Value]:
    """Replace the cells' values, which are the call's first operands, by its first results; and return the rest."""
    if not (flags or call.donates):
        with lock:  # another thread may be writing other elements of the same cell
            operands = [cell.value for cell in cells]
            if not any([value.flags for value in operands]):  # noqa: C419 (a generator is slower)
                operands += others
                if call.can_wait or _may_wait(call, operands, numbers):
                    results = submit(call, operands, numbers)
                    for index, cell in enumerate(cells):
                        cell.value = results[index]
                    return results[len(cells) :]
            del operands
    return _guarded(_write_now, call, cells, others, numbers, flags)


def resolve(value: Value) -> Any:
    """The value's array, which may still be in flight."""
    if value.array is None:
        flush()
        if value.flags & PADDED:
            _guarded(value.complete)
        if value.array is None:
            raise _reworded(value.error or RuntimeError("A finaliser read a tensor while it was being computed."))
    return values.present(value) if value.flags else value.array


def flush() -> None:
    """Run all that is waiting."""
    _guarded(_flush)


def cut() -> None:
    """A hint that a loop has come round. Running what waits here makes every round's sequences the same."""
    if _waiting:
        flush()


def end_of_step() -> None:
    """`cut`, for the end of a backward pass."""
    cut()
    promotion.count_training_step()


@contextlib.contextmanager
def always_compiling() -> Iterator[None]:
    """In this block no call is interpreted, as with `EAGERGRAD_JIT=always`."""
    before, policy.always_compiles = policy.always_compiles, True
    try:
        yield
        flush()
    finally:
        policy.always_compiles = before


def _guarded(work: Callable[..., T], *arguments: Any) -> T:
    try:
        return exclusively(work, *arguments)
    except Exception as error:
        if executable.is_out_of_memory(error):
            raise _reworded(error) from None
        raise


def _reworded(error: BaseException) -> BaseException:
    is_out = executable.is_out_of_memory(error)
    return executable.OutOfMemoryError(f"The device ran out of memory: {error}") if is_out else error


def _flush() -> None:
    global _load
    entries, _load = _waiting[:], 0.0
    if entries:
        del _waiting[: len(entries)]
        fusion.run(entries)


def _may_wait(call: Call, operands: Sequence[Value], numbers: Sequence[Number]) -> bool:
    """Whether a call that is new, or that checks its values, may be queued with these operands."""
    if call.results is None and call.is_compiled:
        _guarded(call.executable)  # by waiting, it compiles alongside the calls after it
        if call.can_wait:
            return True
    return call.is_light and _passes_checks(call, operands, numbers)


def _passes_checks(call: Call, operands: Sequence[Value], numbers: Sequence[Number]) -> bool:
    check, count = call.host_check, len(operands)
    return check is not None and check.holds(
        [resolve(operands[place]) if place < count else numbers[place - count] for place in check.inputs]
    )


def _prepare(operands: Sequence[Value]) -> int:
    """Compute the operands, and return their flags as they are now."""
    flags = 0
    for value in operands:
        if value.array is None:
            resolve(value)
        if value.flags:
            values.is_shared(value)
            flags |= value.flags
    return flags


def _run_now(call: Call, operands: Sequence[Value], numbers: Sequence[Number], flags: int) -> list[Value]:
    flags = flags & ~SHARED | _prepare(operands)
    is_checked = not flags and not call.is_light and _passes_checks(call, operands, numbers)
    return _results(call, call.run(operands, numbers, flags), flags, is_checked)


def _results(call: Call, arrays: Sequence[Any], flags: int, is_checked: bool, skipped: int = 0) -> list[Value]:
    count = len(call.results)  # type: ignore[arg-type]
    if len(arrays) > count and not is_checked:
        value_checks.report(arrays[count], call.failures, call.device)
    return list(map(values.of_any if flags & IRREGULAR else Value, arrays[skipped:count]))


def _write_now(
    call: Call, cells: Sequence[Cell], others: list[Value], numbers: Sequence[Number], flags: int
) -> list[Value]:
    _flush()  # what is waiting may read the old values, and so would keep them from being donated
    olds = [cell.value for cell in cells]
    flags = flags & ~SHARED | _prepare(others) | _prepare(olds)
    executable.wait_for_room()  # until then it holds a result, which may be one of the old values
    # From here on, a thread that reads a cell finds a value without an array, and waits for the lock.
    news = [Value() for _ in cells]
    for index, cell in enumerate(cells):
        news[index].flags = olds[index].flags & IRREGULAR
        if not olds[index].flags & SHARED:
            cell.value = news[index]
    try:
        is_checked = not flags and _passes_checks(call, olds + others, numbers)
        layouts = [devices.mesh_sharding(old.array) if old.flags & IRREGULAR else None for old in olds] if flags else ()
        is_exclusive = [not call.donates or values.is_exclusive(olds, index) for index in range(len(olds))]
        operands = [old if alone else _donatable(call, old) for old, alone in zip(olds, is_exclusive, strict=True)]
        befores = {old: old.array.copy() for old in olds if old.spans_processes} if flags & SHARED else {}
        for old, before in befores.items():
            operands[olds.index(old)] = Value(before, SHARED)
        arrays = call.run(operands + others, numbers, flags)
    except BaseException:
        for cell, old, new in zip(cells, olds, news, strict=True):
            cell.value, new.array, new.is_exposed = old, old.array, True
        raise
    for index, new in enumerate(news):
        new.array = arrays[index]
    for cell, old, new, layout in zip(cells, olds, news, layouts, strict=False):
        if layout is not None:
            new.array, new.is_exposed = (moved := devices.laid_out(new.array, layout)), moved is not new.array
        if old.flags & SHARED and old.array.flags.writeable:
            values.store(old.array, new.array, befores.get(old))
        else:
            new.flags |= values.of_any(new.array).flags
            cell.value = new
    return _results(call, arrays, flags, is_checked, len(cells))


def _donatable(call: Call, value: Value) -> Value:
    """A stand-in for a value that something else can still see. Donating a NumPy array leaves it alone."""
    array = values.present(value)
    if value.flags & SHARED:
        return value
    if isinstance(array, jax.Array) and (call.is_compiled or value.flags):
        with x64(True), jax.ensure_compile_time_eval():
            array = jax.device_put(array, may_alias=False)
    copy = Value(np.asarray(array) if isinstance(array, jax.Array) and array is value.array else array)
    copy.flags = value.flags
    return copy


def synchronize(device: devices.device) -> None:
    """Wait for all of a device's work."""
    flush()
    _guarded(executable.wait_for_room)
    if device is not devices.CPU or (forks.has_xla and forks.is_xla_running()):
        target = devices.to_jax(device)
        for array in jax.live_arrays(target.platform):
            if target in array.devices():
                array.block_until_ready()


def _finish_everything() -> None:
    synchronize(devices.CPU)
    workers.finish_all()


def _before_fork() -> None:
    """Finish all work now, since a forked child has none of the threads that would."""
    global _had_xla
    lock.acquire()
    try:
        exclusively(_finish_everything)
    finally:
        _had_xla = forks.is_xla_running()


def _in_child() -> None:
    if _had_xla:
        forks.lose_xla()
    workers.restart()
    lock.release()


_had_xla = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lock.release, after_in_child=_in_child)
