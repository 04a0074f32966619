"""Tensors from DLPack. The producer may write to its memory, and JAX's must never change, so they are copies."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import eagergrad
from eagergrad import Tensor
from eagergrad._backend import devices
from eagergrad._backend.scopes import x64

_CPU_CODE = 1


class _Capsule:
    """A bare capsule, as the object that consumers now expect. Only its holder knows its device."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU_CODE, 0


def from_dlpack(ext_tensor: Any, *, device: devices.DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor with the values of any object that supports DLPack, or of a capsule of CPU memory."""
    if isinstance(ext_tensor, Tensor):
        if ext_tensor.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        return ext_tensor.detach().to(device, copy=bool(copy))
    if isinstance(ext_tensor, jax.Array):
        return eagergrad.from_jax(ext_tensor).to(device)
    source = _Capsule(ext_tensor) if type(ext_tensor).__name__ == "PyCapsule" else ext_tensor
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"from_dlpack(): expected an object with __dlpack__, but got {type(source).__name__}")
    if copy is False:
        raise BufferError("from_dlpack(): eagergrad cannot share memory, because JAX's arrays are immutable")
    return _copy_of(source).to(device)


def _copy_of(source: Any) -> Tensor:
    if source.__dlpack_device__()[0] == _CPU_CODE:
        try:
            return eagergrad.from_numpy(np.from_dlpack(source))  # NumPy takes any strides, and JAX does not
        except (RuntimeError, BufferError) as error:
            if "dtype" not in str(error):  # but it lacks bfloat16
                raise
    # JAX takes only dense memory. PyTorch's tensors can see to that.
    source = source.contiguous() if hasattr(source, "contiguous") else source
    with x64(True):
        return eagergrad.from_jax(jnp.copy(jax.dlpack.from_dlpack(source)).block_until_ready())


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule with a copy of the tensor's values."""
    return tensor.detach().__dlpack__()
