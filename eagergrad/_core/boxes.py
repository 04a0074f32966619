"""Recognise a strided window as a box of its storage, which XLA can slice without a gather."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

from eagergrad._core import geometry
from eagergrad._core.geometry import Shape


class Box(NamedTuple):
    """Seen in the shape `frame`, the window takes `counts` elements along each axis, `steps` apart."""

    frame: Shape
    counts: Shape
    steps: Shape

    @property
    def extents(self) -> Shape:
        return tuple((count - 1) * step + 1 for count, step in zip(self.counts, self.steps, strict=True))


def moving_dims(shape: Shape, strides: Shape) -> list[int]:
    """The dims that step through storage, outermost first."""
    return [dim for dim in geometry.memory_order(strides) if shape[dim] > 1 and strides[dim]]


def find_box(storage_shape: Shape, shape: Shape, strides: Shape, offset: int) -> Box | None:
    """The box that holds exactly this window. `dynamic_slice` clamps silently, so the fit is checked here."""
    for box, limits in _candidates(storage_shape, shape, strides):
        rest = offset
        for size, last_start in limits:
            rest, start = divmod(rest, size)
            if start > last_start:
                break
        else:
            return box
    return None


@functools.lru_cache(maxsize=4096)
def _candidates(storage_shape: Shape, shape: Shape, strides: Shape) -> list[tuple[Box, list[tuple[int, int]]]]:
    """Boxes to try, each with the size and last possible start of its axes, innermost first.

    The storage's own shape comes first: XLA slices it fastest, and updates it without a copy.
    """
    runs = geometry.merged_runs((shape[dim], strides[dim]) for dim in moving_dims(shape, strides))
    total = math.prod(storage_shape)
    frames = [storage_shape, (total,)]
    edges = [total, *(stride for _, stride in runs), 1]
    if all(outer % inner == 0 for outer, inner in itertools.pairwise(edges)):
        frames.insert(1, tuple(outer // inner for outer, inner in itertools.pairwise(edges)))
    boxes = filter(None, (_fit(frame, runs) for frame in frames))
    return [(box, [(n, n - used) for n, used in zip(box.frame, box.extents, strict=True)][::-1]) for box in boxes]


def _fit(frame: Shape, runs: list[tuple[int, int]]) -> Box | None:
    """Give each run its own axes of the frame, from the innermost outwards."""
    counts, steps = [1] * len(frame), [1] * len(frame)
    pending, unit = list(runs), 1
    for axis in reversed(range(len(frame))):
        span = unit * frame[axis]
        if pending and pending[-1][1] < span:
            size, stride = pending.pop()
            if stride % unit:
                return None
            if (size - 1) * stride >= span:  # the run goes on into the next axis
                if span % stride or size % (span // stride):
                    return None
                pending.append((size // (span // stride), span))
                size = span // stride
            counts[axis], steps[axis] = size, stride // unit
        unit = span
    return None if pending else Box(frame, tuple(counts), tuple(steps))
