"""What a walk over Python state has found so far, and the ways to add to that."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from eagergrad._backend import devices, dtypes
from eagergrad._compile import code
from eagergrad._compile.libraries import Coverage
from eagergrad._compile.places import Places, views_of
from eagergrad._core.random import Generator

BY_VALUE = frozenset({type(None), type(...), bool, int, str, bytes, range, dtypes.dtype, devices.device})
PLAIN_CONTAINERS = frozenset({tuple, list, dict, set, frozenset, collections.deque, collections.OrderedDict})


class Walk:
    """A method that visits a value notes what identifies it and where it may change, and yields what it leads to."""

    def __init__(self, coverage: Coverage, lifts_hyperparameters: bool) -> None:
        self._coverage, self._lifts, self._names = coverage, lifts_hyperparameters, coverage.names

    def _start(self) -> None:
        self.places = Places()
        self.tensors: list[Any] = []
        self.generators: list[Generator] = []
        self.hyperparameters: list[tuple[dict[str, Any], str]] = []
        self.hazard: str | None = None  # why no program can stand for this step
        self.pinned: list[Any] = []  # what the key names by id, which must therefore stay alive
        self.objects: list[Any] = []  # watches with equal keys have like ones in like positions
        self.meets_library = False
        self._tokens: list[Any] = []
        self._groups: set[int] = set()
        self._strings: set[str] = set()
        self._module_members: set[str] = set()
        self._sees_all = not self._names.isdisjoint(code.REFLECTION)

    def _pin(self, value: Any) -> None:
        self.pinned.append(value)
        self._tokens.append(id(value))

    def _note(self, hazard: str | None) -> None:
        self.hazard = self.hazard or hazard

    def _items(self, container: Any) -> Iterator[Any]:
        if not isinstance(container, tuple | frozenset):
            self.places.containers.append(container)
        for view in views_of(container):
            yield from view

    def _entries(self, owner: Any, namespace: Mapping[str, Any], names: Iterable[str]) -> Iterator[Any]:
        self.places.namespaces.append((owner, namespace))
        for name in names:
            self.places.entries.append((namespace, name))
            self._tokens.append(name)
            yield from with_constructor(namespace[name])

    def _attributes(self, holder: object, *names: str) -> Iterator[Any]:
        for name in names:
            self.places.attributes.append((holder, name))
            yield getattr(holder, name, ...)

    def _mentioned(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._names or (self._sees_all and not name.startswith("__"))]


def with_constructor(value: Any) -> tuple[Any, ...]:
    """A step may call a class that it names, whereas the class of an object that it is given has been called."""
    is_users_class = isinstance(value, type) and not code.is_settled(value.__module__)
    return (value, value.__init__) if is_users_class else (value,)
