"""The values of a forward pass as a graph, and how to find one program's values among another's."""

from __future__ import annotations

import bisect
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from eagergrad.check._compare import widened
from eagergrad.check._sites import Site

# Irrational, so that none falls between two elements, where repeating an array could move it.
_QUANTILES = np.sort(np.arange(1, 49) * (5**0.5 - 1) / 2 % 1)
_MASKED = -1e4  # programs mask with this, with -1e9 or with -inf, and mean the same
_EXACT = 1e-12
_SELECTIONS = ("slice", "dynamic_slice", "gather", "split", "unstack")


class Fingerprint:
    """Quantiles and moments of an array. Transposing, reshaping, broadcasting or tiling it changes none of them."""

    def __init__(self, array: Any) -> None:
        elements = widened(array).ravel()
        if np.iscomplexobj(elements):
            elements = np.concatenate([elements.real, np.abs(elements.imag)])
        nans = np.isnan(elements)
        is_plain = np.isfinite(elements) & (elements > _MASKED) & (elements < 1e100)
        elements = np.sort(np.where(is_plain, elements, 0)) if elements.size else np.zeros(1)
        self.scale = float(max(-elements[0], elements[-1]))
        self.mean_size = float(np.abs(elements).mean())
        moments = [self.mean_size, elements.mean(), np.sqrt(np.mean(elements**2)), elements[0], elements[-1]]
        self.numbers = np.concatenate([elements[(_QUANTILES * elements.size).astype(int)], moments])
        self.has_nan = bool(nans.any())
        # Masks, zeros and scalars are equal by chance too often for a match to prove much.
        self.is_distinctive = int(np.count_nonzero(np.diff(elements) > 1e-9 * self.scale)) >= 2 and self.scale > 1e-14

    def distance(self, other: Fingerprint) -> float:
        """Relative to the largest element."""
        if self.has_nan != other.has_nan:
            return 1.0
        return float(np.abs(self.numbers - other.numbers).max()) / (max(self.scale, other.scale) or 1.0)

    @property
    def key(self) -> tuple[Any, ...]:
        return self.scale, self.has_nan, np.round(self.numbers / (self.scale or 1.0), 13).tobytes()


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    """One array that the function or its port computed or was given."""

    array: Any
    operation: str
    parents: Sequence[Value] = ()
    sites: Sequence[Site] = ()  # the user's lines that were running, innermost first
    layer: str | None = None
    source: str | None = None  # the name of the input, parameter or buffer that it is
    from_input: bool = False  # false for constants, and for what is computed from weights alone
    from_leaf: bool = False  # computed from something that requires grad
    tracked: bool = False  # and no detach or stop_gradient lies between
    hidden: bool = False  # inside a function with its own backward, so it has no gradient to compare
    gradient: Any = None
    call: Any = None  # how to compute it again

    def __post_init__(self) -> None:
        self.from_input |= any(parent.from_input for parent in self.parents)
        self.from_leaf |= any(parent.from_leaf for parent in self.parents)

    @functools.cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.array)

    @property
    def size(self) -> int:
        return int(np.size(self.array))


def reach(starts: Iterable[Value], neighbours: Callable[[Value], Iterable[Value]]) -> dict[Value, None]:
    """The starts and all that `neighbours` leads to from them, nearest first."""
    found = dict.fromkeys(starts)
    pending = list(found)
    for value in pending:
        for each in neighbours(value):
            if each not in found:
                found[each] = None
                pending.append(each)
    return found


def ancestry(values: Iterable[Value]) -> dict[Value, None]:
    return reach(values, lambda value: value.parents)


class Graph:
    """Values in the order in which they were computed. Those with one fingerprint are copies of the first."""

    def __init__(self, values: Sequence[Value], outputs: dict[str, Value]) -> None:
        self.values, self.outputs = values, outputs
        self.sources = {value.source: value for value in values if value.source}
        self.position = {value: position for position, value in enumerate(values)}
        self.children: dict[Value, list[Value]] = {value: [] for value in values}
        self.original: dict[Value, Value] = {}
        self.copies: dict[Value, list[Value]] = {}  # by original, which is the first of them
        by_key: dict[Any, Value] = {}
        for value in values:
            first = by_key.setdefault(value.fingerprint.key, value)
            original = self.original[value] = value if value.source else first  # many weights start as ones
            self.copies.setdefault(original, []).append(value)
            for parent in dict.fromkeys(value.parents):
                self.children[parent].append(value)


class Matching:
    """Which values of a graph also occur among `others`, and so which can be at fault."""

    def __init__(self, graph: Graph, others: Iterable[Value], tolerance: float) -> None:
        self.graph = graph
        ordered = sorted(others, key=lambda value: value.fingerprint.mean_size)
        sizes = [value.fingerprint.mean_size for value in ordered]
        self._twins: dict[Value, Value] = {}
        # An anchor is a match that proves its computation right. A copy proves nothing: it may be the good slice
        # of a stack that also holds bad ones.
        self.anchors: set[Value] = set()
        for value in graph.copies:
            mine = value.fingerprint
            slack = 2 * tolerance * mine.scale
            low, high = bisect.bisect_left(sizes, mine.mean_size - slack), bisect.bisect(sizes, mine.mean_size + slack)
            twin = min(ordered[low:high], key=lambda other: mine.distance(other.fingerprint), default=None)
            if twin is not None and (distance := mine.distance(twin.fingerprint)) <= tolerance:
                self._twins[value] = twin
                is_round = abs(mine.scale - round(mine.scale, 5)) < 1e-9
                if mine.is_distinctive or (distance <= _EXACT and not is_round and value.from_input):
                    self.anchors.add(value)
        # Two right programs need not have the same intermediates, so what leads to an anchor is right too.
        self.cleared = ancestry(self.anchors)
        # A right slice vouches only for itself, if what it was cut from also has a use that is not right.
        doubtful = {parent for value in graph.values if self._is_unproven(value) for parent in value.parents}
        self.cleared = reach(
            self.anchors,
            lambda value: (
                each for each in value.parents if each not in doubtful or value.operation not in _SELECTIONS
            ),
        )

    def _is_unproven(self, value: Value) -> bool:
        return value.array.dtype.kind in "fc" and value not in self.cleared and self.twin(value) is None

    def twin(self, value: Value) -> Value | None:
        return self._twins.get(self.graph.original[value])

    def diverged(self, outputs: Iterable[str]) -> list[Value]:
        """The activations behind these outputs that neither match nor lead to an anchor, in order."""
        used = ancestry(self.graph.outputs[name] for name in outputs)
        return [
            value
            for value in self.graph.values
            if value in used and value.from_input and (value.from_leaf or value.fingerprint.is_distinctive)
            if self._is_unproven(value)
        ]
