"""Find where a port first leaves the function, by matching the values and then the gradients of the two."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from eagergrad.check import _causes
from eagergrad.check._compare import Array
from eagergrad.check._jaxpr import Evaluation
from eagergrad.check._report import Divergence, PortLine
from eagergrad.check._suspects import gradient_suspects, unproven_ancestry, value_suspects
from eagergrad.check._tape import Run
from eagergrad.check._tape_values import intermediates, tape_graph
from eagergrad.check._values import Fingerprint, Matching, Value, ancestry, reach

# Distances between fingerprints, which are relative to the largest element.
_FLOAT64_NOISE = 1e-11
# Either program may hold constants that were rounded to float32. A difference counts as such noise up to the first
# bound, or up to the second if it is also far too small to explain the mismatch.
_FLOAT32_NOISE = 5e-7, 2e-5
_LARGEST_AMPLIFICATION = 300
_NEAR = 1e-2  # two values this close are versions of each other
# How many of each side's first diverged values are searched for such versions.
_TAPE_WINDOW, _PORT_WINDOW = 12, 400


class Search:
    """`outputs` are those that differ, and `error` is the relative size of the mismatch that is to be explained."""

    def __init__(self, run: Run, port: Evaluation, outputs: Sequence[str], error: float) -> None:
        self.run, self.evaluation, self.outputs = run, port, outputs
        self.tape, self.port = tape_graph(run, order=1), port.graph
        self.noise = float(np.clip(error / _LARGEST_AMPLIFICATION, *_FLOAT32_NOISE))
        self._match(_FLOAT64_NOISE if run.wide or run.dtype._name == "float64" else _FLOAT32_NOISE[1])

    def divergence(self) -> Divergence | None:
        while (gap := self._first_near_miss()) is not None and gap <= self.noise:
            self._match(4 * max(gap, self.tolerance))
        # A slip can be too small to show in a loss, and still show in its gradients.
        if self.outputs or gap is not None:
            return self._in_values()
        return self._in_gradients()

    def _match(self, tolerance: float, inside_kernels: Sequence[Value] = ()) -> None:
        self.tolerance = tolerance
        self.in_tape = Matching(self.tape, self.port.copies, tolerance)
        self.in_port = Matching(self.port, [*self.tape.copies, *inside_kernels], tolerance)
        outputs = self.outputs or list(self.run.probe.cotangents)
        self.tape_diverged, self.port_diverged = self.in_tape.diverged(outputs), self.in_port.diverged(outputs)

    def _first_near_miss(self) -> float | None:
        theirs = [value.fingerprint for value in self.port_diverged[:_PORT_WINDOW]]
        for value in self.tape_diverged[:_TAPE_WINDOW]:
            gap = min(map(value.fingerprint.distance, theirs), default=1.0)
            if gap < _NEAR and value.fingerprint.is_distinctive:
                return gap
        return None

    def _in_values(self) -> Divergence:
        name = next(iter(self.outputs or self.tape.outputs))
        if not self.tape_diverged:  # the port has every value of the function, and does more or reorders them
            ours, theirs = self.tape.outputs[name], self.port.outputs[name]
        else:
            ours = self.tape_diverged[0]
            with contextlib.suppress(Exception):  # they only narrow the search, and not every kernel can be traced
                diverged = self.tape_diverged
                self._match(self.tolerance, intermediates(ours))
                self.tape_diverged = diverged
            theirs = self._counterpart(ours) or self.port.outputs[name]
        first = self.port_diverged[0] if self.port_diverged else theirs
        region = unproven_ancestry(self.in_port, [first, theirs])
        numbers = [each for value in region for each in value.parents if each.size == 1 and not each.from_input]
        cause, culprits = _causes.of_value(
            self.tape_diverged[:_TAPE_WINDOW], self.port_diverged[:_PORT_WINDOW], numbers, self.tolerance
        )
        lines = value_suspects(self.in_port, region, first, culprits).lines()
        results = ancestry(self.tape.outputs[name] for name in self.tape.outputs if name not in self.run.subject.state)
        if ours not in results:
            size = _difference(self.tape.outputs[name].array, self.port.outputs[name].array)
            return _divergence("state", ours, *size, lines, cause)
        return _divergence("value", ours, *_difference(ours.array, theirs.array), lines, cause)

    def _counterpart(self, ours: Value) -> Value | None:
        """The port's version of a wrong value: the nearest that is computed from no other weights or activations."""
        allowed = {
            self.tape.original[each] for value in unproven_ancestry(self.in_tape, [ours]) for each in value.parents
        }
        foreign: set[Value] = set()
        for value in self.port.values:
            twin = self.in_port.twin(value)
            if twin is None and value not in self.in_port.cleared:
                is_foreign = not foreign.isdisjoint(value.parents)
            else:
                is_foreign = twin is not None and twin in self.tape.copies and twin not in allowed and twin.from_leaf
                is_foreign &= value.fingerprint.is_distinctive
            if is_foreign:
                foreign.add(value)
        window = self.port_diverged[:_PORT_WINDOW]
        candidates = [value for value in window if value not in foreign] or window[:_TAPE_WINDOW]
        alike = [value for value in candidates if value.size == ours.size] or candidates
        return min(alike, key=lambda value: value.fingerprint.distance(ours.fingerprint), default=None)

    def _in_gradients(self) -> Divergence | None:
        self.evaluation.differentiate(self.run.probe.cotangents)
        tolerance = max(100 * self.tolerance, self.noise)
        floor = 1e-6 * self.run.scale(1)  # some gradients are zero but for rounding
        agreeing: set[Value] = set()
        wrong: dict[Value, tuple[Value, Value]] = {}
        for original, copies in self.port.copies.items():
            pairs = [(a, b) for a in self._tape_copies(original) for b in _comparable(copies) if a.size == b.size]
            if not pairs or not (original in self.in_port.anchors or original.source or original.from_input):
                continue
            prints = {value: Fingerprint(_gradient(value)) for pair in pairs for value in pair}
            equal = {each for a, b in pairs if _gap(prints[a], prints[b], floor) <= tolerance for each in (a, b)}
            # The first copies get the whole gradient. Later ones may agree though a custom rule lies between.
            if equal.issuperset(pairs[0]):
                agreeing.add(original)
            else:
                wrong[original] = pairs[0]
        # A gradient that is passed on to a right one is right, whatever the other program has at that place.
        proofs = [v for v in agreeing if v.gradient is not None and np.abs(v.gradient).max(initial=0) > floor]
        cleared = reach(proofs, lambda value: filter(_passes_whole_gradient, self.port.children[value]))
        last = next((value for value in reversed(wrong) if value not in cleared), None) or next(reversed(wrong), None)
        if last is None:
            return None
        ours, theirs = wrong[last]
        copies = [value for value in self.port.copies[last] if not value.hidden]
        lines = gradient_suspects(self.in_port, copies, _gradient(ours), agreeing, tolerance).lines()
        cause = _causes.of_gradient(self.run, self.tape, ours, Fingerprint(_gradient(theirs)), tolerance)
        return _divergence("gradient", ours, *_difference(_gradient(ours), _gradient(theirs)), lines, cause)

    def _tape_copies(self, value: Value) -> list[Value]:
        """The tape's copies of a value of the port. If the tape has cut them all off, their gradient is zero."""
        if value.source is not None:
            return _comparable([self.tape.sources[value.source]])
        twin = self.in_port.twin(value)
        copies = [] if twin is None else self.tape.copies[twin]
        return _comparable(copies) or [each for each in copies[:1] if each.from_leaf and not each.hidden]


