"""Time a statement, as in `torch.utils.benchmark`. The clock waits for the ops that it started."""

from __future__ import annotations

import dataclasses
import itertools
import statistics
import textwrap
import time
import timeit
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import eagergrad
from eagergrad import _lazy
from eagergrad._backend import devices
from eagergrad._runtime import queue

__all__ = ["Compare", "Measurement", "TaskSpec", "Timer", "timer"]


def timer() -> float:
    """Seconds on a clock that is read only once all work has been done."""
    queue.synchronize(devices.CPU)
    if eagergrad.accelerator.is_available():
        eagergrad.accelerator.synchronize()
    return time.perf_counter()


def _unit(seconds: float) -> tuple[str, float]:
    return next((unit for unit in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)) if seconds >= unit[1]), ("ns", 1e-9))


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    stmt: str
    setup: str
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.label or self.stmt, self.sub_label]))


@dataclasses.dataclass(repr=False)
class Measurement:
    """`raw_times` are the seconds that blocks of `number_per_run` runs took. The statistics are for one run."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "task_spec"), name)

    @property
    def times(self) -> list[float]:
        return [each / self.number_per_run for each in self.raw_times]

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.times)

    @property
    def iqr(self) -> float:
        return float(np.ptp(np.quantile(self.times, [0.25, 0.75])))

    def meets_confidence(self, threshold: float = 0.1) -> bool:
        return self.iqr < threshold * self.median

    @staticmethod
    def merge(measurements: Iterable[Measurement]) -> list[Measurement]:
        """One measurement for each task."""
        times: dict[TaskSpec, list[float]] = {}
        for each in measurements:
            times.setdefault(each.task_spec, []).extend(each.times)
        return [Measurement(1, each, task) for task, each in times.items()]

    def __repr__(self) -> str:
        unit, size = _unit(self.median)
        return (
            f"{self.title}\n  Median: {self.median / size:.2f} {unit}\n  IQR:    {self.iqr / size:.2f} {unit}\n"
            f"  {len(self.raw_times)} measurements, {self.number_per_run} runs per measurement"
        )


class Timer:
    """As `timeit.Timer`, with `torch` among the globals. The other arguments label the result, `num_threads` too."""

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: str = "python",
    ) -> None:
        if not isinstance(stmt, str):
            raise ValueError("Currently only a `str` stmt is supported.")
        if language not in ("py", "python") or global_setup:
            raise NotImplementedError("eagergrad lacks timing C++, which `language` and `global_setup` are for")
        stmt, setup = (textwrap.dedent(code).strip() for code in (stmt, setup))
        self._timer = timeit.Timer(stmt, setup, timer, {"torch": eagergrad, **(globals or {})})
        self._task_spec = TaskSpec(stmt, setup, label, sub_label, description, env, num_threads)

    def timeit(self, number: int = 1000000) -> Measurement:
        """One block of `number` runs, after a short one that warms up."""
        self._timer.timeit(max(number // 100, 2))
        return Measurement(number, [self._timer.timeit(number)], self._task_spec)

    def blocked_autorange(
        self, callback: Callable[[int, float], Any] | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        """Blocks, until they add up to `min_run_time` seconds. `callback` is told of each one's runs and time."""
        return self._measure(lambda so_far: sum(so_far.raw_times) >= min_run_time, min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: Callable[[int, float], Any] | None = None,
    ) -> Measurement:
        """Blocks, until their interquartile range is below `threshold` times their median."""

        def is_enough(so_far: Measurement) -> bool:
            spent, is_steady = sum(so_far.raw_times), len(so_far.raw_times) > 3 and so_far.meets_confidence(threshold)
            return spent >= max_run_time or (spent >= min_run_time and is_steady)

        return self._measure(is_enough, min_run_time, callback)

    def _measure(self, is_enough: Callable[[Measurement], bool], min_run_time: float, callback: Any) -> Measurement:
        self._timer.timeit(2)
        # A block must be long beside the time that reading the clock takes.
        wanted = min(min_run_time, 1000 * statistics.median(self._timer.timeit(0) for _ in range(5)))
        number = next(10**power for power in itertools.count() if self._timer.timeit(10**power) >= wanted / 10)
        result = Measurement(number, [], self._task_spec)
        while not result.raw_times or not is_enough(result):
            result.raw_times.append(self._timer.timeit(number))
            if callback is not None:
                callback(number, result.raw_times[-1])
        return result


class Compare:
    """Medians, in a table for each label: a row for each `sub_label`, and a column for each `description`."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results = list(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        self._results += results

    def print(self) -> None:
        print(self)

    def __str__(self) -> str:
        tables: dict[str, list[Measurement]] = {}
        for each in Measurement.merge(self._results):
            tables.setdefault(each.label or each.stmt, []).append(each)
        return "\n\n".join(itertools.starmap(_table, tables.items()))


def _table(label: str, results: list[Measurement]) -> str:
    unit, size = _unit(min(each.median for each in results))
    has_threads = len({each.num_threads for each in results}) > 1
    rows: dict[str, dict[str, str]] = {}
    for each in results:
        parts = [each.sub_label or each.stmt, each.env, f"{each.num_threads} threads" if has_threads else None]
        rows.setdefault(", ".join(filter(None, parts)), {})[each.description or ""] = f"{each.median / size:.1f}"
    titles = list(dict.fromkeys(title for row in rows.values() for title in row))
    lines = [["", *titles], *([name, *(row.get(title, "") for title in titles)] for name, row in rows.items())]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join([label, *("  |  ".join(map(str.rjust, line, widths)) for line in lines), f"Times are in {unit}."])


_lazy.attach(globals())
