"""Give an existing tensor another geometry or storage, under strict mode's rule for aliases."""

from __future__ import annotations

import math
import warnings
from typing import Any

import jax.numpy as jnp

from eagergrad._autograd.modes import STRICT_OFF, is_strict
from eagergrad._core import geometry, trace
from eagergrad._core.geometry import Shape
from eagergrad._core.kernel import Kernel
from eagergrad._core.spec import Spec, TensorType, Window, spec_of
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, stored_array, wrap

_GROW = Kernel("resize_", lambda x, *, size: jnp.pad(x.reshape(-1), (0, size - x.size)))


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


def whole_storage(tensor: TensorBase) -> Any:
    """A tensor of the storage's array as it is now; `tensor`'s spec may date from before it grew."""
    return wrap(stored_array(tensor), tensor.device, owned=False)


def reserve(tensor: TensorBase, window: Window) -> TensorType:
    """Grow the tensor's storage until the window fits, and return the storage's type."""
    whole = whole_storage(tensor)
    reach = 0 if 0 in window.shape else window.offset + geometry.extent(window.shape, window.strides)
    size = math.ceil(reach * window.dtype.itemsize / whole.dtype.itemsize)
    if size > whole.numel():
        (whole,) = _GROW.run((whole,), {"size": size})[1]
        if trace.local.scope is not None:
            trace.local.scope.before_write(tensor)
        tensor._storage.array, tensor._storage.owned = whole._storage.array, trace.local.scope is None
    return whole._spec.type


def resize(tensor: TensorBase, shape: Shape, strides: Shape, call: str) -> None:
    """Keep the storage's elements, in order, under a new shape. New elements are zero."""
    check_rebindable(tensor, "set_sizes_contiguous", call)
    window = tensor._window._replace(shape=tuple(shape), strides=strides)
    rebind(tensor, tensor._storage, spec_of(reserve(tensor, window), window), tensor._offset)


def resize_for_output(tensor: TensorBase, shape: Shape, name: str) -> None:
    old_shape = tensor.shape
    resize(tensor, shape, geometry.contiguous_strides(shape), f"{name}(out=...)")
    if old_shape.numel():
        warnings.warn(
            f"An output with one or more elements was resized since it had shape {list(old_shape)}, "
            f"which does not match the required output shape {list(shape)}.",
            stacklevel=5,
        )
