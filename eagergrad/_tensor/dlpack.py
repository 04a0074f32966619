"""A tensor as a producer of DLPack. The consumer may write to what it gets, so it gets a copy."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.meta import requires_grad
from eagergrad._backend import devices, dtypes
from eagergrad._backend.scopes import x64
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase

CPU_CODE, _CUDA_CODE = 1, 2
NEEDS_COPY = "eagergrad cannot share memory through DLPack, because JAX's arrays are immutable: drop copy=False"


def check_exportable(tensor: TensorBase) -> None:
    if requires_grad(tensor):
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
    if tensor.is_sparse:
        raise BufferError("Can't export tensors with layout other than torch.strided")


class DLPackMethods(TensorBase):
    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        check_exportable(self)
        if copy is False:
            raise BufferError(NEEDS_COPY)
        if self.device.type == "cpu" and self.dtype is not dtypes.bfloat16:
            return host.download(self).__dlpack__(**options)
        with x64(True):
            whole = jax.device_put(host.export(self), devices.to_jax(self.device))
            return jnp.copy(whole).block_until_ready().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device.type not in ("cpu", "cuda"):
            raise BufferError(f"DLPack has no code for the device {self.device}. Use Tensor.cpu() first.")
        return (CPU_CODE, 0) if self.device.type == "cpu" else (_CUDA_CODE, self.device.index or 0)
