"""Tensors from Python, NumPy and JAX data."""

from __future__ import annotations

import warnings
from array import ArrayType
from typing import TYPE_CHECKING, Any, Unpack

import jax
import numpy as np

from eagergrad._autograd import leaves
from eagergrad._backend import devices, dtypes, settings
from eagergrad._backend.callers import caller_level
from eagergrad._core import host, sharing
from eagergrad._core.tensor import TensorBase
from eagergrad._ops import copying
from eagergrad._ops.creation.arguments import FactoryOptions, Request
from eagergrad._ops.creation.sequences import to_array

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["as_tensor", "asarray", "from_jax", "from_numpy", "frombuffer", "tensor"]


def _warn_of_copy(call: str) -> None:
    warnings.warn(
        "To copy construct from a tensor, it is recommended to use sourceTensor.detach().clone(), with "
        f"requires_grad_(True) if need be, rather than {call}(sourceTensor).",
        stacklevel=caller_level(),
    )


def tensor(data: Any, **options: Unpack[FactoryOptions]) -> Tensor:
    """A copy of numbers, nested sequences, an array or a tensor, without history.

    Args:
        data: Python's floats give the default dtype, float32, and its ints int64. An array keeps its dtype.
        **options: `dtype`, `device` and `requires_grad`.

    Example:
        >>> torch.tensor([[1, 2], [3, 4]], dtype=torch.float32, requires_grad=True)
        tensor([[1., 2.],
                [3., 4.]], requires_grad=True)
    """
    if isinstance(data, TensorBase):
        _warn_of_copy("torch.tensor")
    return _copy_of(data, options)


def _copy_of(data: Any, options: FactoryOptions) -> Tensor:
    if isinstance(data, jax.Array):
        data = from_jax(data)
    if isinstance(data, TensorBase):
        if options.get("device") is None:
            options["device"] = devices.chosen()
        request = Request("tensor", options, like=data)  # type: ignore[arg-type]
        detached = leaves.DETACH(data, shares_version=True)
        return request.finish(copying.to(detached, request.device, request.dtype, copy=True))
    request = Request("tensor", options)
    if options.get("dtype") in dtypes.FLOAT8:  # NumPy rounds to them differently
        return request.finish(tensor(data, dtype=dtypes.float32, device=request.device).to(request.dtype))
    return request.finish(host.upload(to_array(data, options.get("dtype") and request.dtype), request.device))


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: devices.DeviceLike | None = None) -> Tensor:
    """As `tensor`, but a tensor keeps its history, and it or a NumPy array is copied only if it must be.

    Example:
        >>> x = torch.as_tensor([1, 2])
        >>> torch.as_tensor(x) is x
        True
    """
    if isinstance(data, np.ndarray) and devices.resolve(device) is devices.CPU:
        data = from_numpy(data)
    if isinstance(data, TensorBase):
        device = devices.chosen() if device is None else device
        return copying.to(data, dtype=dtype, device=device)  # type: ignore[arg-type]
    return tensor(data, dtype=dtype, device=device)


def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: devices.DeviceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """As `as_tensor`, and a buffer is read as raw bytes. `copy=False` refuses to copy, so it needs memory to share."""
    source = obj
    if isinstance(obj, jax.Array):
        source = from_jax(obj)
    elif isinstance(obj, bytes | bytearray | memoryview | ArrayType):
        source = frombuffer(obj, dtype=dtype or settings.current.default_dtype)
    elif isinstance(obj, np.ndarray) and _can_share(obj) and devices.resolve(device) is devices.CPU:
        source = from_numpy(obj)
    result = as_tensor(source, dtype, device)
    if copy is False and result is not source:
        raise ValueError(f"can't alias this {type(obj).__name__} into a tensor of dtype {result.dtype} without a copy.")
    if copy and result is source:
        result = result.clone()
    if requires_grad is not None and result.requires_grad != requires_grad:
        result = result.requires_grad_(requires_grad) if result.is_leaf else result.detach()
    return result


def frombuffer(
    buffer: Any, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A tensor on the memory of `count` elements of a buffer, or of all, starting `offset` bytes in."""
    element = dtypes.checked(dtype)
    try:
        length = memoryview(buffer).nbytes
    except TypeError:
        raise ValueError("object does not implement Python buffer protocol.") from None
    if not length or not count:
        raise ValueError(f"both buffer length ({length}) and count ({count}) must not be 0")
    if not 0 <= offset < length:
        raise ValueError(f"offset ({offset} bytes) must be non-negative and less than buffer length ({length} bytes)")
    if count < 0 and (length - offset) % element.itemsize:
        raise ValueError(
            f"buffer length ({length - offset} bytes) must be a multiple of element size ({element.itemsize})"
        )
    if offset + count * element.itemsize > length:
        raise ValueError(
            f"{count} elements after offset {offset} must not be greater than actual buffer length ({length})"
        )
    return from_numpy(np.frombuffer(buffer, element._numpy, count, offset)).requires_grad_(requires_grad)


def _can_share(array: np.ndarray[Any, Any]) -> bool:
    """PyTorch refuses the arrays that no tensor's strides can describe. Here they are copied."""
    return array.size > 0 and array.dtype.isnative and all(s >= 0 and not s % array.itemsize for s in array.strides)


def from_numpy(ndarray: np.ndarray[Any, Any]) -> Tensor:
    """A tensor on the memory of a NumPy array: a write to either shows in both.

    Example:
        >>> import numpy as np
        >>> array = np.zeros(2)
        >>> torch.from_numpy(array).add_(1), array
        (tensor([1., 1.], dtype=torch.float64), array([1., 1.]))
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    return sharing.tensor_on(ndarray) if _can_share(ndarray) else tensor(ndarray, device="cpu")


def from_jax(array: jax.Array) -> Tensor:
    """A tensor on a JAX array, without a copy. Later writes to the tensor leave the array alone.

    Args:
        array: a `jax.Array`. The tensor has its shape, dtype and device, and no history.

    Example:
        >>> import jax.numpy as jnp
        >>> array = jnp.ones(2)
        >>> torch.from_jax(array).add_(1), array
        (tensor([2., 2.]), Array([1., 1.], dtype=float32))
    """
    if not isinstance(array, jax.Array):
        raise TypeError(f"from_jax(): expected a jax.Array, but got {type(array).__name__}")
    return host.borrow(array)


def new_tensor(input: Tensor, data: Any, **options: Unpack[FactoryOptions]) -> Tensor:
    """`tensor`, with this tensor's dtype and device."""
    request = Request("new_tensor", options, like=input)
    if isinstance(data, TensorBase):
        _warn_of_copy("tensor.new_tensor")
    return request.finish(_copy_of(data, {"dtype": request.dtype, "device": request.device}))


class Methods:
    new_tensor = new_tensor
