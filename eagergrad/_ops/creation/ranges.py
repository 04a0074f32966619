"""Evenly spaced values, and the indices of a triangle. They are made on the host, so a new length compiles nothing."""

from __future__ import annotations

import math
import operator
import warnings
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from eagergrad._backend import devices, dtypes, numbers, settings
from eagergrad._backend.callers import caller_level
from eagergrad._backend.numbers import Number
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation.arguments import FactoryOptions, Request
from eagergrad._ops.pointwise.scalars import check_fits, constant

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["arange", "linspace", "logspace", "range", "tril_indices", "triu_indices"]


def _number(name: str, argument: str, value: Any) -> Any:
    if isinstance(value, TensorBase):
        value = constant(value, name, argument).item()
    number = numbers.normalize(value)
    if number is None:
        raise TypeError(f"{name}(): argument '{argument}' must be Number, not {type(value).__name__}")
    return number[0](number[1])


def _bounds(name: str, start: Any, end: Any, step: Any) -> tuple[Any, Any, Any]:
    start, end, step = (_number(name, *each) for each in (("start", start), ("end", end), ("step", step)))
    if not (step > 0 or step < 0):
        raise RuntimeError("step must be nonzero")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if end < start if step > 0 else end > start:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    return start, end, step


def _series(request: Request, values: np.ndarray[Any, Any]) -> Tensor:
    """An `out` with as many elements keeps its shape."""
    fits = isinstance(request.out, TensorBase) and request.out.numel() == values.size > 0
    return request.upload(values.reshape(request.out.shape) if fits else values)


def _stepped(name: str, request: Request, start: Any, step: Any, count: int) -> Tensor:
    if request.dtype is dtypes.bool_ or request.dtype.is_complex or request.dtype in dtypes.FLOAT8:
        raise NotImplementedError(f"\"{name}\" not implemented for '{request.dtype._label}'")
    kind = float if request.dtype.is_floating_point else int
    if kind is int and count:
        check_fits(start, dtypes.int64)
        check_fits(start + step * (count - 1), dtypes.int64)
    if request.device is devices.META:
        return request.finish(host.meta_tensor((count,), request.dtype))
    return _series(request, kind(start) + kind(step) * np.arange(count, dtype=np.int64))


def arange(
    start: Number | Tensor | None = None,
    end: Number | Tensor | None = None,
    step: Number | Tensor = 1,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """Evenly stepped values from `start` up to, but not including, `end`. One argument alone is the end.

    The dtype is int64 if all three are ints. The options are those of `zeros`.

    Example:
        >>> torch.arange(3), torch.arange(1, 2, 0.5)
        (tensor([0, 1, 2]), tensor([1.0000, 1.5000]))
    """
    if start is None or end is None:
        start, end = 0, start if end is None else end
    first, last, stride = bounds = _bounds("arange", start, end, step)
    request = Request("arange", options, dtypes.int64 if all(isinstance(each, int) for each in bounds) else None)
    if request.dtype is dtypes.int64:  # as in PyTorch, only this dtype counts its steps in whole numbers
        first, last, stride = bounds = int(first), int(last), int(stride)
        if not stride:
            raise ValueError("step must be nonzero")
    is_whole = all(isinstance(each, int) for each in bounds)
    count = -((first - last) // stride) if is_whole else math.ceil((last - first) / stride)
    return _stepped("arange", request, first, stride, count)


def range(start: Number, end: Number, step: Number = 1, **options: Unpack[FactoryOptions]) -> Tensor:
    """As `arange`, but floating by default and with `end` included. Deprecated."""
    warnings.warn(
        "torch.range is deprecated: it includes its end, unlike Python's. Use torch.arange.", stacklevel=caller_level()
    )
    first, last, stride = _bounds("range", start, end, step)
    return _stepped("range", Request("range", options), first, stride, int((last - first) / stride + 1))


def _spaced_request(name: str, start: Any, end: Any, options: FactoryOptions) -> tuple[Request, Any, Any]:
    ends = []
    for argument, each in (("start", start), ("end", end)):
        if isinstance(each, TensorBase) and each.ndim:
            raise RuntimeError(f"{name} only supports 0-dimensional start and end tensors, but got {list(each.shape)}")
        ends.append(_number(name, argument, each.item() if hasattr(each, "item") else each))
    is_complex = any(isinstance(each, complex) for each in ends)
    request = Request(name, options, settings.current.default_dtype.to_complex() if is_complex else None)
    if is_complex and not request.dtype.is_complex:
        raise RuntimeError(f"{name}(): inferred dtype is complex, and can't be safely cast to {request.dtype}")
    return request, ends[0], ends[1]


def _spaced(start: Any, end: Any, steps: int) -> np.ndarray[Any, Any]:
    if not hasattr(steps, "__index__"):
        raise TypeError(f"received an invalid combination of arguments: steps must be int, not {type(steps).__name__}")
    if operator.index(steps) < 0:
        raise RuntimeError("number of steps must be non-negative")
    # Each half is measured from its own end, which keeps both ends exact and the values symmetric.
    position, last = np.arange(operator.index(steps)), max(operator.index(steps) - 1, 1)
    step = (end - start) / last
    return np.where(2 * position < last, start + step * position, end - step * (last - position))


def linspace(start: Number | Tensor, end: Number | Tensor, steps: int, **options: Unpack[FactoryOptions]) -> Tensor:
    """`steps` evenly spaced values, from `start` to `end` inclusive.

    The options are those of `zeros`.

    Example:
        >>> torch.linspace(0, 10, steps=3)
        tensor([ 0.,  5., 10.])
    """
    request, first, last = _spaced_request("linspace", start, end, options)
    if not request.dtype._differentiable:
        first, last = int(first), int(last)
    return _series(request, _spaced(first, last, steps))


def logspace(
    start: Number | Tensor, end: Number | Tensor, steps: int, base: float = 10.0, **options: Unpack[FactoryOptions]
) -> Tensor:
    """`base ** linspace(start, end, steps)`."""
    request, first, last = _spaced_request("logspace", start, end, options)
    if not request.dtype._differentiable:
        first, last = int(first), int(last)
    with np.errstate(all="ignore"):
        return _series(request, float(base) ** _spaced(first, last, steps))


def _triangle(name: str, indices: Any, row: int, col: int, offset: int, options: FactoryOptions) -> Tensor:
    for argument, size in (("row", row), ("col", col)):
        if size < 0:
            raise RuntimeError(f"{argument} must be non-negative, got {size}")
    return Request(name, options, dtypes.int64).upload(np.stack(indices(row, offset, col)))


def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[FactoryOptions]) -> Tensor:
    """The rows and the columns of the elements on and below a diagonal."""
    return _triangle("tril_indices", np.tril_indices, row, col, offset, options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[FactoryOptions]) -> Tensor:
    """The rows and the columns of the elements on and above a diagonal."""
    return _triangle("triu_indices", np.triu_indices, row, col, offset, options)
