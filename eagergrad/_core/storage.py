"""The mutable cell that tensors share, and the counter of writes to it."""

from __future__ import annotations

import itertools
import weakref
from typing import Any

import jax

from eagergrad._backend import devices

serial_numbers = itertools.count()
# By their ids, the arrays that the user's JAX code holds too. It may donate or delete them at any time.
lent: weakref.WeakValueDictionary[int, jax.Array] = weakref.WeakValueDictionary()


class Promise:
    """The result of a launch that is waiting in a batch. Once that has run, `batch` is None and `array` is set."""

    __slots__ = ("__weakref__", "array", "batch", "shape", "slot")

    array: jax.Array
    batch: Any
    shape: tuple[int, ...]
    slot: int

    def result(self) -> jax.Array:
        batch = self.batch
        if batch is not None:
            batch.run()
        return self.array


class Storage:
    """Holds one immutable array, or the promise of one, which a write replaces.

    `owned` says that nothing else can see the array's buffer, so a write may donate it to XLA. Only a
    kernel's fresh output sets it; any export or sharing clears it. Object identity could not tell,
    since two `jax.Array`s can sit on one buffer.
    """

    __slots__ = ("__weakref__", "born", "held", "owned")

    def __init__(self, held: jax.Array | Promise, owned: bool) -> None:
        self.held = held
        self.owned = owned
        self.born = next(serial_numbers)  # tells a trace scope which storages are older than it

    @property
    def array(self) -> jax.Array:
        held = self.held
        return held.result() if type(held) is Promise else held  # type: ignore[return-value]

    @array.setter
    def array(self, array: jax.Array) -> None:
        self.held = array

    def replace(self, fresh: jax.Array, owned: bool) -> None:
        """Take a kernel's output in place of the array, and keep that array's layout over a mesh."""
        old, self.held, self.owned = self.array, fresh, owned
        if devices.meshes:
            moved = devices.laid_out(fresh, devices.mesh_sharding(old))
            self.held, self.owned = moved, owned and moved is fresh


class VersionCounter:
    """Counts in-place writes. `.data` shares a storage but not its counter, so values can change without it."""

    # Class-level defaults and no __init__: every tensor makes one, and few are ever bumped.
    value = 0
    writer: str | None = None  # the op that wrote last
    site: str | None = None  # the user's line that called it, in anomaly mode
