"""The cache of calls and fused sequences, bounded by the memory of their compiled code."""

from __future__ import annotations

import random
from collections.abc import Hashable
from typing import Any

from eagergrad._runtime import policy
from eagergrad._runtime.exclusion import lock


class Entry:
    used = True  # since the last eviction
    nbytes = 0


# Callers read this dict directly, and set `used` on a hit: a true LRU would cost every op a reordering.
entries: dict[Hashable, Any] = {}
_bytes = 0
_chance = random.Random(0)


def insert(key: Hashable, entry: Entry) -> None:
    with lock:
        if len(entries) >= policy.MOST_CACHE_ENTRIES:
            _evict([each for each in entries.items() if not each[1].nbytes] or list(entries.items()))
        entries[key] = entry


def charge(entry: Entry, nbytes: int) -> None:
    """Note that an entry has been compiled."""
    global _bytes
    with lock:
        while _bytes + nbytes > policy.CACHE_BYTES and _bytes:
            _evict([each for each in entries.items() if each[1].nbytes])
        entry.nbytes += nbytes
        _bytes += nbytes


def _evict(candidates: list[tuple[Hashable, Entry]]) -> None:
    """Drop a sixteenth of them, unused ones first.

    Among those, chance decides. Dropping the oldest would make a cycle that is just too long miss every time.
    """
    global _bytes
    _chance.shuffle(candidates)
    candidates.sort(key=lambda each: each[1].used)
    for key, _ in candidates[: len(candidates) // 16 + 1]:
        del entries[key]
    for _, entry in candidates:
        entry.used = False
    _bytes = sum(entry.nbytes for entry in entries.values())
