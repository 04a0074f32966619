"""What one call feeds to a program, and the key that says which program fits."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from typing import Any

from eagergrad._compile.watch import Watch
from eagergrad._core.random import Generator, all_defaults

_geometry = operator.attrgetter("_spec", "_offset", "_is_alias", "__class__")
_storage, _counter = operator.attrgetter("_storage"), operator.attrgetter("_counter")


class Inputs:
    """`tensors` are those that the watches found, then the arguments, then the `.grad`s of all of those.

    `storages` and `counters` have an item for each tensor, and `numbers` are the lifted hyperparameters.
    """

    __slots__ = ("counters", "generators", "key", "numbers", "storages", "tensors", "watches")

    def __init__(self, watches: Sequence[Watch], arguments: Sequence[Any], context: Hashable) -> None:
        self.watches = watches
        tensors: list[Any] = []
        self.generators: list[Generator] = all_defaults()
        self.numbers: list[float] = []
        layout: list[Any] = []
        for watch in watches:
            tensors += watch.tensors
            self.generators += watch.generators
            layout.append(watch.key)
            for group, name in watch.hyperparameters:
                value = group[name]
                self.numbers += value if type(value) is tuple else (value,)
                layout.append(type(value) is tuple and len(value))
        tensors += arguments
        for tensor in tensors:  # the list grows while it is read
            meta = tensor._autograd_meta
            if meta is None:
                layout.append(None)
                continue
            is_leaf = meta.grad_fn is None and meta.base is None
            layout.append((meta.flagged if is_leaf else meta.requires_grad, is_leaf, meta.flagged, meta.grad is None))
            if meta.grad is not None and not (
                meta.grad._autograd_meta is not None and any(meta.grad is t for t in tensors)
            ):
                tensors.append(meta.grad)
        self.tensors = tensors
        self.storages, self.counters = list(map(_storage, tensors)), list(map(_counter, tensors))
        sharing = [_sharing(self.storages), _sharing(self.counters), _sharing(self.generators)]
        sharing.append(tuple([generator._twister is None for generator in self.generators]))
        if sharing[0] is not None:
            sharing.append(_sharing(list(map(id, tensors))))
        if None in self.counters:
            sharing.append(tuple(counter is None for counter in self.counters))
        self.key = (context, *sharing, *layout, *map(_geometry, tensors))


def first_positions(items: Sequence[Hashable]) -> dict[Any, int]:
    """Each distinct item, with the index at which it first occurs."""
    return {item: position for position, item in reversed(list(enumerate(items)))}


def _sharing(items: Sequence[Hashable]) -> tuple[int, ...] | None:
    """For each item, where it first occurs; None if all are distinct."""
    if len(set(items)) == len(items):
        return None
    return tuple(map(first_positions(items).__getitem__, items))
