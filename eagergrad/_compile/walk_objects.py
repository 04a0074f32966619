"""The part of a walk that visits objects: tensors, an optimiser's groups, caches and instances of any class."""

from __future__ import annotations

import argparse
import array
import contextlib
import contextvars
import os
import types
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from eagergrad._compile import caches, code, hazards
from eagergrad._compile.places import RANDOM_SOURCES
from eagergrad._compile.walk import BY_VALUE, PLAIN_CONTAINERS, Walk
from eagergrad.nn import Module
from eagergrad.optim import Optimizer

_READABLE_IN_C = (np.ndarray, np.generic, array.array, weakref.ref, *RANDOM_SOURCES)
_RECORDS = (types.SimpleNamespace,)
_BASES_THAT_READ_NOTHING = frozenset({object, types.SimpleNamespace, *argparse.Namespace.__mro__})


def is_liftable(value: Any) -> bool:
    """Whether a hyperparameter can be an input. Zero cannot: it switches a term, such as momentum, off."""
    if type(value) is tuple:
        return bool(value) and all(isinstance(each, float) and each for each in value)
    return isinstance(value, float) and value != 0


class ObjectWalk(Walk):
    def _parameter_group(self, group: dict[str, Any]) -> Iterator[Any]:
        lifted = [key for key, value in group.items() if is_liftable(value)]
        self.hyperparameters += [(group, key) for key in lifted]
        self._key_parts.append(tuple(lifted))
        yield from self._entries(group, group, [key for key in group if key not in lifted])

    def _tensor(self, tensor: Any) -> Iterator[Any]:
        self.tensors.append(tensor)
        self.places.attributes.append((tensor, "_autograd_meta"))
        if tensor._autograd_meta is not None:
            yield from self._attributes(tensor._autograd_meta, "hooks", "post_accumulate_hooks")
        yield from self._entries(tensor, vars(tensor), self._mentioned(vars(tensor)))
        if not code.is_trusted(type(tensor).__module__):
            yield type(tensor)

    def _object(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind is caches.LRU_CACHE and not code.is_trusted(value.__module__):
            self.places.caches.append(value)
            if value.cache_info().maxsize != 0:
                self._coverage.note_cache(value)
            yield from caches.contents(value)
        elif kind is contextvars.ContextVar:
            self.places.variables.append(value)
            self._key_by_identity(value)
            with contextlib.suppress(LookupError):
                yield value.get()
        elif code.package_of(kind.__module__) in ("jax", "jaxlib"):
            self._key_by_identity(value)
        elif hazard := hazards.of_object(value):
            self._note_hazard(hazard)
        elif kind is types.BuiltinFunctionType:
            self._key_parts.append(value.__qualname__)
            if not isinstance(value.__self__, types.ModuleType):
                yield value.__self__
        else:
            yield from self._instance(value)

    def _without_unused_hazards(self, members: Mapping[str, Any], names: list[str]) -> list[str]:
        """Leave out a module's unwatchable attributes that no code names, such as a tokenizer. Their ids are enough."""
        mentioned = set(self._mentioned(names))
        unused = [name for name in names if name not in mentioned and _is_unwatchable(members[name])]
        for name in unused:
            self.places.entries.append((members, name))
            self._key_by_identity(members[name])
        return [name for name in names if name not in unused]

    def _instance(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if isinstance(value, Optimizer) and self._lifts_hyperparameters:
            self._group_ids.update(map(id, value.param_groups))
        if isinstance(value, tuple(PLAIN_CONTAINERS)):
            yield from self._items(value)
        elif hazards.native_bases(kind) and not isinstance(value, _RECORDS):
            self._key_by_identity(value)
        yield kind
        # Code that is not walked may read any attribute of its own classes.
        has_trusted_base = any(
            code.is_trusted(base.__module__) and base not in _BASES_THAT_READ_NOTHING for base in kind.__mro__
        )
        slots = [
            name
            for base in kind.__mro__
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
        ]
        yield from self._attributes(value, *(name for name in slots if not kind.__flags__ & hazards.IMMUTABLE_TYPE))
        if hasattr(value, "__dict__") and isinstance(vars(value), dict):
            self.places.attributes += [(value, "__dict__"), (value, "__class__")]
            members = vars(value)
            names = list(members) if has_trusted_base else self._mentioned(members)
            if isinstance(value, Module):
                names = self._without_unused_hazards(members, names)
            yield from self._entries(value, members, names)


def _is_unwatchable(value: Any) -> bool:
    if type(value) in BY_VALUE or type(value) in PLAIN_CONTAINERS or isinstance(value, _READABLE_IN_C):
        return False
    return isinstance(value, os.PathLike) or hazards.of_object(value) is not None
