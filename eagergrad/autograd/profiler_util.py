"""What a profile holds, as in `torch.autograd.profiler_util`. Times are in microseconds."""

from __future__ import annotations

import dataclasses
import enum
import gzip
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from eagergrad import _lazy
from eagergrad.autograd import _event_table

__all__ = ["EventList", "FunctionEvent", "FunctionEventAvg", "Interval"]


class DeviceType(enum.Enum):
    CPU = 0
    CUDA = 1
    XPU = 12


class ProfilerActivity(enum.Enum):
    CPU = 0
    XPU = 1
    MTIA = 2
    CUDA = 3
    HPU = 4
    PrivateUse1 = 5


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        return self.end - self.start


@dataclasses.dataclass(eq=False, repr=False)
class _Measures:
    """A `self_` figure leaves out what the events inside this one took."""

    key: Any = None
    count: int = 0
    input_shapes: Any = dataclasses.field(default_factory=list)
    stack: list[str] = dataclasses.field(default_factory=list)
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0
    device_time_total: float = 0
    self_device_time_total: float = 0
    cpu_memory_usage: int = 0
    self_cpu_memory_usage: int = 0
    device_memory_usage: int = 0
    self_device_memory_usage: int = 0
    flops: int = 0
    is_user_annotation: bool = False
    cpu_parent: FunctionEvent | None = None

    device_type = DeviceType.CPU  # where the event was timed
    is_async = is_remote = False

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / (self.count or 1)

    @property
    def device_time(self) -> float:
        return self.device_time_total / (self.count or 1)

    def __getattr__(self, name: str) -> Any:
        """`cpu_time_str` and its kin, and the old names with "cuda" for "device"."""
        if name.endswith("_str"):
            return _event_table.time_text(getattr(self, name.removesuffix("_str")))
        return object.__getattribute__(self, name.replace("cuda", "device"))

    def __repr__(self) -> str:
        times = f"self_cpu_time={self.self_cpu_time_total_str} cpu_time={self.cpu_time_str}"
        return f"<{type(self).__name__} key={self.key} count={self.count} {times} input_shapes={self.input_shapes}>"


_SUMMED = ["count", "flops"] + [
    f"{own}{place}_{what}"
    for own in ("", "self_")
    for place in ("cpu", "device")
    for what in ("time_total", "memory_usage")
]


@dataclasses.dataclass(eq=False, repr=False)
class FunctionEvent(_Measures):
    """One op, backward node or `record_function` block."""

    id: int = 0
    thread: int = 0
    time_range: Interval = Interval(0, 0)  # noqa: RUF009 (a tuple)
    cpu_children: list[FunctionEvent] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return self.key

    @name.setter
    def name(self, name: str) -> None:
        self.key = name


class FunctionEventAvg(_Measures):
    """The sum of several events."""

    def add(self, other: _Measures) -> Self:
        if self.key is None:
            self.key, self.is_user_annotation, self.cpu_parent = other.key, other.is_user_annotation, other.cpu_parent
        for name in _SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self

    __iadd__ = add


class EventList(list[Any]):
    """Events in the order of their starts, or their sums. The keyword arguments say which columns a table has."""

    def __init__(
        self,
        events: Iterable[Any] = (),
        /,
        *,
        use_device: str | None = None,
        profile_memory: bool = False,
        with_flops: bool = False,
    ) -> None:
        super().__init__(events)
        self._use_device, self._profile_memory, self._with_flops = use_device, profile_memory, with_flops

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """One sum for each name, and if asked for each set of shapes and each stack. No op here has overloads."""
        sums: dict[Any, FunctionEventAvg] = {}
        for event in self:
            shapes, stack = event.input_shapes if group_by_input_shapes else "", event.stack[:group_by_stack_n]
            key = (event.key, str(shapes), *stack)
            if key not in sums:
                sums[key] = FunctionEventAvg(input_shapes=shapes, stack=stack)
            sums[key].add(event)
        columns: Any = {name: getattr(self, f"_{name}") for name in ("use_device", "profile_memory", "with_flops")}
        return EventList(sums.values(), **columns)

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the events."""
        total = FunctionEventAvg(key="Total")
        for event in self:
            total.add(event)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The events as text. `sort_by` names an attribute, such as "self_cpu_time_total"; the largest comes first."""
        rows = [event for event in self if event.cpu_parent is None or not top_level_events_only]
        if sort_by is not None:
            rows.sort(key=lambda event: getattr(event, sort_by), reverse=True)
        widths = _event_table.Widths(max_name_column_width, max_shapes_column_width, max_src_column_width)
        return _event_table.table(self, rows if row_limit < 0 else rows[:row_limit], widths, header, time_unit)

    def export_chrome_trace(self, path: str | os.PathLike[str], metadata: Mapping[str, Any] | None = None) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if the path ends in ".gz"."""
        entries = [
            {
                "ph": "X",
                "cat": "user_annotation" if event.is_user_annotation else "cpu_op",
                "name": event.name,
                "pid": os.getpid(),
                "tid": event.thread,
                "ts": event.time_range.start,
                "dur": event.cpu_time_total,
                "args": {"Input Dims": event.input_shapes} if event.input_shapes else {},
            }
            for event in self
        ]
        with gzip.open(path, "wt") if os.fspath(path).endswith(".gz") else open(path, "w") as file:
            json.dump({"schemaVersion": 1, **(metadata or {}), "traceEvents": entries}, file)

    def supported_export_stacks_metrics(self) -> list[str]:
        return ["self_cpu_time_total", "self_cuda_time_total", "self_xpu_time_total", "self_device_time_total"]

    def export_stacks(self, path: str | os.PathLike[str], metric: str) -> None:
        """Write the folded stacks that flame graphs are drawn from."""
        if metric not in self.supported_export_stacks_metrics():
            raise ValueError(f"metric should be one of: {self.supported_export_stacks_metrics()}")
        with open(path, "w") as file:
            for event in self:
                time = int(event.self_cpu_time_total if "cpu" in metric else event.self_device_time_total)
                if event.stack and time > 0:
                    frames = (frame.replace(" ", "_").replace(";", "_") for frame in reversed(event.stack))
                    print(";".join(frames), time, file=file)


_lazy.attach(globals())
