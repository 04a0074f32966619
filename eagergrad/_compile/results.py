"""How to rebuild, from a program's arrays, the tensors that the step would have made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from eagergrad._compile.errors import Uncompilable
from eagergrad._compile.inputs import Inputs, first_positions
from eagergrad._core.spec import Spec
from eagergrad._core.storage import Storage, VersionCounter
from eagergrad._core.tensor import make
from eagergrad._runtime.values import Value


class Blueprint(NamedTuple):
    """A new tensor. Its storage and counter are numbered among those of the inputs, then the new ones."""

    storage: int
    spec: Spec
    offset: int
    counter: int | None
    is_alias: bool


class Catalogue:
    """Numbers the tensors that outlive a traced step: the inputs first, then new ones as they are met."""

    def __init__(self, inputs: Inputs) -> None:
        self._count = len(inputs.tensors)
        self._numbers = first_positions(list(map(id, inputs.tensors)))
        self._storages, self._counters = first_positions(inputs.storages), first_positions(inputs.counters)
        self.inputs_met: list[int] = []
        self.tensors: list[Any] = []
        self.storages: list[Storage] = []
        self.versions: list[int] = []
        self.blueprints: list[Blueprint] = []

    def number(self, tensor: Any) -> int:
        if id(tensor) not in self._numbers:
            if tensor.is_sparse:
                raise Uncompilable("it leaves a sparse tensor behind, whose size depends on values")
            if vars(tensor) or type(tensor).__name__ != "Tensor":
                raise Uncompilable("it leaves behind a new tensor with attributes or a class of its own")
            if tensor._storage not in self._storages:
                self._storages[tensor._storage] = self._count + len(self.storages)
                self.storages.append(tensor._storage)
            if tensor._counter is not None and tensor._counter not in self._counters:
                self._counters[tensor._counter] = self._count + len(self.versions)
                self.versions.append(tensor._counter.value)
            self._numbers[id(tensor)] = self._count + len(self.tensors)
            self.tensors.append(tensor)
            counter = None if tensor._counter is None else self._counters[tensor._counter]
            storage = self._storages[tensor._storage]
            self.blueprints.append(Blueprint(storage, tensor._spec, tensor._offset, counter, tensor._is_alias))
        elif self._numbers[id(tensor)] < self._count:
            self.inputs_met.append(self._numbers[id(tensor)])
        return self._numbers[id(tensor)]


def build_tensors(
    inputs: Inputs, blueprints: Sequence[Blueprint], versions: Sequence[int], values: Sequence[Value]
) -> list[Any]:
    """All numbered tensors, given the values of the new storages."""
    storages = inputs.storages + list(map(Storage, values))
    counters = list(inputs.counters)
    for version in versions:
        counters.append(VersionCounter())
        if version:
            counters[-1].value = version
    tensors = list(inputs.tensors)
    for storage, spec, offset, counter, is_alias in blueprints:
        tensors.append(make(storages[storage], spec, offset, None if counter is None else counters[counter]))
        if is_alias:
            tensors[-1]._is_alias = True
    return tensors
