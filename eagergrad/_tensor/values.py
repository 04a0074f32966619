"""A tensor's values as Python numbers, NumPy arrays and JAX arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import state
from eagergrad._backend import capsules, devices, dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.scopes import x64
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import host, sharing
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class ValueMethods(TensorBase):
    __array_priority__ = 1000  # NumPy's operators defer to ours

    def item(self) -> Any:
        """The one element, as a Python number. It waits for the ops that compute it.

        Example:
            >>> torch.tensor([1., 2.]).mean().item()
            1.5
        """
        if self._spec.numel != 1:
            raise RuntimeError(f"a Tensor with {self.numel()} elements cannot be converted to Scalar")
        return (self.to_dense() if self._spec.sparse else self)._host_copy().item()  # type: ignore[attr-defined]

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers.

        Example:
            >>> torch.arange(4).view(2, 2).tolist()
            [[0, 1], [2, 3]]
        """
        return self._host_copy().tolist()

    def numpy(self, *, force: bool = False) -> np.ndarray[Any, Any]:
        """A NumPy array on the tensor's memory: a write to either shows in both.

        Args:
            force: allow a tensor that requires grad; and one that is not on the CPU, whose values are then copied.

        Example:
            >>> torch.ones(2, requires_grad=True).detach().numpy()
            array([1., 1.], dtype=float32)
        """
        if not force and requires_grad(self) and state.grad_enabled:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.")
        if not force and self.device.type != "cpu":
            raise TypeError(f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() first.")
        if not force and (self._spec.conj or self._spec.neg):
            bit, remedy = ("conjugate", "resolve_conj") if self._spec.conj else ("negative", "resolve_neg")
            raise RuntimeError(f"Can't call numpy() on Tensor that has {bit} bit set. Use tensor.{remedy}().numpy().")
        if self.dtype in dtypes.BEYOND_NUMPY:
            raise TypeError(f"Got unsupported ScalarType {self.dtype._label}. Use Tensor.float() first.")
        if not host.is_on_host(self) or self._spec.conj or self._spec.neg:
            return host.download(self)
        return sharing.array_on(self)

    def jax(self) -> jax.Array:
        """The values as a JAX array, without history. Later writes to the tensor leave it alone.

        A contiguous tensor is not copied. With JAX's 64-bit types off, arithmetic on a float64 or int64 result
        silently loses precision: work inside `jax.enable_x64(True)`, or cast first.

        Example:
            >>> torch.tensor([1., 2.], requires_grad=True).jax()
            Array([1., 2.], dtype=float32)
        """
        return devices.to_users_mesh(host.lend(self))

    def __dlpack__(self: Any, *, copy: bool | None = None, **options: Any) -> Any:
        """A copy, since the receiver may write to it and JAX's arrays are immutable."""
        if requires_grad(self):
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        if copy is False:
            raise BufferError("A tensor cannot be exported through DLPack without a copy.")
        # JAX makes only the older kind of capsule, which NumPy takes to be read-only.
        if self.device is devices.CPU and (options.get("max_version") or (0, 0))[0] >= 1:
            values, is_bfloat16 = host.download(self), self.dtype is dtypes.bfloat16
            capsule = (values.view(np.uint16) if is_bfloat16 else values).__dlpack__(**options)
            if is_bfloat16:
                capsules.header(capsule).kind = capsules.BFLOAT
            return capsule
        with x64(True):
            return jnp.copy(host.export(self)).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[Any, int]:
        return host.export(self).__dlpack_device__()  # type: ignore[attr-defined]

    def _host_copy(self) -> np.ndarray[Any, Any]:
        values = host.download(self)
        return values.astype(np.float32) if self._spec.dtype in dtypes.BEYOND_NUMPY else values

    def _scalar(self) -> Any:
        if self._spec.numel != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return self.item()

    def _real_scalar(self) -> Any:
        value = self._scalar()
        if value.imag:
            raise RuntimeError("value cannot be converted to type double without overflow: it has an imaginary part")
        return value.real

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: np.ndarray[Any, Any], context: Any = None, return_scalar: bool = False) -> Tensor:
        return host.upload(np.array(array, np.uint8 if array.dtype == np.bool_ else None), self.device)

    def __bool__(self) -> bool:
        if self._spec.numel != 1:
            amount = "more than one value" if self._spec.numel else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._real_scalar())

    def __float__(self) -> float:
        if requires_grad(self) and state.grad_enabled:
            message = "Converting a tensor with requires_grad=True to a scalar cuts it from the graph. Detach it first."
            warn_once(message, stacklevel=caller_level())
        return float(self._real_scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def __index__(self) -> int:
        if self._spec.numel != 1 or self.dtype._differentiable:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self.item())
