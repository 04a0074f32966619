"""The tape against one reference at a time, and who sides with whom."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import numpy as np

from eagergrad._backend import dtypes
from eagergrad.check._compare import Array, Difference, Tolerance, magnitude, pattern, widened
from eagergrad.check._differences import FiniteDifferences
from eagergrad.check._passes import Results, Unavailable, summary
from eagergrad.check._report import DIFFERENCES, TAPE, Mismatch
from eagergrad.check._tape import Run

# From a run to the same results, computed another way. An order that it cannot judge is empty.
Reference = Callable[[Run], Results]
Disagreements = dict[tuple[int, str], Difference]  # by order and name


class Comparison:
    def __init__(self, run: Run, tolerance: Tolerance) -> None:
        self.run, self.tolerance = run, tolerance
        self.results: dict[str, Results] = {TAPE: run.results}
        self.rounded: set[str] = set()  # the references that agree only in float64
        self._slopes: dict[int, FiniteDifferences] = {}

    @functools.cached_property
    def wide(self) -> Run:
        """The same run in float64."""
        if self.run.dtype is dtypes.float64:
            return self.run
        try:
            return Run(self.run.subject, self.run.probe, self.run.order, wide=True, rewriter=self.run.rewriter)
        except Exception as error:
            raise Unavailable(f"the function does not run in float64 ({summary(error)})") from error

    def tolerance_at(self, order: int, run: Run) -> Tolerance:
        return self.tolerance.at(self.run.dtype, run.scale(order), run.dtype if order else dtypes.float64)

    def _disagreements(self, run: Run, theirs: Results, loosened: bool = False) -> Disagreements:
        found = {}
        for order, (ours, other) in enumerate(zip(run.results, theirs, strict=False)):
            tolerance = self.tolerance_at(order, run)
            if other:
                differences = (tolerance.loosened() if loosened else tolerance).differences(ours, other)
                found |= {(order, name): difference for name, difference in differences.items()}
        return found

    def against(self, name: str, reference: Reference) -> Disagreements:
        """Where the reference differs by more than rounding, which is whatever disappears in float64."""
        theirs = self.results[name] = reference(self.run)
        found = self._disagreements(self.run, theirs)
        if not found or not self.tolerance_at(0, self.run).excuses_rounding:
            return found
        try:
            remaining = self._disagreements(self.wide, reference(self.wide))
        except Exception:  # a port, say, that insists on float32
            remaining = self._disagreements(self.run, theirs, loosened=True)
        found = {key: each for key, each in found.items() if key in remaining or self._overflows(theirs, *key)}
        if not found:
            self.rounded.add(name)
        return found

    def _overflows(self, theirs: Results, order: int, name: str) -> bool:
        """A formula that gives NaN in float32 where another gives a number is wrong, whatever float64 says."""
        ours, other = (np.isfinite(widened(each[order][name])) for each in (self.run.results, theirs))
        return not np.array_equal(ours, other)

    def against_differences(self) -> Disagreements:
        """Where finite differences disagree. Only the first tensor's worst element is searched for."""
        for order in range(1, self.run.order + 1):
            slopes = FiniteDifferences(self.wide, order, self.tolerance)
            wrong = slopes.disagreeing()
            if wrong and self.wide.tracked_dtype is not dtypes.float64:
                raise Unavailable(f"part of the function stays in {self.wide.tracked_dtype}")
            self._slopes[order] = slopes
            if wrong:
                return {(order, name): slopes.worst(name) for name in wrong[:3]}
        return {}

    def mismatch(self, order: int, name: str, difference: Difference, opponent: str) -> Mismatch:
        """What every reference that ran says about one element."""
        arrays = {
            reference: results[order][name]
            for reference, results in self.results.items()
            if len(results) > order and name in results[order]
        }
        ours, index = arrays[TAPE], difference.index
        if index is None:
            shapes = {reference: list(array.shape) for reference, array in arrays.items()}
            return Mismatch(name, order, None, shapes, _sides(shapes, lambda a, b: shapes[a] == shapes[b]))
        values = {key: _element(array, index) for key, array in arrays.items() if array.shape == ours.shape}
        if order in self._slopes:
            values[DIFFERENCES] = self._slopes[order].element(name, index)

        # A reference takes the side that it is near to, compared with the gap between the two sides.
        gap = abs(values[TAPE] - values[opponent])
        near = gap / 4 if np.isfinite(gap) else 1e-4 * magnitude(arrays.values())

        def agree(first: str, second: str) -> bool:
            return bool(np.isclose(values[first], values[second], rtol=0, atol=near, equal_nan=True))

        shape = pattern(ours, arrays[opponent]) if order and opponent in arrays else None
        return Mismatch(name, order, index, values, _sides(values, agree), shape)


def _element(array: Array, index: tuple[int, ...]) -> complex:
    return (array[index] if array.dtype.kind in "biu" else widened(array[index])).item()


def _sides(references: Mapping[str, object], agree: Callable[[str, str], bool]) -> list[list[str]]:
    sides: list[list[str]] = []
    for reference in references:
        side = next((side for side in sides if agree(side[0], reference)), None)
        if side is None:
            sides.append([reference])
        else:
            side.append(reference)
    return sides
