"""CPU storages whose memory NumPy arrays share.

Such a storage holds the NumPy memory itself, which the user may change at any time. So a kernel reads a snapshot of
its window, and a write is copied back. Once no NumPy array is left, the storage becomes an ordinary one again.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._core import geometry, layouts
from eagergrad._core.spec import Spec, Window, fresh_spec, spec_of, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, make, new_counter
from eagergrad._runtime import policy, queue
from eagergrad._runtime.exclusion import lock
from eagergrad._runtime.values import IRREGULAR, SHARED, Value, is_shared, store

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

Array = np.ndarray[Any, Any]


def tensor_on(array: Array) -> Tensor:
    """A tensor on the memory of an array, whose strides are whole elements and not negative."""
    dtype, array = dtypes.from_numpy(array.dtype), array.view(np.ndarray)
    strides = tuple([stride // array.itemsize for stride in array.strides])
    if geometry.is_dense(array.shape, strides):
        spec = fresh_spec(tensor_type(array.shape, dtype, devices.CPU), strides)
        memory = array if spec.contiguous else array.transpose(geometry.memory_order(strides))
    else:
        memory = np.lib.stride_tricks.as_strided(array, (geometry.extent(array.shape, strides),), (array.itemsize,))
        spec = spec_of(tensor_type(memory.shape, dtype, devices.CPU), Window(array.shape, strides, 0, dtype))
    return make(Storage(Value(memory, SHARED)), spec, 0, new_counter())


def array_on(tensor: TensorBase) -> Array:
    """A NumPy array on the memory of a CPU tensor."""
    storage = tensor._storage
    with lock:
        if not storage.value.flags & SHARED:
            flags = SHARED | storage.value.flags & IRREGULAR
            # Even NumPy's array is copied: queued calls and lazy copies count on it never to change.
            storage.value = Value(np.array(storage.contents, order="C").view(), flags)
        return window_on(storage.value.array, tensor._spec, tensor._offset)


def window_on(stored: Array, spec: Spec, offset: int) -> Array:
    """A view of the elements that a tensor shows, before its conjugate and negative bits."""
    if spec.plain and stored.shape == spec.shape:
        return stored.view()
    size = spec.dtype.itemsize
    if spec.numel and (offset + geometry.extent(spec.shape, spec.strides)) * size > stored.nbytes:
        raise RuntimeError(
            "This tensor's storage has been shrunk by resize_(). Resize it back before using the tensor."
        )
    memory = stored.reshape(-1).view(np.uint8)
    start, strides = offset * size if spec.numel else 0, [stride * size for stride in spec.strides]
    return np.ndarray(spec.shape, spec.dtype._numpy, memory, start, strides)


def with_bits(array: Array, spec: Spec) -> Array:
    """Between the stored elements and a tensor's values, in either direction."""
    array = np.conjugate(array) if spec.conj else array
    return np.negative(array) if spec.neg else array


def snapshot(tensor: TensorBase) -> Tensor:
    """A tensor with the values that one on shared memory has now."""
    spec = tensor._spec
    if not spec.plain and spec.numel and geometry.may_overlap_itself(spec.shape, spec.strides):
        return _snapshot_with_strides(tensor)
    window = with_bits(window_on(tensor._storage.value.array, spec, tensor._offset), spec)
    if not spec.plain:
        spec = fresh_spec(spec.type, layouts.preserved_strides(spec))
        window = window if spec.contiguous else window.transpose(geometry.memory_order(spec.strides))
    return make(Storage(Value(np.array(window, order="C"))), spec, 0, None)


def _snapshot_with_strides(tensor: TensorBase) -> Tensor:
    """No dense strides stand for those of an expanded or unfolded tensor, and they decide the layout of results."""
    spec = tensor._spec
    span = Window((geometry.extent(spec.shape, spec.strides),), (1,), tensor._offset, spec.dtype)
    memory = window_on(tensor._storage.value.array, spec_of(spec.stored, span), tensor._offset).copy()
    stored = tensor_type(memory.shape, spec.dtype, devices.CPU)
    return make(Storage(Value(memory)), spec_of(stored, spec.window(0)), 0, None)


def for_reading(operand: Any) -> Any:
    """An operand that a kernel may read later. A large one stays as it is, and its kernel then runs at once."""
    if isinstance(operand, TensorBase) and is_shared(operand._storage.value):
        return snapshot(operand) if operand._spec.type.nbytes <= policy.MOST_SNAPSHOT_BYTES else operand
    return operand


def is_written_by_window(tensor: TensorBase) -> bool:
    """Whether a write should go to a snapshot, and so leave the rest of the shared memory alone."""
    value = tensor._storage.value
    return is_shared(value) and not tensor._spec.whole and value.array.flags.writeable


def write_back(target: TensorBase, written: TensorBase, before: Array | None) -> None:
    """Copy a snapshot's values into the tensor that it was taken from; given its old array, only the changed ones."""

    def as_stored(array: Any) -> Array:
        return with_bits(with_bits(window_on(np.asarray(array), written._spec, 0), written._spec), target._spec)

    memory = window_on(target._storage.value.array, target._spec, target._offset)
    store(memory, as_stored(queue.resolve(written._storage.value)), None if before is None else as_stored(before))
