"""Find which sizes keep changing, among the calls that have one skeleton."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

from eagergrad._runtime import cache, policy
from eagergrad._runtime.padding.outline import Number, Outline


class Pattern(NamedTuple):
    """An outline's sizes and numbers, with None for those that change."""

    sizes: tuple[int | None, ...]
    numbers: tuple[Number | None, ...]

    def matches(self, outline: Outline) -> bool:
        pairs = zip((*self.sizes, *self.numbers), (*outline.sizes, *outline.numbers), strict=True)
        return all(own is None or own == given for own, given in pairs)


def bucket(size: int) -> int:
    """The size to pad to."""
    power = max(1 << (size - 1).bit_length(), policy.SMALLEST_BUCKET)
    step = power if power <= policy.LARGEST_DOUBLED_BUCKET else power // (2 * policy.BUCKETS_PER_DOUBLING)
    return -(-size // step) * step


class _Member(NamedTuple):
    buckets: list[int]
    sizes: list[int]
    numbers: list[Number]


class Family(cache.Entry):
    """The layers of a model also differ in their sizes, but seldom have several within one bucket."""

    def __init__(self) -> None:
        self._members: collections.deque[_Member] = collections.deque(maxlen=policy.MOST_COMPARED_CALLS)
        self._patterns: collections.deque[Pattern] = collections.deque(maxlen=policy.MOST_COMPARED_CALLS)

    def pattern_of(self, outline: Outline) -> Pattern | None:
        """Note a new call. None unless it is one of many that differ only in some sizes."""
        for pattern in self._patterns:
            if pattern.matches(outline):
                return pattern
        buckets = list(map(bucket, outline.sizes))
        self._members.appendleft(_Member(buckets, outline.sizes, outline.numbers))
        alike = [member for member in self._members if member.buckets == buckets]
        # Dims that a primitive needs to be equal have been so in every member, and so are all padded or all not.
        sizes = _unless_changing([member.sizes for member in alike], policy.SIZES_BEFORE_PADDING)
        if None not in sizes:
            return None
        self._patterns.appendleft(Pattern(sizes, _unless_changing([member.numbers for member in alike], 2)))
        return self._patterns[0]


def _unless_changing(rows: Sequence[Sequence[Any]], count: int) -> tuple[Any, ...]:
    """The first row, with None in the columns that have so many different values."""
    return tuple(None if len(set(column)) >= count else column[0] for column in zip(*rows, strict=True))
