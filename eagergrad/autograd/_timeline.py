"""Time kernels, views, custom Functions and backward nodes.

While a profile runs, timed methods take the place of theirs, so no other program pays for a check. An op usually waits
in the queue, and its launch returns at once. A timed one runs alone, and its clock stops when its results are there.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax

from eagergrad._autograd import engine
from eagergrad._autograd.function import FunctionCall
from eagergrad._autograd.modes import state
from eagergrad._autograd.views import MultiView, View
from eagergrad._backend import devices
from eagergrad._core.kernel import Kernel
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local
from eagergrad._runtime import queue
from eagergrad.autograd.profiler_util import FunctionEvent, Interval

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

current: Timeline | None = None


class Timeline:
    """The events of one profile, from every thread."""

    def __init__(self, *, shapes: bool, stacks: bool, memory: bool, flops: bool) -> None:
        self._shapes, self._stacks, self._memory, self._flops = shapes, stacks, memory, flops
        self.events: list[FunctionEvent] = []
        self.is_paused = False
        self._open: dict[int, list[FunctionEvent]] = {}
        self._devices = {devices.CPU}
        self._ids, self._origin = itertools.count(1), time.perf_counter_ns()
        self._originals: list[tuple[type, str, Any]] = []

    def start(self) -> None:
        global current
        if current is not None:
            raise RuntimeError("Profiler is already enabled. One profile can run at a time.")
        self.settle()
        current = self
        engine.observers.append(_visit_every_node)
        for cls, name, timed in _TIMED:
            self._originals.append((cls, name, original := vars(cls)[name]))
            setattr(cls, name, _replacement(self, original, timed))

    def stop(self) -> None:
        self.detach()
        self.settle()
        for events in list(self._open.values()):
            for event in events[::-1]:
                self.close(event)

    def detach(self) -> None:
        global current
        current = None
        engine.observers.remove(_visit_every_node)
        for cls, name, original in self._originals:
            setattr(cls, name, original)

    def settle(self) -> None:
        """Wait for the work that no timed op has waited for, such as a compiled step."""
        if local.scope is None:
            for device in list(self._devices):
                queue.synchronize(device)

    def _now(self) -> float:
        return (time.perf_counter_ns() - self._origin) / 1e3

    def open(self, name: str, operands: Iterable[Any] = (), is_user_annotation: bool = False) -> FunctionEvent:
        event = FunctionEvent(name, 1, is_user_annotation=is_user_annotation)
        event.id, event.thread = next(self._ids), threading.get_native_id()
        if self._shapes:
            event.input_shapes = [list(each.shape) if isinstance(each, TensorBase) else [] for each in operands]
        if self._stacks:
            event.stack = _callers()
        enclosing = self._open.setdefault(event.thread, [])
        if enclosing:
            event.cpu_parent = enclosing[-1]
            enclosing[-1].cpu_children.append(event)
        enclosing.append(event)
        self.events.append(event)
        event.time_range = Interval(now := self._now(), now)
        return event

    def close(self, event: FunctionEvent) -> None:
        if event not in self._open[event.thread]:  # it ended with the profile
            return
        self._open[event.thread].remove(event)
        start, end = event.time_range = Interval(event.time_range.start, self._now())
        inside = event.cpu_children
        # Blocks that are entered and left by hand may overlap, so a child can still be open.
        ends = [end if child in self._open[event.thread] else child.time_range.end for child in inside]
        covered = sum(until - child.time_range.start for child, until in zip(inside, ends, strict=True))
        event.cpu_time_total, event.self_cpu_time_total = end - start, max(end - start - covered, 0)
        for name in ("device_time_total", "cpu_memory_usage", "device_memory_usage"):
            setattr(event, name, getattr(event, f"self_{name}") + sum(getattr(child, name) for child in inside))

    @contextlib.contextmanager
    def span(self, name: str, operands: Iterable[Any] = ()) -> Iterator[FunctionEvent]:
        event = self.open(name, operands)
        try:
            yield event
        finally:
            self.close(event)

    def kernel(self, name: str, operands: Sequence[Any], targets: int, run: Callable[[], Any]) -> Any:
        _wait_for(operands)
        with self.span(f"aten::{name}", operands) as event:
            _, made = outcome = run()
            results = [*operands[:targets], *made]
            _wait_for(results)
            device = results[0].device if results else devices.CPU
            if device.type != "meta":
                self._devices.add(device)
                place = "cpu" if device is devices.CPU else "device"
                if place == "device":
                    event.self_device_time_total = self._now() - event.time_range.start
                if self._memory:
                    setattr(event, f"self_{place}_memory_usage", sum(each._spec.stored.nbytes for each in made))
            if self._flops and results:
                event.flops = _flops(name, operands, results[0])
        return outcome


def _wait_for(operands: Sequence[Any]) -> None:
    queue.cut()
    for operand in operands:
        if isinstance(operand, TensorBase) and not operand.is_sparse:
            array = operand._storage.value.array
            if isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer) and not array.is_deleted():
                array.block_until_ready()


def _callers() -> list[str]:
    """The user's frames, innermost first."""
    frames = []
    frame: Any = sys._getframe()
    while frame is not None:
        path = frame.f_code.co_filename
        if not path.startswith(_PACKAGE) and path != contextlib.__file__:
            frames.append(f"{path}({frame.f_lineno}): {frame.f_code.co_name}")
        frame = frame.f_back
    return frames


