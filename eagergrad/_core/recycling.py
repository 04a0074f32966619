"""Write the large CPU results of a heavy training step into the buffers of the step before.

Left to `malloc`, they spread over the heaps of XLA's threads, and a loop needs twice the memory that it
uses. So after a heavy step, its plans are compiled again to take a spare array for each large result,
which they donate. The pool holds every such result, and one is spare once nothing else refers to it.
"""

from __future__ import annotations

import functools
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._backend import executables, heap
from eagergrad._core.spec import TensorType
from eagergrad._core.storage import lent

if TYPE_CHECKING:
    from eagergrad._core.plan import Plan

# In bytes. `malloc` reuses smaller results well, and maps larger ones on their own.
_SMALLEST, _LARGEST = 2**21, 2**26
_HEAVY = 2**28  # a step whose large results add up to this
_MOST_PLANS = 256  # bounds the compilations that ever-changing shapes can waste
_IDLE_SECONDS = 2.0  # after which the pool lets go of everything
_MOST_ALIKE = 256  # arrays of one type that the pool follows


def _references(arrays: list[Any], index: int) -> int:
    return sys.getrefcount(arrays[index])


_ONLY_THE_POOLS = _references([object()], 0)


def is_large(type: TensorType) -> bool:
    return type.device.type == "cpu" and _SMALLEST <= type.nbytes <= _LARGEST


@functools.lru_cache(maxsize=_MOST_PLANS)
def _blank(type: TensorType) -> Callable[[], jax.Array]:
    return executables.build(lambda: jnp.zeros(type.shape, type.dtype._numpy), (), type.device, ())


class Pool:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._arrays: dict[TensorType, list[jax.Array]] = {}
        self._plans_left = _MOST_PLANS
        self._is_watched = self._was_used = False
        # Of the step under way:
        self._bytes = 0
        self._types: set[TensorType] = set()
        self._plans: weakref.WeakSet[Plan] = weakref.WeakSet()

    def take(self, type: TensorType) -> jax.Array:
        """An array to donate. Call in the 64-bit scope."""
        with self._lock:
            if type not in self._arrays:
                self._drop_other_types()  # the shapes have changed
            arrays = self._arrays.setdefault(type, [])
            self._types.add(type)
            self._was_used = True
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._empty_when_idle, daemon=True).start()
            for index in reversed(range(len(arrays))):
                if _references(arrays, index) == _ONLY_THE_POOLS:
                    array = arrays.pop(index)
                    # The user may still have the buffer of an array that was lent, under another `jax.Array`.
                    if not array.is_deleted() and id(array) not in lent:
                        return array
        return _blank(type)()

    def note(self, plan: Plan, results: Sequence[jax.Array]) -> None:
        """Call after each launch of a plan that has large results."""
        with self._lock:
            self._plans.add(plan)
            for index, type in plan.large_results:
                self._bytes += type.nbytes
                if type in self._arrays:
                    self._arrays[type].append(results[index])
                    del self._arrays[type][:-_MOST_ALIKE]

    def end_step(self) -> None:
        if not self._bytes:
            return
        with self._lock:
            is_heavy, plans = self._bytes >= _HEAVY, list(self._plans)
            self._drop_other_types()
            self._bytes, self._types, self._plans = 0, set(), weakref.WeakSet()
        if is_heavy and heap.retain_freed_memory():
            for plan in plans:
                if self._plans_left and not plan.spares:
                    self._plans_left -= plan.take_spares()
                    for type in plan.spares:
                        _blank(type)
            heap.trim()  # what is free now was scratch space, which the next step may well want in another heap

    def _drop_other_types(self) -> None:
        self._arrays = {type: arrays for type, arrays in self._arrays.items() if type in self._types}

    def _empty_when_idle(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS)
            with self._lock:
                if not self._was_used:
                    self._arrays, self._is_watched = {}, False
                    break
                self._was_used = False
        heap.trim()


pool = Pool()
