"""The half-precision casts of weights, which the ops of an autocast region share."""

from __future__ import annotations

import threading
import weakref
from typing import Any, NamedTuple

from eagergrad._autograd import primitives
from eagergrad._autograd.modes import state
from eagergrad._backend import dtypes
from eagergrad._core.trace import local
from eagergrad._runtime.values import SHARED


class _Cast(NamedTuple):
    weight: Any  # held so that its id stays its own
    source: weakref.ref[Any]  # the weight's value, which any write replaces. Holding it would stop its donation.
    context: tuple[Any, ...]
    result: Any


class _Cache(threading.local):
    is_enabled, is_in_region = True, False

    def __init__(self) -> None:
        self.casts: dict[int, _Cast] = {}


cache = _Cache()


def cast_once(tensor: Any, low: dtypes.dtype) -> Any:
    """The tensor in half precision. As in PyTorch, a weight is a float32 leaf that requires grad."""
    meta, value = tensor._autograd_meta, tensor._storage.value
    is_weight = meta is not None and meta.flagged and meta.base is None and tensor.dtype is dtypes.float32
    # NumPy may change shared memory unseen, and forward mode may give the weight another tangent.
    if not (is_weight and cache.is_enabled and cache.is_in_region) or value.flags & SHARED or state.dual_level:
        return primitives.convert(tensor, low, tensor.device)
    # A cast that was made without recording has no history, and one that was traced belongs to its trace.
    context = low, tensor._spec, tensor._offset, meta, state.grad_enabled, local.inference, local.scope
    known = cache.casts.get(id(tensor))
    if known is None or known.source() is not value or known.context != context:
        known = _Cast(tensor, weakref.ref(value), context, primitives.convert(tensor, low, tensor.device))
        cache.casts[id(tensor)] = known
    return known.result
