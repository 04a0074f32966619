"""What calls take and give, and the cells that a write redirects."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.scopes import x64
from eagergrad._runtime import forks
from eagergrad._runtime.exclusion import lock

Array: TypeAlias = "jax.Array | np.ndarray[Any, Any]"  # NumPy's only on the CPU

# A value's flags. With any of them, a call that reads it cannot wait in the queue.
TRACED = 1  # it is a JAX tracer
IRREGULAR = 2  # it is sharded, or has been resized, so only `jax.jit` itself can take it
LENT = 4  # the user's JAX code holds it on an accelerator, and may delete it
SHARED = 8  # it is a NumPy array that the user may write to; the only kind that ever changes
PADDED = 16  # it has no array yet, because its elements are in a larger one: see `padding`


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Value:
    """One array, which may be yet to be computed."""

    __slots__ = ("__dict__", "__weakref__", "array", "flags")

    error: BaseException | None = None  # why it will never have an array
    # Whether another `jax.Array` may sit on its buffer. Counting references cannot tell, so it is never donated.
    is_exposed = False
    copies = 0  # that launches have made of its NumPy array
    lent: jax.Array | None = None  # on the CPU, the array that the user's JAX code holds
    spans_processes = False  # it is SHARED, and another process may write to it during a write of ours

    def __init__(self, array: Array | jax.ShapeDtypeStruct | None = None, flags: int = 0) -> None:
        self.array: Any = array  # None only while its call is in the queue, which readers are spared checking
        self.flags = flags

    def complete(self) -> None:
        """Give a PADDED value its array. Call under the lock."""


class Cell:
    __slots__ = ("value",)

    value: Value


# JAX 0.12 warns at each use of the class, and JAX 0.10 lacks the function.
_is_on_one_device = getattr(
    jax.sharding, "is_single_device_sharding", lambda each: isinstance(each, jax.sharding.SingleDeviceSharding)
)


def of_any(array: Array) -> Value:
    """The value of an array that may be traced or sharded."""
    value = Value(array)
    if isinstance(array, jax.core.Tracer):
        value.flags = TRACED
    elif isinstance(array, jax.Array) and not _is_on_one_device(array.sharding):
        value.flags = IRREGULAR
    return value


def _views(value: Value) -> int:
    return sys.getrefcount(value.array.base)


# A shared array is a view, and NumPy makes every view refer straight to the array that owns the memory.
_NO_OTHER_VIEWS = _views(Value(np.empty(1).view()))


def is_shared(value: Value) -> bool:
    """Whether the user can still reach the value's memory. Once they cannot, it becomes an ordinary value."""
    if not value.flags & SHARED:
        return False
    with lock:
        if not value.flags & SHARED:
            return False
        if _views(value) > _NO_OTHER_VIEWS or type(value.array.base) is not np.ndarray:
            return True
        if value.array.base.flags.owndata:
            value.flags &= ~SHARED
        return bool(value.flags & SHARED)


def store(memory: np.ndarray[Any, Any], after: Array, before: Array | None = None) -> None:
    """Write to shared memory. Given its old values, leave the unchanged ones to another process that may be writing."""
    if before is None:
        np.copyto(memory, after)
    else:
        bits = np.dtype(f"V{memory.itemsize}" if memory.itemsize > 8 else f"u{memory.itemsize}")
        np.copyto(memory, after, where=np.asarray(before).view(bits) != np.asarray(after).view(bits))


def upload(array: np.ndarray[Any, Any], device: devices.device) -> jax.Array:
    """JAX may alias the array's memory, or read it later. Under a trace too, the result is a real array."""
    forks.check_xla("Making a JAX array")
    with x64(True), jax.ensure_compile_time_eval():
        return jax.device_put(array, devices.placement(device))


def exposed(value: Value) -> jax.Array:
    """A computed value as a JAX array, which JAX code may keep."""
    value.is_exposed = True
    array = value.array
    if not isinstance(array, np.ndarray):
        return present(value)
    if is_shared(value):
        return upload(array.copy(), devices.CPU)
    if value.lent is not None:
        if value.lent.is_deleted():
            value.lent = upload(array, devices.CPU)
        return value.lent
    value.array = uploaded = upload(array, devices.CPU)
    return uploaded


def lend(value: Value, device: devices.device) -> jax.Array:
    """`exposed`, for code that may donate or delete the array. On the CPU, a NumPy view keeps its memory alive."""
    array = exposed(value)
    if device is devices.CPU and not value.flags:
        value.lent, value.array = array, np.asarray(array)
    elif not value.flags & (TRACED | SHARED):
        value.flags |= LENT
    return array


def present(value: Value) -> Any:
    """A computed value's array, unless the user's code has deleted it."""
    if value.flags & LENT and value.array.is_deleted():
        raise RuntimeError(
            "This tensor's array has been deleted: it was shared with JAX code, through Tensor.jax() or from_jax(), "
            "which then donated or deleted it. Give such code a copy, as in `tensor.clone().jax().copy()`."
        )
    return value.array


def _references(values: list[Value], index: int) -> tuple[int, int]:
    return sys.getrefcount(values[index]), sys.getrefcount(values[index].array)


_NO_OTHER_REFERENCES = _references([Value(np.empty(0))], 0)


def is_exclusive(values: list[Value], index: int) -> bool:
    """Whether nothing but this list can reach the value's buffer, so that it may be donated."""
    return _references(values, index) == _NO_OTHER_REFERENCES and not values[index].is_exposed
