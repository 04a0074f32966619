"""Histograms with their bin edges. They are counted on the host."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.pointwise.declaring import no_derivative

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["histogram", "histogramdd"]

Array = np.ndarray[Any, Any]

# Ties a result to the tensors that it was counted from, so that a backward pass through it fails, as in PyTorch.
COUNTED = Op(
    "histogram", lambda result, *sources: result, grads={"sources": no_derivative("histogram")}, node="NotImplemented"
)
_RESULT, _RESULT_DD = (named_result(name, "hist", "bin_edges") for name in ("histogram", "histogramdd"))


def _values(tensor: Tensor, dtype: dtypes.dtype, what: str) -> Array:
    if tensor.dtype is not dtype:
        raise RuntimeError(
            f"torch.histogramdd: input tensor and {what} should have the same dtype, but got {tensor.dtype}"
        )
    return host.download(tensor).astype(np.float64)


def _edges(bins: Any, coordinates: Array, span: Sequence[float] | None, dtype: dtypes.dtype) -> Array:
    if isinstance(bins, TensorBase):
        if span is not None:
            raise TypeError("histogram() received an invalid combination of arguments: give bin edges or a range")
        if bins.ndim != 1 or bins.numel() < 2:
            raise RuntimeError("torch.histogramdd: bins tensor should have one dimension and at least 2 elements")
        return _values(bins, dtype, "bins")  # type: ignore[arg-type]
    if operator.index(bins) <= 0:
        raise RuntimeError(f"torch.histogram(): bins must be > 0, but got {bins}")
    low, high = span or ((coordinates.min(), coordinates.max()) if coordinates.size else (0, 1))
    if not np.isfinite([low, high]).all():
        raise RuntimeError(f"torch.histogramdd: the range [{low}, {high}] is not finite")
    if low > high:
        raise RuntimeError(f"torch.histogramdd: min should not exceed max, but got min {low} max {high}")
    margin = 0.5 * (low == high)
    return np.linspace(low - margin, high + margin, bins + 1).astype(dtype._numpy).astype(np.float64)


def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    *,
    weight: Tensor | None = None,
    density: bool = False,
) -> return_types.histogramdd:
    """Count the points along the last dim in a grid. `range` holds a low and a high end for each coordinate."""
    check_tensors("histogramdd", input=input)
    if not input.dtype.is_floating_point:
        raise NotImplementedError(f"\"histogramdd\" not implemented for '{input.dtype._label}'")
    if input.ndim < 2:
        raise RuntimeError(f"torch.histogramdd: input tensor should have at least 2 dimensions, but got {input.ndim}")
    count, dtype = input.shape[-1], input.dtype
    each_bins = list(bins) if isinstance(bins, Sequence) else [bins] * count
    if len(each_bins) != count:
        raise RuntimeError("histogramdd: The size of bins must be equal to the innermost dimension of the input.")
    if range is not None and len(range) != 2 * count:
        raise RuntimeError(f"torch.histogramdd: range should have {2 * count} elements, but got {len(range)}")
    if weight is not None and weight.shape != input.shape[:-1]:
        raise RuntimeError(
            "torch.histogramdd: the weight should have the input's shape excluding its innermost dimension"
        )
    points = _values(input, dtype, "itself").reshape(-1, count)
    edges = [
        _edges(each, points[:, axis], range and range[2 * axis : 2 * axis + 2], dtype)
        for axis, each in enumerate(each_bins)
    ]
    weights = None if weight is None else _values(weight, dtype, "weight").ravel()
    with np.errstate(invalid="ignore"):
        counts = np.histogramdd(points, edges, density=density, weights=weights)[0]
    sources = [each for each in (input, weight, *each_bins) if isinstance(each, TensorBase)]
    hist, *bin_edges = (
        COUNTED(host.upload(each.astype(dtype._numpy, order="C"), input.device), *sources) for each in (counts, *edges)
    )
    return _RESULT_DD(hist, tuple(bin_edges))


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: Any = None,
) -> return_types.histogram:
    """Count the elements in equal bins, or between the edges in `bins`. The last bin includes its right edge."""
    check_tensors("histogram", input=input)
    flat_weight = None if weight is None else weight.reshape(-1)
    each_bins: Any = [bins]
    hist, (edges,) = histogramdd(input.reshape(-1, 1), each_bins, range, weight=flat_weight, density=density)
    return _RESULT(*deliver((hist, edges), out, "histogram"))


class Methods:
    histogram = histogram
