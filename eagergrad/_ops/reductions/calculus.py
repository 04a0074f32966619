"""Differences and integrals of sampled functions, composed from other ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from eagergrad._autograd.inplace import deliver
from eagergrad._backend import dtypes
from eagergrad._core.geometry import wrap_dim, wrap_dims
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.reductions.dims import Axis, Dims, one_dim, respelled
from eagergrad._ops.shaping.joining import cat

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cumulative_trapezoid", "diff", "gradient", "trapezoid", "trapz"]


def _part(x: Tensor, dim: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*(slice(None),) * dim, slice(start, stop))]


def _steps(x: Tensor, dim: int) -> Tensor:
    later, earlier = _part(x, dim, 1, None), _part(x, dim, None, -1)
    return later != earlier if x.dtype is dtypes.bool_ else later - earlier


def _laid_along(vector: Tensor, dim: int, ndim: int) -> Tensor:
    return vector.reshape([len(vector) if each == dim else 1 for each in range(ndim)])


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """The differences between neighbours along a dim, taken `n` times."""
    check_tensors("diff", input=input)
    if input.ndim == 0:
        raise RuntimeError("diff expects input to be at least one-dimensional")
    if n < 0:
        raise RuntimeError(f"order must be non-negative but got {n}")
    dim = wrap_dim(one_dim("diff", numpy, dim, -1), input.ndim)
    if n == 0:
        return deliver(input.clone(), out, "diff")
    if prepend is not None or append is not None:
        input = cat([each for each in (prepend, input, append) if each is not None], dim)
    for _ in range(min(n, input.shape[dim] + 1)):
        input = _steps(input, dim)
    return deliver(input, out, "diff")


def _derivative(y: Tensor, dim: int, spacing: Any, edge_order: int) -> Tensor:
    """The slope of the parabola through each three neighbours; at first-order edges, of the line through two."""
    if y.shape[dim] <= edge_order:
        raise RuntimeError("torch.gradient expected each dimension size to be at least edge_order+1")
    if isinstance(spacing, TensorBase) and spacing.ndim:
        if spacing.shape != (y.shape[dim],):
            raise RuntimeError(
                f"torch.gradient expected a vector of {y.shape[dim]} coordinates, but got shape {list(spacing.shape)}"
            )
        widths = _steps(_laid_along(spacing, dim, y.ndim), dim)  # type: ignore[arg-type]
        slopes = _steps(y, dim) / widths
        left, right = _part(widths, dim, None, -1), _part(widths, dim, 1, None)
        share = left / (left + right)
        bends = _steps(slopes, dim)
        middle = _part(slopes, dim, None, -1) + share * bends
        first_share, last_share = _part(share, dim, None, 1), 1 - _part(share, dim, -1, None)
    else:
        slopes = _steps(y, dim) / spacing
        bends = _steps(slopes, dim) if edge_order == 2 else slopes
        middle = (_part(y, dim, 2, None) - _part(y, dim, None, -2)) / (2 * spacing)
        first_share = last_share = 0.5  # type: ignore[assignment]
    first, last = _part(slopes, dim, None, 1), _part(slopes, dim, -1, None)
    if edge_order == 2:
        first = first - first_share * _part(bends, dim, None, 1)
        last = last + last_share * _part(bends, dim, -1, None)
    return cat([first, middle, last], dim)


def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1, **numpy: Unpack[Axis]
) -> tuple[Tensor, ...]:
    """Estimate the derivative along each dim. `spacing` is one step, or a step or coordinates for each dim."""
    check_tensors("gradient", input=input)
    if input.dtype is dtypes.uint8:
        raise RuntimeError("torch.gradient does not support uint8 input.")
    if edge_order not in (1, 2):
        raise RuntimeError("torch.gradient only supports edge_order=1 and edge_order=2.")
    dim = respelled("gradient", numpy, dim)
    dims = range(input.ndim) if dim is None else wrap_dims(dim, input.ndim)
    spacings = spacing if isinstance(spacing, Sequence) else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims):
        raise RuntimeError(
            f"torch.gradient expected spacing to be unspecified, a scalar, or a list of length {len(dims)}, "
            f"but got a list of length {len(spacings)}"
        )
    return tuple(_derivative(input, each, step, edge_order) for each, step in zip(dims, spacings, strict=True))


def _areas(name: str, y: Tensor, x: Tensor | None, dx: Any, dim: int) -> tuple[Tensor, int]:
    """The area of each trapezoid, and the dim along which they lie."""
    check_tensors(name, y=y)
    if x is not None and dx is not None:
        raise TypeError(f"{name}() received an invalid combination of arguments: both x and dx")
    if y.dtype is dtypes.bool_ or (x is not None and x.dtype is dtypes.bool_):
        raise RuntimeError(f"{name}: received a bool input for `x` or `y`, but bool is not supported")
    size, dim = y.size(dim), wrap_dim(dim, y.ndim)
    heights = _part(y, dim, None, -1) + _part(y, dim, 1, None)
    if x is None:
        return heights * ((1 if dx is None else dx) / 2), dim
    if x.ndim == 1:
        if len(x) != size:
            raise RuntimeError(f"{name}: There must be one `x` value for each sample point")
        x = _laid_along(x, dim, y.ndim)
    x = x.reshape(*(1,) * (y.ndim - x.ndim), *x.shape)
    return heights * _steps(x, dim) / 2, dim


def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1, **numpy: Unpack[Axis]
) -> Tensor:
    """The integral along a dim by the trapezoid rule, over coordinates `x` or steps of `dx`."""
    areas, dim = _areas("trapezoid", y, x, dx, one_dim("trapezoid", numpy, dim, -1))
    return areas.sum(dim)


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1, **numpy: Unpack[Axis]
) -> Tensor:
    """The running totals of `trapezoid`."""
    areas, dim = _areas("cumulative_trapezoid", y, x, dx, one_dim("cumulative_trapezoid", numpy, dim, -1))
    return areas.cumsum(dim)


trapz = trapezoid


class Methods:
    diff = diff
