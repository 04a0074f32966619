"""CPU storages in memory that other processes can map, and how such a storage reaches them.

The memory is a file without a name, and the storage holds it as it would any memory that NumPy shares. So each kernel
sees the writes of every process, and nothing is left behind when the last one ends, however it ends.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
import weakref
from typing import Any, Self

import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._core.spec import Window, spec_of, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, make, new_counter
from eagergrad._core.trace import local
from eagergrad._runtime.exclusion import exclusively
from eagergrad._runtime.values import IRREGULAR, SHARED, TRACED, Value

_MOST_FILES = 2**16
# By the identity of their files, so that a storage which arrives twice, or comes back, is one storage.
_storages: weakref.WeakValueDictionary[tuple[int, int], Storage] = weakref.WeakValueDictionary()


class _Segment(mmap.mmap):
    descriptor: int


def _identity(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino


def _mapped(descriptor: int, shape: tuple[int, ...], dtype: Any, flags: int) -> Value:
    """A value on a file, which owns the descriptor from here on."""
    try:
        segment = _Segment(descriptor, 0)
    except BaseException:
        os.close(descriptor)
        raise
    segment.descriptor = descriptor
    weakref.finalize(segment, os.close, descriptor).atexit = False  # a queue may still be sending at exit
    value = Value(np.ndarray(shape, dtype, segment).view(), SHARED | flags & IRREGULAR)
    value.spans_processes = True
    return value


def _segment_of(storage: Storage) -> _Segment | None:
    owner = storage.value.array if storage.value.flags & SHARED else None
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, _Segment) else None


def _allow_many_files() -> None:
    """Each segment keeps two files open, and the usual soft limit would not hold the weights of one model."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _new_file(nbytes: int) -> int:
    if os.name != "posix":
        raise NotImplementedError("eagergrad lacks shared memory on Windows. Send `tensor.numpy()`, which is copied.")
    _allow_many_files()
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("eagergrad")
    else:
        import tempfile

        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, max(nbytes, 1))  # an empty file cannot be mapped
    return descriptor


def _move(storage: Storage) -> _Segment:
    if (segment := _segment_of(storage)) is None:
        contents = np.asarray(storage.contents)
        descriptor = _new_file(contents.nbytes)
        value = _mapped(descriptor, contents.shape, contents.dtype, storage.value.flags)
        value.array[...] = contents
        storage.value = value
        _storages[_identity(descriptor)] = storage
    return segment or _segment_of(storage)  # type: ignore[return-value]


def share(storage: Storage) -> _Segment:
    """Move a dense CPU storage to shared memory, unless it is there."""
    if local.scope is not None or storage.value.flags & TRACED:
        raise RuntimeError("A tensor cannot move to shared memory while it is being traced.")
    return exclusively(_move, storage)


def is_in_shared_memory(storage: Storage) -> bool:
    return _segment_of(storage) is not None


class SharedMemoryMethods(TensorBase):
    def share_memory_(self) -> Self:
        """Move a CPU tensor's storage to memory that other processes can share. It then cannot be resized."""
        if self.is_sparse:
            raise NotImplementedError("Cannot access storage of a sparse tensor. Share its indices and values.")
        if self.device is devices.CPU:
            share(self._storage)
        return self

    def is_shared(self) -> bool:
        """Whether the storage is in shared memory."""
        return not self.is_sparse and is_in_shared_memory(self._storage)


def is_leaving_process() -> bool:
    """Whether the pickler that called the running `__reduce_ex__` is that of `multiprocessing`.

    Registering with it instead would miss subclasses, and would cost every program the import of `multiprocessing`.
    """
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_name in ("__reduce_ex__", "__reduce__"):
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "multiprocessing.reduction"


def handle_of(tensor: Any) -> tuple[Any, ...]:
    """The arguments from which `tensor_of`, in another process, makes a dense tensor on the same memory."""
    from multiprocessing.reduction import DupFd

    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError(
            "Cowardly refusing to serialize non-leaf tensor which requires_grad, since autograd does not cross "
            "processes. Call detach() on it first."
        )
    if tensor.device is not devices.CPU:
        raise NotImplementedError(
            f"eagergrad lacks sharing a tensor on {tensor.device} between processes. Send a copy: `tensor.cpu()`."
        )
    storage, stored = tensor._storage, tensor._spec.stored
    descriptor, value = share(storage).descriptor, storage.value
    layout = value.array.shape, value.flags, tuple(stored.shape), stored.dtype
    return DupFd(descriptor), *layout, tensor._window, tensor._offset


def tensor_of(
    sent: Any, shape: Any, flags: int, stored_shape: Any, dtype: dtypes.dtype, window: Window, offset: int
) -> Any:
    _allow_many_files()
    try:
        descriptor = sent.detach()
    except (OSError, EOFError) as error:
        error.add_note("The process that sends a tensor must stay alive until the tensor has been received.")
        raise
    identity = _identity(descriptor)
    storage = _storages.get(identity)
    if storage is not None and (segment := _segment_of(storage)) and _identity(segment.descriptor) == identity:
        os.close(descriptor)
    else:
        storage = _storages[identity] = Storage(_mapped(descriptor, shape, dtype._numpy, flags))
    return make(storage, spec_of(tensor_type(stored_shape, dtype, devices.CPU), window), offset, new_counter())
