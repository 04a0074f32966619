"""The time that each op and backward node takes, as in `torch.autograd.profiler`."""

from __future__ import annotations

import contextlib
import copy
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

from eagergrad import _lazy
from eagergrad.autograd import _timeline
from eagergrad.autograd.profiler_util import DeviceType, EventList, FunctionEvent, FunctionEventAvg, ProfilerActivity

__all__ = [
    "DeviceType",
    "EventList",
    "FunctionEvent",
    "ProfilerActivity",
    "emit_itt",
    "emit_nvtx",
    "profile",
    "record_function",
]


def kineto_available() -> bool:
    """Whether `profiler.profile` works, which it always does."""
    return True


def _profiler_enabled() -> bool:
    return _timeline.current is not None


class profile:
    """Record every op in the block. Each runs alone and is waited for, so the block is slower than it would be.

    use_device: "cuda" adds columns for the time and memory of the ops that ran on an accelerator.
    profile_memory: count the bytes of each op's results.
    with_stack: keep the user's frames for each op.
    with_flops: estimate the arithmetic of products and convolutions.
    acc_events: a second run keeps the events of the first.

    As in PyTorch, `with_modules` concerns only TorchScript. `use_kineto` and `use_cpu` choose among PyTorch's timers,
    and here there is one.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        with_flops: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_modules: bool = False,
        use_kineto: bool = False,
        use_cpu: bool = True,
        acc_events: bool = False,
    ) -> None:
        if use_cuda:
            warnings.warn("`use_cuda` is deprecated. Pass use_device='cuda'.", FutureWarning, stacklevel=2)
        self.enabled, self.use_device, self.acc_events = enabled, "cuda" if use_cuda else use_device, acc_events
        self.record_shapes, self.with_flops = record_shapes or with_flops, with_flops
        self.profile_memory, self.with_stack = profile_memory, with_stack
        self._timeline: _timeline.Timeline | None = None
        self._events: EventList | None = None

    def __enter__(self) -> Self | None:
        if not self.enabled:
            return None
        if self._timeline is not None:
            raise RuntimeError("Profiler context manager is not reentrant")
        timeline = _timeline.Timeline(
            shapes=self.record_shapes, stacks=self.with_stack, memory=self.profile_memory, flops=self.with_flops
        )
        timeline.start()
        self._timeline = timeline
        return self

    def __exit__(self, *exception: object) -> None:
        timeline, self._timeline = self._timeline, None
        if timeline is not None:
            timeline.stop()
            self._events = EventList(
                [*(self._events or () if self.acc_events else ()), *timeline.events],
                use_device=self.use_device,
                profile_memory=self.profile_memory,
                with_flops=self.with_flops,
            )

    def __str__(self) -> str:
        return "<unfinished torch.autograd.profile>" if self._events is None else str(self._events)

    @property
    def function_events(self) -> EventList:
        if self._events is None:
            raise RuntimeError("Profiler didn't finish running")
        return self._events

    @property
    def self_cpu_time_total(self) -> float:
        return self.function_events.self_cpu_time_total

    def table(self, *args: Any, **kwargs: Any) -> str:
        """`EventList.table`, with a row for every single event."""
        return self.function_events.table(*args, **kwargs)

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """The events, summed by name."""
        return self.function_events.key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def total_average(self) -> FunctionEventAvg:
        return self.function_events.total_average()

    def export_chrome_trace(self, path: str | os.PathLike[str], metadata: Mapping[str, Any] | None = None) -> None:
        self.function_events.export_chrome_trace(path, metadata)

    def export_stacks(self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total") -> None:
        if not self.with_stack:
            raise AssertionError("export_stacks() requires with_stack=True")
        self.function_events.export_stacks(path, metric)

    def toggle_collection_dynamic(self, enabled: bool, activities: Iterable[ProfilerActivity]) -> None:
        """Pause or resume. Events are timed on the CPU, so the activities must include it."""
        if ProfilerActivity.CPU not in activities:
            raise NotImplementedError("eagergrad lacks toggling a device alone: add ProfilerActivity.CPU")
        if self._timeline is not None:
            self._timeline.is_paused = not enabled


class record_function(contextlib.ContextDecorator):
    """Give a block or a function a name in the running profile. Without one it does nothing."""

    _opened: tuple[_timeline.Timeline, FunctionEvent] | None = None

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args

    def _recreate_cm(self) -> Self:
        return copy.copy(self)  # a decorated function may call itself

    def __enter__(self) -> Self:
        timeline = _timeline.current
        if timeline is not None and not timeline.is_paused:
            timeline.settle()
            self._opened = timeline, timeline.open(self.name, is_user_annotation=True)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._opened is not None:
            timeline, event = self._opened
            del self._opened
            timeline.settle()
            timeline.close(event)


class emit_nvtx(contextlib.nullcontext[None]):
    """Marks for NVIDIA's profiler, which eagergrad lacks. It can only be entered with `enabled=False`."""

    def __init__(self, enabled: bool = True, record_shapes: bool = False) -> None:
        super().__init__()
        self.enabled = enabled

    def __enter__(self) -> None:
        if self.enabled:
            raise NotImplementedError(f"eagergrad lacks {type(self).__name__}. Use profile, or jax.profiler.")


class emit_itt(emit_nvtx):
    """Marks for Intel's profiler, which eagergrad lacks. It can only be entered with `enabled=False`."""


_lazy.attach(globals())
