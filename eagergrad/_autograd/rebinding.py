"""Give an existing tensor another geometry or storage, under strict mode's rule for aliases."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from eagergrad._autograd.modes import STRICT_OFF, is_strict
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry, trace
from eagergrad._core.geometry import Shape
from eagergrad._core.kernel import Kernel, SparseOperandError
from eagergrad._core.spec import Spec, TensorType, Window, fresh_spec, spec_of, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, copy_of_storage, make
from eagergrad._runtime import values

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_RESIZE = Kernel("resize_", lambda x, *, size: jnp.pad(x.reshape(-1)[:size], (0, max(size - x.size, 0))))


def alias_error(change: str, call: str, lenient_accepts: bool = True) -> RuntimeError:
    return RuntimeError(
        f"{change} is not allowed on Tensor created from .data or .detach(). {call} would change only this alias, "
        f"and not the tensor that it came from. To change that tensor, call {call} on it under no_grad(); "
        f"to get an independent one, clone() the alias first. {STRICT_OFF if lenient_accepts else ''}".rstrip()
    )


def check_rebindable(tensor: TensorBase, change: str, call: str) -> None:
    """`change` names what would change, and `call` the user's call."""
    if tensor._is_alias and is_strict():
        raise alias_error(change, call)


def rebind(tensor: TensorBase, storage: Storage, spec: Spec, offset: int) -> None:
    trace.before_change(tensor, tensor, "_storage", "_spec", "_offset")
    tensor._storage, tensor._spec, tensor._offset = storage, spec, offset


def whole_storage(tensor: TensorBase) -> Tensor:
    """A tensor of the storage's array as it is now; `tensor`'s spec may date from before it grew."""
    storage = copy_of_storage(tensor)
    stored = tensor_type(storage.contents.shape, tensor._spec.stored.dtype, tensor.device)
    return make(storage, fresh_spec(stored), 0, None)


def catch_up_with_storage(tensor: TensorBase) -> int:
    """Make the tensor's spec describe its storage as it is now, and return the storage's size in bytes."""
    array, stored = tensor._storage.contents, tensor._spec.stored
    if tensor._spec.sparse:
        raise SparseOperandError("A sparse tensor has no storage. Use Tensor.to_dense() first.")
    nbytes = array.size * stored.dtype.itemsize
    if array.shape != stored.shape and bytes_reached(tensor._window) <= nbytes:
        stored = tensor_type(array.shape, stored.dtype, stored.device)
        rebind(tensor, tensor._storage, spec_of(stored, tensor._window), tensor._offset)
    return nbytes


def check_geometry(shape: Shape, offset: int) -> None:
    if min(shape, default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}")
    if offset < 0:
        raise RuntimeError(f"Tensor: invalid storage offset {offset}")


def bytes_reached(window: Window) -> int:
    """The least size of a storage that holds the window."""
    extent = geometry.extent(window.shape, window.strides)
    return (window.offset + extent) * window.dtype.itemsize if extent else 0


def resize_storage(tensor: TensorBase, nbytes: int) -> None:
    """Cut the tensor's storage, or pad it with zeros, to the fewest elements that hold `nbytes`."""
    if values.is_shared(tensor._storage.value):
        raise RuntimeError("Trying to resize storage that is not resizable: it shares its memory with a NumPy array.")
    whole = whole_storage(tensor)
    (whole,) = _RESIZE.run((whole,), {"size": -(-nbytes // whole.dtype.itemsize)})[1]
    if trace.local.scope is not None:
        trace.local.scope.before_write(tensor)
    resized = values.of_any(whole._storage.contents)
    resized.flags |= values.IRREGULAR  # other tensors' specs still have the old shape
    tensor._storage.value = resized


def reserve(tensor: TensorBase, window: Window) -> TensorType:
    """Grow the tensor's storage until the window fits, and return the storage's type."""
    stored, needed = tensor._spec.stored, bytes_reached(window)
    if needed > tensor._storage.contents.size * stored.dtype.itemsize:
        if needed >= 2**63:
            raise RuntimeError(f"Storage size calculation overflowed with sizes={list(window.shape)}")
        resize_storage(tensor, needed)
    return tensor_type(tensor._storage.contents.shape, stored.dtype, stored.device)


def resize(tensor: TensorBase, shape: Shape, strides: Shape, call: str) -> None:
    """Keep the storage's elements, in order, under a new shape. New elements are zero."""
    check_rebindable(tensor, "set_sizes_contiguous", call)
    window = tensor._window._replace(shape=tuple(shape), strides=strides)
    rebind(tensor, tensor._storage, spec_of(reserve(tensor, window), window), tensor._offset)


def resize_for_output(tensor: TensorBase, result: Spec, name: str) -> None:
    """Give the tensor the result's shape, and its order of dims."""
    old_shape, shape = tensor.shape, result.shape
    is_dense = not result.sparse and geometry.is_dense(shape, result.strides)
    resize(tensor, shape, result.strides if is_dense else geometry.contiguous_strides(shape), f"{name}(out=...)")
    if old_shape.numel():
        warnings.warn(
            f"An output with one or more elements was resized since it had shape {list(old_shape)}, "
            f"which does not match the required output shape {list(shape)}.",
            stacklevel=5,
        )
