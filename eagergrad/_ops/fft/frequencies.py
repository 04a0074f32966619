"""The frequency of each entry of a spectrum, and moving frequency 0 to the middle."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._backend import dtypes, settings
from eagergrad._ops.creation.from_data import tensor
from eagergrad._ops.fft.transforms import Integers
from eagergrad._ops.forms import check_tensors, integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _frequencies(name: str, cycles: Any, n: int, d: float, out: Tensor | None, options: dict[str, Any]) -> Tensor:
    if n < 0:
        raise RuntimeError(f"{name}: Trying to create tensor with negative dimension {n}")
    dtype = dtypes.checked(options.pop("dtype", None) or (settings.current.default_dtype if out is None else out.dtype))
    if not dtype._differentiable:
        raise RuntimeError(f"{name} requires a floating point or complex dtype")
    if out is not None:
        options.setdefault("device", out.device)
    with np.errstate(divide="ignore", invalid="ignore"):
        return deliver(tensor(cycles / (n * d), dtype=dtype, **options), out, name)


def fftfreq(n: int, d: float = 1.0, *, out: Tensor | None = None, **options: Any) -> Tensor:
    """The frequencies of `fft` for `n` samples that are `d` apart. It takes a factory's options."""
    index = np.arange(n)
    return _frequencies("fftfreq", np.where(2 * index < n, index, index - n), n, d, out, options)


def rfftfreq(n: int, d: float = 1.0, *, out: Tensor | None = None, **options: Any) -> Tensor:
    """The frequencies of `rfft` for `n` samples that are `d` apart. It takes a factory's options."""
    return _frequencies("rfftfreq", np.arange(n // 2 + 1), n, d, out, options)


def _rolled_halfway(name: str, input: Tensor, dim: Integers, direction: int) -> Tensor:
    check_tensors(name, input=input)
    dims = tuple(range(input.ndim)) if dim is None else integers((dim,))
    return input.roll([direction * (input.size(each) // 2) for each in dims], dims)


def fftshift(input: Tensor, dim: Integers = None) -> Tensor:
    """Reorder a spectrum so that its frequencies ascend, along some dims or all."""
    return _rolled_halfway("fftshift", input, dim, 1)


def ifftshift(input: Tensor, dim: Integers = None) -> Tensor:
    """Undo `fftshift`."""
    return _rolled_halfway("ifftshift", input, dim, -1)
