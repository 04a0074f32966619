"""The mutable cell that tensors share, and the counter of writes to it."""

from __future__ import annotations

import itertools

import jax

from eagergrad._backend import devices

serial_numbers = itertools.count()


class Storage:
    """Holds one immutable array, which a write replaces.

    `owned` says that nothing else can see the array's buffer, so a write may donate it to XLA. Only a
    kernel's fresh output sets it; any export or sharing clears it. Object identity could not tell,
    since two `jax.Array`s can sit on one buffer.
    """

    __slots__ = ("__weakref__", "array", "born", "owned")

    def __init__(self, array: jax.Array, owned: bool) -> None:
        self.array = array
        self.owned = owned
        self.born = next(serial_numbers)  # tells a trace scope which storages are older than it

    def replace(self, fresh: jax.Array, owned: bool) -> None:
        """Take a kernel's output in place of the array, and keep that array's layout over a mesh."""
        old, self.array, self.owned = self.array, fresh, owned
        if devices.meshes:
            moved = devices.laid_out(fresh, devices.mesh_sharding(old))
            self.array, self.owned = moved, owned and moved is fresh


class VersionCounter:
    """Counts in-place writes. `.data` shares a storage but not its counter, so values can change without it."""

    # Class-level defaults and no __init__: every tensor makes one, and few are ever bumped.
    value = 0
    writer: str | None = None  # the op that wrote last
    site: str | None = None  # the user's line that called it, in anomaly mode
