"""The mutable cell that tensors share, and the counter of writes to it."""

from __future__ import annotations

import itertools
from typing import Any

import jax

from eagergrad._runtime import queue, values
from eagergrad._runtime.values import IRREGULAR, Cell, Value

serial_numbers = itertools.count()


class Storage(Cell):
    """Holds one immutable value, which a write replaces. Several storages may hold the same one."""

    __slots__ = ("__weakref__", "born")

    def __init__(self, value: Value) -> None:
        self.value = value
        self.born = next(serial_numbers)  # tells a trace scope which storages are older than it

    @property
    def contents(self) -> Any:
        """The array as it is kept, which on the CPU may be NumPy's."""
        return queue.resolve(self.value)

    @property
    def array(self) -> jax.Array:
        """The JAX array. Its buffer will never be donated, so JAX code may keep it."""
        value = self.value
        queue.resolve(value)
        return values.exposed(value)

    def has_shape(self, shape: tuple[int, ...]) -> bool:
        """For a shape that it has had. Only resizing changes that, so nothing needs to be computed."""
        return not self.value.flags & IRREGULAR or self.contents.shape == shape

    def copy(self) -> Storage:
        """Another storage with the values that this one has now."""
        value = self.value
        return Storage(Value(value.array.copy()) if value.flags and values.is_shared(value) else value)


class VersionCounter:
    """Counts in-place writes. `.data` shares a storage but not its counter, so values can change without it."""

    # Class-level defaults and no __init__: every tensor makes one, and few are ever bumped.
    value = 0
    writer: str | None = None  # the op that wrote last
    site: str | None = None  # the user's line that called it, in anomaly mode
