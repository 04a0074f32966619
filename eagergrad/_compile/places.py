"""Mutable places in Python objects: check quickly that none has changed, and undo what a trace did to them."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import functools
import hashlib
import itertools
import operator
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from eagergrad._compile import caches

RANDOM_SOURCES = (random.Random, np.random.RandomState, np.random.Generator)
_MISSING = object()
_value_of = operator.methodcaller("get", _MISSING)


def digest(buffer: Any) -> bytes:
    return hashlib.sha1(np.asarray(buffer).tobytes(), usedforsecurity=False).digest()


def views_of(container: Any) -> tuple[Any, ...]:
    """Live iterables of all that it stores. A dict's subclass is not asked: it may compute, or import, its items."""
    if not isinstance(container, dict):
        return (container,)
    table = _table_type(container)
    return table.keys(container), table.values(container)


def _table_type(container: dict[Any, Any]) -> Any:
    return collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict


class Places:
    """Whatever a step reads that Python code could change. A walk fills the lists, and then calls `take_snapshot`."""

    def __init__(self) -> None:
        self.containers: list[Any] = []  # all their items are compared
        self.namespaces: list[tuple[Any, Mapping[str, Any]]] = []  # (owner, its dict); only the size is compared
        self.entries: list[tuple[Mapping[str, Any], str]] = []  # the keys of namespaces that are compared
        self.attributes: list[tuple[object, str]] = []
        self.buffers: list[Any] = []
        self.caches: list[Any] = []
        self.variables: list[contextvars.ContextVar[Any]] = []  # a trace runs in a copy of the context
        self.missing_modules: list[str] = []  # not loaded yet, though the step's code imports them
        self.random_sources: list[Any] = [random, np.random]

    def take_snapshot(self) -> None:
        # All are read through C-level iterators: this check runs on every call.
        views = list(map(views_of, [*self.containers, *map(caches.table_of, self.caches)]))
        self._sized = [*(each[0] for each in views), *(namespace for _, namespace in self.namespaces)]
        self._views = [view for each in views for view in each if view]
        self._mappings, self._keys = [each for each, _ in self.entries], [key for _, key in self.entries]
        self._holders, self._names = [each for each, _ in self.attributes], [name for _, name in self.attributes]
        self._sizes, self._contents = list(map(len, self._sized)), list(self._read())
        self._digests = list(map(digest, self.buffers))

    def _read(self) -> Iterator[Any]:
        return itertools.chain(
            itertools.chain.from_iterable(self._views),
            map(operator.getitem, self._mappings, self._keys),
            map(getattr, self._holders, self._names, itertools.repeat(_MISSING)),
            map(_value_of, self.variables),
        )

    def are_unchanged(self) -> bool:
        try:
            return (
                list(map(len, self._sized)) == self._sizes
                and all(map(operator.is_, self._read(), self._contents))
                and sys.modules.keys().isdisjoint(self.missing_modules)
                and (not self.buffers or list(map(digest, self.buffers)) == self._digests)
            )
        except (KeyError, ValueError):  # a deleted entry, or an emptied closure cell
            return False

    def random_states(self) -> list[str]:
        return [repr(_random_state(source)[0]) for source in self.random_sources]

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """On exit, every place holds what it held on entry."""
        undo: list[Callable[[], Any]] = [
            *(_container_undo(each) for each in self.containers),
            *(_namespace_undo(*each) for each in self.namespaces),
            *(_attribute_undo(*each) for each in self.attributes),
            *(_buffer_undo(each) for each in self.buffers),
            *(functools.partial(caches.clear_if_traced, each, caches.contents(each)) for each in self.caches),
            *(_random_state(each)[1] for each in self.random_sources),
        ]
        try:
            yield
        finally:
            for step in undo:
                step()


def _same(first: Iterable[Any], second: Iterable[Any]) -> bool:
    return all(itertools.starmap(operator.is_, itertools.zip_longest(first, second, fillvalue=_MISSING)))


def _container_undo(container: Any) -> Callable[[], None]:
    views = views_of(container)
    before = list(map(list, views))

    def undo() -> None:
        if all(map(_same, views, before)):
            return
        if isinstance(container, dict):
            _table_type(container).clear(container)
            for key, value in zip(*before, strict=True):
                _table_type(container).__setitem__(container, key, value)
        else:
            container.clear()
            (container.extend if isinstance(container, list | collections.deque) else container.update)(*before)

    return undo


def _namespace_undo(owner: Any, namespace: Any) -> Callable[[], None]:
    before = dict(namespace)

    def undo() -> None:
        for name in before.keys() | namespace.keys():
            value = before.get(name, _MISSING)
            if namespace.get(name, _MISSING) is value or name == "__warningregistry__":
                continue
            if isinstance(owner, type):
                _assign(owner, name, value)
            elif value is _MISSING:
                del namespace[name]
            else:
                namespace[name] = value

    return undo


def _assign(holder: object, name: str, value: Any) -> None:
    if value is _MISSING:
        delattr(holder, name)
    else:
        setattr(holder, name, value)


def _attribute_undo(holder: object, name: str) -> Callable[[], None]:
    value = getattr(holder, name, _MISSING)
    return lambda: None if getattr(holder, name, _MISSING) is value else _assign(holder, name, value)


def _buffer_undo(buffer: Any) -> Callable[[], None]:
    array = np.asarray(buffer)
    before = array.copy()
    return lambda: None if before.tobytes() == array.tobytes() else np.copyto(array, before)


def _random_state(source: Any) -> tuple[Any, Callable[[], Any]]:
    """The state of a host random stream, and a function that returns to it."""
    if isinstance(source, np.random.Generator):
        state = source.bit_generator.state
        return state, lambda: setattr(source.bit_generator, "state", state)
    if hasattr(source, "getstate"):
        state = source.getstate()
        return state, lambda: source.setstate(state)
    state = source.get_state()
    return state, lambda: source.set_state(state)
