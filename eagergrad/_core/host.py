"""Values on their way to and from NumPy and the user's JAX code."""

from __future__ import annotations

import contextlib
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices, value_checks
from eagergrad._backend.scopes import x64
from eagergrad._core import batches
from eagergrad._core.kernel import Kernel
from eagergrad._core.storage import lent
from eagergrad._core.tensor import TensorBase, stored_array, wrap
from eagergrad._core.trace import local

_READ = Kernel("read", lambda x: x)


class ValueNeededError(RuntimeError):
    """Python asked for the value of a tensor that is being traced."""


def upload(private: np.ndarray[Any, Any], device: devices.device) -> Any:
    """A tensor of a NumPy array that nothing else holds: JAX may alias its memory, or read it later."""
    # Under a trace it stays a real array, so that Python can still read a constant.
    with x64(True), contextlib.nullcontext() if local.scope is None else jax.ensure_compile_time_eval():
        return wrap(jax.device_put(private, devices.placement(device)), device, owned=True)


def logical_array(tensor: TensorBase) -> jax.Array:
    """The tensor's values in its own shape. It may be the storage's array, so a later write may delete it."""
    if tensor._spec.sparse:
        raise TypeError("can't convert a sparse tensor to an array. Use Tensor.to_dense() first.")
    stored = stored_array(tensor)
    if tensor._spec.plain and stored.shape == tensor._spec.shape:
        return stored
    return _READ.run((tensor,), {})[1][0]._storage.array


def export(tensor: TensorBase) -> jax.Array:
    """The tensor's values as an array that later writes will leave alone."""
    array = logical_array(tensor)
    if array is tensor._storage.array:
        tensor._storage.owned = False
        batches.flush()
        lend(array)
    return array


def lend(array: jax.Array) -> jax.Array:
    """Note that the user holds this array too, so that no launch which reads it is left waiting."""
    if not isinstance(array, jax.core.Tracer):
        lent[id(array)] = array
    return array


def download(tensor: TensorBase) -> np.ndarray[Any, Any]:
    """A C-contiguous NumPy copy of the tensor's values. A NumPy view would defeat donation while it lived."""
    value_checks.raise_pending()
    spec = tensor._spec
    if spec.device.type != "cpu" or spec.sparse or spec.dtype is not spec.stored.dtype or spec.conj or spec.neg:
        return np.array(_on_host(logical_array(tensor)))
    # On CPU the stored array is already in reach, and striding it here needs no compilation.
    stored = np.ascontiguousarray(_on_host(stored_array(tensor))).reshape(-1)
    strides = [stride * stored.itemsize for stride in spec.strides]
    start = tensor._offset * stored.itemsize if spec.numel else 0
    return np.ndarray(spec.shape, stored.dtype, stored.view(np.uint8), start, strides).copy()


def _on_host(array: jax.Array) -> np.ndarray[Any, Any]:
    if isinstance(array, jax.core.Tracer):
        raise ValueNeededError(
            "The value of a tensor is needed here (.item(), `if tensor`, a boolean mask, ...), "
            "but it is being traced by JAX and has none yet."
        )
    if array.is_fully_addressable:
        return np.asarray(array)
    if array.is_fully_replicated:
        return np.asarray(array.addressable_data(0))
    from jax.experimental import multihost_utils  # slow to import, and needed only across processes

    with x64(True):
        return multihost_utils.process_allgather(array, tiled=True)
