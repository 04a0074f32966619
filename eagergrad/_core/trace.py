"""The scope in which storages may hold JAX tracers.

It journals what the traced code does to tensors that are older than the scope, and undoes all of it
on exit, so that no tracer outlives its trace. Subclasses decide what the journal is for: they may
refuse a write, substitute an input, or read the final values before leaving.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import jax

from eagergrad._backend.value_checks import Failure
from eagergrad._core.storage import Storage, serial_numbers

if TYPE_CHECKING:
    from eagergrad._core.random import Generator
    from eagergrad._core.tensor import TensorBase


class _Local(threading.local):
    scope: TraceScope | None = None
    inference = False  # new tensors get no version counter


local = _Local()


class TraceScope:
    has_one_stream = False  # the CPU's default generator serves every device

    def __init__(self) -> None:
        self.read_storages: dict[Storage, None] = {}
        self.written_storages: dict[Storage, None] = {}
        self.flags: list[tuple[jax.Array, Sequence[Failure]]] = []
        self.cpu_options: dict[str, Any] = {}  # that the kernels traced so far would be compiled with
        self._undo: dict[tuple[int, str], tuple[object, Any]] = {}

    def __enter__(self) -> Self:
        self.outer, local.scope = local.scope, self
        self._opened = next(serial_numbers)
        return self

    def __exit__(self, *exception: object) -> None:
        local.scope = self.outer
        for (_, attribute), (holder, value) in self._undo.items():
            setattr(holder, attribute, value)

    def is_outside(self, storage: Storage) -> bool:
        return storage.born < self._opened

    def read(self, tensor: TensorBase) -> jax.Array:
        """The stored array that a kernel receives for `tensor`."""
        storage = tensor._storage
        if self.outer is not None:
            self.outer.read(tensor)
        if self.is_outside(storage):
            self.read_storages[storage] = None
        return storage.array

    def before_write(self, tensor: TensorBase) -> None:
        """Called before the array of the tensor's storage is replaced."""
        storage = tensor._storage
        if self.is_outside(storage):
            self.written_storages[storage] = None
            self.remember(storage, "value")

    def before_change(self, tensor: TensorBase, holder: object, *attributes: str) -> None:
        """Called before other state of the tensor changes: its version, `.grad`, history or geometry."""
        if self.is_outside(tensor._storage):
            for attribute in attributes:
                self.remember(holder, attribute)

    def remember(self, holder: object, attribute: str) -> None:
        """Restore this attribute on exit."""
        self._undo.setdefault((id(holder), attribute), (holder, getattr(holder, attribute)))

    def has_changed(self, holder: object, attribute: str) -> bool:
        """Whether this attribute will be restored on exit."""
        return (id(holder), attribute) in self._undo

    def draw(self, generator: Generator) -> Any:
        """The key for one random op: a Python int, or a traced int64 scalar."""
        self.remember(generator, "_draws")
        return generator._advance()

    def flagged(self, flag: jax.Array, failures: Sequence[Failure]) -> None:
        """Receive the traced flag of a kernel that checks values."""
        self.flags.append((flag, failures))


def before_change(tensor: TensorBase, holder: object, *attributes: str) -> None:
    if local.scope is not None:
        local.scope.before_change(tensor, holder, *attributes)
