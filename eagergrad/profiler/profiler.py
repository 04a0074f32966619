"""A profile of chosen steps of a loop, as in `torch.profiler.profiler`."""

from __future__ import annotations

import enum
import json
import os
import socket
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

from eagergrad import _lazy, cuda
from eagergrad.autograd import profiler as _ops
from eagergrad.autograd.profiler_util import EventList, ProfilerActivity

__all__ = ["ProfilerAction", "profile", "schedule", "supported_activities", "tensorboard_trace_handler"]


class ProfilerAction(enum.Enum):
    """What a profile does during one step."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


def supported_activities() -> set[ProfilerActivity]:
    return {ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * cuda.is_available()}


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycles of `wait`, `warmup` and `active` steps: `repeat` of them, or for ever if 0.

    With `skip_first_wait`, the first cycle does not wait.
    """
    if min(wait, warmup, repeat, skip_first) < 0 or active <= 0:
        raise AssertionError("Invalid profiler schedule arguments: active must be positive, and no other negative.")
    if not warmup:
        warnings.warn("Profiler won't be using warmup, this can skew profiler results", stacklevel=2)

    def action(step: int) -> ProfilerAction:
        if step < 0:
            raise AssertionError(f"Step must be non-negative. Got {step}.")
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < wait + warmup + active - 1 else ProfilerAction.RECORD_AND_SAVE

    return action


def _default_schedule_fn(step: int) -> ProfilerAction:
    return ProfilerAction.RECORD


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's Chrome trace into a folder."""

    def handler(prof: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or f'{socket.gethostname()}_{os.getpid()}'}.{time.time_ns()}.pt.trace.json"
        prof.export_chrome_trace(os.path.join(dir_name, name + ".gz" * use_gzip))

    return handler


class profile:
    """Record the ops of a block, or with a `schedule` those of some steps, each of which ends with `step()`.

    `on_trace_ready(self)` is called after each cycle. `autograd.profiler.profile` explains the other arguments.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: None = None,
        execution_trace_observer: None = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        if experimental_config is not None or execution_trace_observer is not None:
            raise NotImplementedError("eagergrad lacks a profiler's experimental_config and execution_trace_observer")
        self.activities = set(activities or ()) or supported_activities()
        if use_cuda is not None:
            warnings.warn("`use_cuda` is deprecated, use `activities` argument instead", FutureWarning, stacklevel=2)
            self.activities = self.activities - {ProfilerActivity.CUDA} | set([ProfilerActivity.CUDA] * use_cuda)
        timed = self.activities & supported_activities()
        for activity in self.activities - timed:
            warnings.warn(f"{activity.name} is not available, disabling {activity.name} profiling", stacklevel=2)
        self.schedule, self.record_steps = schedule or _default_schedule_fn, schedule is not None
        self.on_trace_ready, self.step_num = on_trace_ready, 0
        self.current_action = self.schedule(0)
        self.profiler = _ops.profile(
            use_device="cuda" if ProfilerActivity.CUDA in timed else None,
            record_shapes=record_shapes,
            with_flops=with_flops,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_modules=with_modules,
            acc_events=acc_events,
        )
        self._metadata: dict[str, Any] = {}
        self._step: _ops.record_function | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def _is_recording(self) -> bool:
        return self.profiler._timeline is not None

    def start(self) -> None:
        if self.current_action in _RECORDING and not self._is_recording:
            self.profiler.__enter__()
        if self.record_steps:
            self._step = _ops.record_function(f"ProfilerStep#{self.step_num}").__enter__()

    def stop(self) -> None:
        self._end_step(ends_cycle=True)

    def step(self) -> None:
        """Say that the next step starts."""
        self.step_num += 1
        last, self.current_action = self.current_action, self.schedule(self.step_num)
        self._end_step(ends_cycle=last is ProfilerAction.RECORD_AND_SAVE or self.current_action not in _RECORDING)
        self.start()

    def _end_step(self, ends_cycle: bool) -> None:
        if self._step is not None:
            self._step.__exit__()
        if ends_cycle and self._is_recording:
            self.profiler.__exit__()
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def events(self) -> EventList:
        """Those of the last cycle that has ended, or with `acc_events` of all; none before the first has."""
        return self.profiler._events or EventList()

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """The events, summed by name. Print its `table()`."""
        return self.profiler.key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if the path ends in ".gz"."""
        self.profiler.export_chrome_trace(path, self._metadata)

    def export_stacks(self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total") -> None:
        """Write the folded stacks that flame graphs are drawn from. It needs `with_stack`."""
        self.profiler.export_stacks(path, metric)

    def toggle_collection_dynamic(self, enable: bool, activities: Iterable[ProfilerActivity]) -> None:
        self.profiler.toggle_collection_dynamic(enable, activities)

    def add_metadata(self, key: str, value: str) -> None:
        """Add a string to the top level of the Chrome trace."""
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """Add a value, given as JSON, to the top level of the Chrome trace."""
        self._metadata[key] = json.loads(value)

    preset_metadata_json = add_metadata_json


_lazy.attach(globals())