def _flops(name: str, operands: Sequence[Any], result: TensorBase) -> int:
    """As in PyTorch, an estimate for products, convolutions, sums and elementwise products only."""
    if name in ("matmul", "linear"):
        return 2 * result.numel() * operands[0].shape[-1]
    if name in ("addmm", "baddbmm"):
        return 2 * result.numel() * operands[1].shape[-1]
    if name == "convolution":
        return 2 * result.numel() * math.prod(operands[1].shape[1:])
    return result.numel() if name in ("add", "mul") else 0


def _replacement(timeline: Timeline, original: Callable[..., Any], timed: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        if timeline.is_paused or local.scope is not None:  # a traced op computes nothing that could be timed
            return original(*args, **kwargs)
        return timed(timeline, lambda: original(*args, **kwargs), *args, **kwargs)

    return method


def _run(timeline: Timeline, run: Any, kernel: Kernel, operands: Any, options: Any, as_they_are: bool = False) -> Any:
    return run() if as_they_are else timeline.kernel(kernel.name, operands, 0, run)  # that is the same call again


def _run_into(
    timeline: Timeline, run: Any, kernel: Kernel, targets: int, operands: Any, options: Any, as_they_are: bool = False
) -> Any:
    return run() if as_they_are else timeline.kernel(f"{kernel.name.rstrip('_')}_", operands, targets, run)


def _view(timeline: Timeline, run: Any, view: View, *operands: Any) -> Any:
    if state.interceptors:  # the last of them calls the view again
        return run()
    with timeline.span(f"aten::{view.name}", operands):
        return run()


def _function(timeline: Timeline, run: Any, call: FunctionCall, args: Any, kwargs: Any) -> Any:
    with timeline.span(call.name, args):
        return run()


def _node(timeline: Timeline, run: Any, task: engine.GraphTask, node: Any, buffer: Any) -> None:
    with timeline.span(f"autograd::engine::evaluate_function: {node.name()}"):
        run()


def _evaluation(timeline: Timeline, run: Any, task: engine.GraphTask, node: Any, grads: Any, needed: Any) -> Any:
    with timeline.span(node.name(), grads):
        return run()


def _visit_every_node(*ignored: Any) -> None:
    """With any observer, the engine takes none of its shortcuts."""


_TIMED: list[tuple[type, str, Callable[..., Any]]] = [
    (Kernel, "run", _run),
    (Kernel, "run_into", _run_into),
    (View, "__call__", _view),
    (MultiView, "__call__", _view),
    (FunctionCall, "_run", _function),
    (engine.GraphTask, "_visit", _node),
    (engine.GraphTask, "_evaluate", _evaluation),
]

if hasattr(os, "register_at_fork"):  # nothing would ever read the events of a DataLoader's worker
    os.register_at_fork(after_in_child=lambda: current.detach() if current else None)
