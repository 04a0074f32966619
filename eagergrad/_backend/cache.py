"""The bounded cache of compiled kernels."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any, Protocol

# A compiled kernel holds about 0.3 MB, or 1.5 MB once it has been called under a trace or a mesh.
CAPACITY = 800


class Entry(Protocol):
    used: bool


# Callers read this dict directly, and set `used` on a hit: a true LRU would cost every op a reordering.
entries: dict[Hashable, Any] = {}
_lock = threading.Lock()


def insert(key: Hashable, entry: Entry) -> None:
    """Add an entry, evicting the oldest that was not used since eviction last passed it."""
    with _lock:
        while len(entries) >= CAPACITY:
            oldest = next(iter(entries))
            candidate = entries.pop(oldest)
            if candidate.used:
                candidate.used = False
                entries[oldest] = candidate
        entries[key] = entry
