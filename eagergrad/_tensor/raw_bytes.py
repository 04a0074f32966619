"""Flat CPU tensors from the bytes of a buffer or a file."""

from __future__ import annotations

import os
import sys
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._core import host, sharing
from eagergrad._core.storage import Storage
from eagergrad._ops.creation import from_data

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

mapped_files: weakref.WeakKeyDictionary[Storage, str] = weakref.WeakKeyDictionary()


def from_buffer(buffer: Any, byte_order: str | None, count: int, offset: int, dtype: dtypes.dtype) -> Tensor:
    """A copy. Elements of one byte need no `byte_order`."""
    if byte_order is None and dtype.itemsize > 1:
        raise RuntimeError("function missing required argument 'byte_order' (pos 2)")
    if byte_order not in (None, "big", "little", "native"):
        raise ValueError(f"invalid byte_order '{byte_order}' (expected 'big', 'little', or 'native')")
    if not count or offset == memoryview(buffer).nbytes:
        return host.upload(np.empty(0, dtype._numpy), devices.CPU)
    elements = host.download(from_data.frombuffer(buffer, dtype=dtype, count=count, offset=offset))
    if byte_order not in (None, "native", sys.byteorder):
        elements.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
    return host.upload(elements.view(np.uint8) != 0 if dtype is dtypes.bool_ else elements, devices.CPU)


def from_file(filename: str, shared: bool, count: int, dtype: dtypes.dtype) -> Tensor:
    """With `shared`, the tensor is on the file itself, which is made or grown as needed."""
    nbytes = count * dtype.itemsize
    try:
        with open(filename, "a+b" if shared else "rb") as file:
            length = os.fstat(file.fileno()).st_size
            if length < nbytes and not shared:
                raise RuntimeError(
                    f"file <{filename}> size <{length}> is smaller than the required mapping size <{nbytes}>"
                )
            if not shared or not count:
                return host.upload(np.fromfile(file, dtype._numpy, count), devices.CPU)
            file.truncate(max(length, nbytes))
            tensor = sharing.tensor_on(np.memmap(file, dtype._numpy, "r+", shape=count))
    except OSError as error:
        raise RuntimeError(f"unable to open file <{filename}>: {error.strerror}") from error
    mapped_files[tensor._storage], tensor._storage.value.spans_processes = os.fspath(filename), True
    return tensor
