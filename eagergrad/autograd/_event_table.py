"""A profile's events as a table of text, with PyTorch's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_NUMBER_WIDTH = 12


class Widths(NamedTuple):
    """The most characters in the columns of text; None is no limit."""

    name: int | None
    shapes: int | None
    source: int | None


def time_text(time: float, unit: str | None = None) -> str:
    unit = unit or next((unit for unit, size in _MICROSECONDS.items() if time >= size), "us")
    return f"{time / _MICROSECONDS[unit]:.3f}{unit}"


def _bytes_text(count: int) -> str:
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if count >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count} B"


def _cut(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else f"{text[: max(width - 3, 0)]}..."


def table(events: Any, rows: Sequence[Any], widths: Widths, header: str | None, unit: str | None) -> str:
    """Shares are of all the `events`, whichever of them are among the `rows`."""
    if unit is not None and unit not in _MICROSECONDS:
        raise ValueError(f"time_unit should be one of {list(_MICROSECONDS)} or None, but got {unit!r}")
    if not events:
        return ""
    totals = {"CPU": events.self_cpu_time_total}

    def column(attribute: str, show: Callable[[Any], str]) -> list[str]:
        return [show(getattr(row, attribute)) for row in rows]

    def times(attribute: str) -> list[str]:
        return column(attribute, lambda time: time_text(time, unit))

    def shares(attribute: str, place: str) -> list[str]:
        return column(attribute, lambda time: f"{time / (totals[place] or 1):.2%}")

    columns = {
        "Name": column("key", lambda name: _cut(name, widths.name)),
        "Self CPU %": shares("self_cpu_time_total", "CPU"),
        "Self CPU": times("self_cpu_time_total"),
        "CPU total %": shares("cpu_time_total", "CPU"),
        "CPU total": times("cpu_time_total"),
        "CPU time avg": times("cpu_time"),
    }
    places = {"CPU": "cpu"}
    if events._use_device is not None:
        places[device := events._use_device.upper()] = "device"
        totals[device] = sum(event.self_device_time_total for event in events)
        columns[f"Self {device}"] = times("self_device_time_total")
        columns[f"Self {device} %"] = shares("self_device_time_total", device)
        columns[f"{device} total"] = times("device_time_total")
        columns[f"{device} time avg"] = times("device_time")
    for title, place in places.items() if events._profile_memory else ():
        columns[f"{title} Mem"] = column(f"{place}_memory_usage", _bytes_text)
        columns[f"Self {title} Mem"] = column(f"self_{place}_memory_usage", _bytes_text)
    columns["# of Calls"] = column("count", str)
    if any(event.input_shapes for event in events):
        columns["Input Shapes"] = column("input_shapes", lambda shapes: _cut(str(shapes), widths.shapes))
    if events._with_flops:
        columns["Total MFLOPs"] = column("flops", lambda flops: f"{flops / 1e6:.3f}" if flops else "--")
    lines = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    if any(event.stack for event in events):
        lines = [[*lines[0], "Source Location"], *_with_stacks(lines[1:], rows, widths.source)]
    sizes = [max(_NUMBER_WIDTH, *map(len, cells)) for cells in zip(*lines, strict=True)]
    titles, *body = ("  ".join(map(str.rjust, line, sizes)) for line in lines)
    rule = "  ".join("-" * size for size in sizes)
    top = [] if header is None else ["=" * len(rule), header]
    sums = [f"Self {place} time total: {time_text(total, unit)}" for place, total in totals.items()]
    return "\n".join([*top, rule, titles, rule, *body, rule, *sums, ""])


def _with_stacks(lines: list[list[str]], rows: Sequence[Any], width: int | None) -> list[list[str]]:
    """A line for each frame. A long one loses its start, which is the least telling part of a path."""
    return [
        [*([""] * len(line) if depth else line), _cut(frame[::-1], width)[::-1]]
        for line, row in zip(lines, rows, strict=True)
        for depth, frame in enumerate(row.stack or [""])
    ]
