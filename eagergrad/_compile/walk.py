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
    """The base of `Watch`. Each method that visits a value does three things.

    It adds what identifies the value to the key, adds where it could change to `places`, and yields the values that
    it refers to, which are visited in turn.
    """

    def __init__(self, coverage: Coverage, lifts_hyperparameters: bool) -> None:
        self._coverage, self._lifts_hyperparameters, self._names = coverage, lifts_hyperparameters, coverage.names

    def _start(self) -> None:
        self.places = Places()
        self.tensors: list[Any] = []
        self.generators: list[Generator] = []
        self.hyperparameters: list[tuple[dict[str, Any], str]] = []
        self.hazard: str | None = None  # why no program can stand for this step
        self.pinned: list[Any] = []  # what the key names by id, which must therefore stay alive
        self.objects: list[Any] = []  # all that was visited; under equal keys, they correspond by position
        self.meets_library = False
        self._key_parts: list[Any] = []
        self._group_ids: set[int] = set()  # of the optimisers' parameter groups
        self._strings: set[str] = set()
        self._module_members: set[str] = set()
        self._uses_reflection = not self._names.isdisjoint(code.REFLECTION)

    def _key_by_identity(self, value: Any) -> None:
        self.pinned.append(value)
        self._key_parts.append(id(value))

    def _note_hazard(self, hazard: str | None) -> None:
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
            self._key_parts.append(name)
            yield from with_constructor(namespace[name])

    def _attributes(self, holder: object, *names: str) -> Iterator[Any]:
        for name in names:
            self.places.attributes.append((holder, name))
            yield getattr(holder, name, ...)

    def _mentioned(self, names: Iterable[str]) -> list[str]:
        """Those of the attribute names that the step's code could read."""
        return [name for name in names if name in self._names or (self._uses_reflection and not name.startswith("__"))]


def with_constructor(value: Any) -> tuple[Any, ...]:
    """The value, and its `__init__` if it is a user's class: a step that names a class may make an instance."""
    is_users_class = isinstance(value, type) and not code.is_trusted(value.__module__)
    return (value, value.__init__) if is_users_class else (value,)
