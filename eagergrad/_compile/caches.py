"""Read the entries of a `functools.lru_cache`. A step's result depends on them, so they are watched."""

from __future__ import annotations

import functools
import gc
import types
from typing import Any

from eagergrad._backend import devices, dtypes

LRU_CACHE = type(functools.cache(len))
_PLAIN = (type(None), int, float, str, bytes, type, types.ModuleType, dtypes.dtype, devices.device)


def table_of(cached: Any) -> dict[Any, Any]:
    """The cache's own dict, which changes whenever an entry comes or goes. If bounded, its values are list nodes."""
    return next(each for each in reversed(_referents(cached)) if type(each) is dict)


def contents(cached: Any) -> list[Any]:
    """The arguments and results, and the function."""
    table = table_of(cached)
    held = [each for each in _referents(cached) if each is not table]
    return [*held, *table, *table.values()] if cached.cache_info().maxsize is None else held


def clear_if_traced(cached: Any, before: list[Any]) -> None:
    """Empty the cache if a trace added something that could hold a tracer. `before` is its earlier `contents`."""
    known = set(map(id, before))
    if not all(id(each) in known or _is_plain(each) for each in contents(cached)):
        cached.cache_clear()


def _referents(cached: Any) -> list[Any]:
    return [each for each in gc.get_referents(cached) if each is not vars(cached)]


def _is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return isinstance(value, _PLAIN) or type(value) is object
