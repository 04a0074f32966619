"""Values on their way to and from NumPy and the user's JAX code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._backend import devices, dtypes, value_checks
from eagergrad._backend.scopes import x64
from eagergrad._core import sharing
from eagergrad._core.geometry import Shape
from eagergrad._core.kernel import Kernel
from eagergrad._core.plan import no_values
from eagergrad._core.spec import fresh_spec, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, make, new_counter, wrap
from eagergrad._core.trace import local
from eagergrad._runtime import forks, queue, values
from eagergrad._runtime.values import Value

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_READ = Kernel("read", lambda x: x)
_XLA_ALIGNMENT = 64


class ValueNeededError(RuntimeError):
    """Python asked for the value of a tensor that is being traced."""


def upload(private: np.ndarray[Any, Any], device: devices.device) -> Tensor:
    """A tensor of a NumPy array that nothing else holds, and that so will never change."""
    if device is devices.META:
        return meta_tensor(private.shape, dtypes.from_numpy(private.dtype))
    array = np.asarray(private, order="C") if device is devices.CPU else values.upload(private, device)
    spec = fresh_spec(tensor_type(array.shape, dtypes.from_numpy(array.dtype), device))
    return make(Storage(Value(array)), spec, 0, new_counter())


def aligned_bytes(count: int) -> np.ndarray[Any, Any]:
    """Memory to read a file into. It is aligned so that XLA can use it where it lies, without a copy."""
    memory = np.empty(count + _XLA_ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _XLA_ALIGNMENT
    return memory[start : start + count]


def meta_tensor(shape: Shape, dtype: dtypes.dtype) -> Tensor:
    """A contiguous tensor on the meta device."""
    type = tensor_type(shape, dtype, devices.META)
    return make(Storage(Value(type.abstract())), fresh_spec(type), 0, new_counter())


def _in_own_shape(tensor: TensorBase) -> Storage:
    if tensor._spec.device is devices.META:
        raise no_values()
    if tensor._spec.sparse:
        raise TypeError("can't convert a sparse tensor to an array. Use Tensor.to_dense() first.")
    if local.scope is not None:
        local.scope.read(tensor)
    if tensor._spec.plain and tensor._storage.has_shape(tensor._spec.shape):
        return tensor._storage
    return _READ.run((tensor,), {})[1][0]._storage


def logical_array(tensor: TensorBase) -> Any:
    """The tensor's values, for a jitted function that keeps none of its arguments. They may be NumPy's."""
    storage = _in_own_shape(tensor)
    return storage.array if storage.value.flags or local.scope is not None else storage.contents


def export(tensor: TensorBase) -> jax.Array:
    """The tensor's values as an array that later writes will leave alone."""
    return _in_own_shape(tensor).array


def lend(tensor: TensorBase) -> jax.Array:
    """`export`, for the user's own code, which may donate or delete the array."""
    value = _in_own_shape(tensor).value
    queue.resolve(value)
    if tensor.device is not devices.CPU:
        queue.flush()  # what is waiting may read the array
    return values.lend(value, tensor.device)


def borrow(array: jax.Array) -> Any:
    """A tensor on an array that the user's own code holds."""
    tensor = wrap(devices.from_users_mesh(array), devices.of_array(array))
    values.lend(tensor._storage.value, tensor.device)
    return tensor


def download(tensor: TensorBase) -> np.ndarray[Any, Any]:
    """A C-contiguous NumPy copy of the tensor's values. A NumPy view would defeat donation while it lived."""
    spec = tensor._spec
    if spec.device.type != "cpu" or spec.sparse:
        if spec.device.type != "cpu":
            forks.check_xla(f"Reading a tensor on {spec.device}")
        array = _in_own_shape(tensor).contents
        value_checks.raise_pending()
        return np.array(_on_host(array))
    if local.scope is not None:
        local.scope.read(tensor)
    # On CPU the stored array is already in reach, and striding it here needs no kernel.
    window = sharing.window_on(np.asarray(_on_host(tensor._storage.contents), order="C"), spec, tensor._offset)
    value_checks.raise_finished()  # its values may have come from an accelerator
    return np.array(sharing.with_bits(window, spec), order="C")


def is_on_host(tensor: TensorBase) -> bool:
    """Whether the tensor has real values, in one piece, in the host's memory."""
    value = tensor._storage.value
    if tensor.device is not devices.CPU or tensor._spec.sparse or local.scope is not None:
        return False
    return not value.flags or not values.of_any(tensor._storage.contents).flags


def _on_host(array: Any) -> np.ndarray[Any, Any]:
    if type(array) is np.ndarray:
        return array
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
