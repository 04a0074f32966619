"""Compare the tape with one reference at a time, retrying in float64 what may be rounding."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping

import numpy as np

from eagergrad._backend import dtypes
from eagergrad.check._compare import Array, Difference, Tolerance, distance, magnitude, pattern, widened
from eagergrad.check._finite_differences import FiniteDifferences
from eagergrad.check._passes import Results, Unavailable, summary
from eagergrad.check._report import DIFFERENCES, TAPE, Mismatch
from eagergrad.check._tape import Run

# From a run to the same results, computed another way. An order that it cannot judge is empty.
Reference = Callable[[Run], Results]
Disagreements = dict[tuple[int, str], Difference]  # by order and name

_ROUNDING_MARGIN = 10  # one measured rounding error may be this many times another


class Comparison:
    def __init__(self, run: Run, tolerance: Tolerance) -> None:
        self.run, self.tolerance = run, tolerance
        self.results: dict[str, Results] = {TAPE: run.results}
        self.agree_only_in_float64: set[str] = set()  # references, by name
        self._slopes: dict[int, FiniteDifferences] = {}

    @functools.cached_property
    def wide(self) -> Run:
        """The same run in float64."""
        if self.run.dtype is dtypes.float64:
            return self.run
        try:
            return Run(self.run.subject, self.run.probe, self.run.order, wide=True, rewriters=self.run.rewriters)
        except Exception as error:
            raise Unavailable(f"the function does not run in float64 ({summary(error)})") from error

    def tolerance_at(self, order: int) -> Tolerance:
        return self.tolerance.before_float64_retry(self.run.dtype, self.run.scale(order))

    def against(self, name: str, reference: Reference) -> Disagreements:
        """Where the reference differs by more than rounding, which is whatever disappears in float64."""
        theirs = self.results[name] = reference(self.run)
        found: Disagreements = {}
        for order, (ours, other) in enumerate(zip(self.run.results, theirs, strict=False)):
            differences = self.tolerance_at(order).differences(ours, other) if other else {}
            found |= {(order, tensor): difference for tensor, difference in differences.items()}
        if not found or not self.tolerance_at(0).excuses_rounding:
            return found
        try:
            wide = reference(self.wide)
        except Exception:  # a port, say, that insists on float32
            wide = None
        found = {key: each for key, each in found.items() if self._persists(theirs, wide, *key)}
        if not found:
            self.agree_only_in_float64.add(name)
        return found

    def _persists(self, theirs: Results, wide: Results | None, order: int, name: str) -> bool:
        ours, other = self.run.results[order][name], theirs[order][name]
        if ours.shape != other.shape or self._overflows(theirs, order, name):
            return True
        noisy = self.tolerance.at(self.run.dtype, self.run.scale(order), self.run.dtype)
        if wide is None or len(wide) <= order or wide[order][name].shape != ours.shape:
            return noisy.loosened().difference(ours, other) is not None
        # Part of the reference may have stayed narrow, so allow for as much rounding as was really seen.
        pairs = (ours, self.wide.results[order][name]), (other, wide[order][name])
        seen = magnitude(distance(*pair) for pair in pairs if pair[0].shape == pair[1].shape)
        tight = self.tolerance_at(order)
        tolerance = dataclasses.replace(tight, floor=tight.floor + min(_ROUNDING_MARGIN * seen, noisy.floor))
        return tolerance.difference(pairs[0][1], pairs[1][1]) is not None

    def _overflows(self, theirs: Results, order: int, name: str) -> bool:
        """A formula that gives NaN in float32 where another gives a number is wrong, whatever float64 says."""
        ours, other = (np.isfinite(widened(each[order][name])) for each in (self.run.results, theirs))
        return not np.array_equal(ours, other)

    def against_finite_differences(self) -> Disagreements:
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

    def mismatch(self, order: int, name: str, difference: Difference, other: str) -> Mismatch:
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
        gap = abs(values[TAPE] - values[other])
        near = gap / 4 if np.isfinite(gap) else 1e-4 * magnitude(arrays.values())

        def agree(first: str, second: str) -> bool:
            return bool(np.isclose(values[first], values[second], rtol=0, atol=near, equal_nan=True))

        shape = pattern(ours, arrays[other]) if order and other in arrays else None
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
