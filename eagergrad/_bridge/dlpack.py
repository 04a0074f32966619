"""Tensors from DLPack. The producer may write to its memory, and JAX's must never change, so they are copies."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import eagergrad
from eagergrad import Tensor
from eagergrad._backend import capsules, devices, dtypes
from eagergrad._backend.scopes import x64


class _Capsule:
    """A bare capsule, as the object that consumers now expect."""

    def __init__(self, capsule: Any) -> None:
        header = capsules.header(capsule)
        if header.device_type != capsules.CPU and capsules.is_versioned(capsule):
            raise BufferError(
                "from_dlpack(): JAX cannot read a versioned capsule of an accelerator's memory. "
                "Pass the array itself, or a capsule that was made without max_version."
            )
        self._capsule, self._device = capsule, (header.device_type, header.device_id)

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


class _ForNumPy:
    """A producer whose bfloat16 elements pass as uint16."""

    def __init__(self, source: Any) -> None:
        self._source, self.is_bfloat16 = source, False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        header = capsules.header(capsule)
        if header.kind == capsules.BFLOAT:
            header.kind, self.is_bfloat16 = capsules.UNSIGNED, True
        return capsule


def from_dlpack(ext_tensor: Any, *, device: devices.DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor with the values of any object that supports DLPack, or of a capsule."""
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
    if source.__dlpack_device__()[0] == capsules.CPU:
        producer = _ForNumPy(source)
        values = np.from_dlpack(producer).copy()  # NumPy takes any strides, and JAX does not
        return eagergrad.from_numpy(values.view(dtypes.bfloat16._numpy) if producer.is_bfloat16 else values)
    # JAX takes only dense memory. PyTorch's tensors can see to that.
    source = source.contiguous() if hasattr(source, "contiguous") else source
    with x64(True):
        return eagergrad.from_jax(jnp.copy(jax.dlpack.from_dlpack(source)).block_until_ready())


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule with a copy of the tensor's values."""
    return tensor.detach().__dlpack__()