def _passes_whole_gradient(value: Value) -> bool:
    """An operand of a concatenation receives only its own part, which says nothing of the rest."""
    return value.tracked and value.operation not in ("concatenate", "stack", "dynamic_update_slice", "scatter")


def _comparable(copies: Sequence[Value]) -> list[Value]:
    """The first few that have a gradient to compare. An array of zeros has any number of copies."""
    return [value for value in copies if value.tracked and not value.hidden][:8]


def _gap(first: Fingerprint, second: Fingerprint, floor: float) -> float:
    """The distance between two gradients, relative to at least `floor`."""
    size = max(first.scale, second.scale)
    return first.distance(second) * (size / floor if size < floor and first.has_nan == second.has_nan else 1)


def _gradient(value: Value) -> Array:
    return np.zeros_like(value.array) if value.gradient is None else value.gradient


def _difference(ours: Array, theirs: Array) -> tuple[float, float]:
    """The largest difference, and the function's largest element. Layouts may differ, so elements pair up by rank."""
    mine, other = Fingerprint(ours), Fingerprint(theirs)
    if mine.has_nan != other.has_nan:
        return np.nan, mine.scale
    gap = float(np.abs(mine.numbers - other.numbers).max())
    if ours.shape == theirs.shape and gap <= _FLOAT32_NOISE[0] * mine.scale:  # the same elements, in other places
        gap = float(np.nan_to_num(np.abs(ours * 1.0 - theirs * 1.0)).max(initial=0))
    return gap, mine.scale


def _divergence(
    kind: str, ours: Value, gap: float, scale: float, lines: list[PortLine], cause: str | None
) -> Divergence:
    site = ours.sites[0] if ours.sites else None
    return Divergence(kind, ours.source or ours.operation, site, ours.layer, lines, gap, scale, cause)
