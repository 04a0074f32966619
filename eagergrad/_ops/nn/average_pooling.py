"""Average pooling, over fixed and adaptive windows, and what is built on it."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn import max_pooling
from eagergrad._ops.nn.arguments import ORDERED, REAL, Sizes, like_pooled, named
from eagergrad._ops.nn.padding import pad
from eagergrad._ops.nn.resampling import Taps, resample, resample_grad
from eagergrad._ops.nn.windows import (
    Table,
    Windows,
    adaptive_counts,
    adaptive_positions,
    check_image,
    check_pooling,
    pad_last,
    pooling_windows,
)
from eagergrad._ops.pointwise.scalars import integer

if TYPE_CHECKING:
    from eagergrad._ops.nn import signatures
    from eagergrad._tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "local_response_norm", "lp_pool1d", "lp_pool2d", "lp_pool3d",
]  # fmt: skip


def _window_sums(x: jax.Array, size: Shape, stride: Shape) -> jax.Array:
    ones = (1,) * (x.ndim - len(size))
    # JAX knows a sum, which it can differentiate, by the identity of its own `add`.
    return lax.reduce_window(x, x.dtype.type(0).item(), jax.lax.add, ones + size, ones + stride, "VALID")


def _divisors(x_like: Any, windows: Windows, with_padding: bool, divisor: int | None) -> Table:
    """What each window's sum is divided by. What overhangs the padding in ceil mode never counts."""
    if divisor is not None:
        return np.asarray(divisor, x_like.dtype)
    counts = []
    sizes = x_like.shape[-windows.rank :]
    for table, size, margin in zip(windows.positions(x_like.shape), sizes, windows.padding, strict=True):
        counted = table < size + margin if with_padding else (table >= 0) & (table < size)
        count = counted.sum(1)
        counts.append(count[:1] if (count == count[0]).all() else count)
    return functools.reduce(np.multiply.outer, counts).astype(x_like.dtype)


def _average(x: jax.Array, *, windows: Windows, with_padding: bool, divisor: int | None) -> jax.Array:
    check_pooling("avg_pool", x, windows)
    if windows.rank == 3 and any(size < window for size, window in zip(x.shape[-3:], windows.size, strict=True)):
        raise RuntimeError(f"input image {list(x.shape[-3:])} smaller than kernel size {list(windows.size)}")
    if divisor == 0:
        raise RuntimeError("divisor must be not zero")
    padded = pad_last(x, 0, [(low, high, 0) for low, high in windows.margins(x.shape)])
    sums = _window_sums(padded, windows.size, windows.stride)
    return lax.div(sums, jnp.broadcast_to(_divisors(x, windows, with_padding, divisor), sums.shape))


def _average_grad(grad: jax.Array, x_like: Any, windows: Windows, with_padding: bool, divisor: int | None) -> Any:
    shares = grad / _divisors(x_like, windows, with_padding, divisor)
    dims = zip(windows.size, windows.stride, windows.margins(x_like.shape), strict=True)
    spaced = pad_last(shares, 0, [(size - 1 - low, size - 1 - high, step - 1) for size, step, (low, high) in dims])
    return _window_sums(spaced, windows.size, (1,) * windows.rank)


def _tiled(shape: Shape, counts: Shape) -> Shape | None:
    """The shape with each pooled dim split into windows and their elements, if the windows tile it."""
    pairs = list(zip(shape[-len(counts) :], counts, strict=True))
    if any(not count or size % count for size, count in pairs):
        return None
    return (*shape[: -len(counts)], *(each for size, count in pairs for each in (count, size // count)))


def _within_tiles(counts: Shape) -> Shape:
    return tuple(range(-1, -2 * len(counts), -2))


def _adaptive_taps(shape: Shape, counts: Shape) -> list[Taps]:
    taps = []
    for size, count in zip(shape[-len(counts) :], counts, strict=True):
        positions = adaptive_positions(size, count)
        taps.append(Taps(positions, (positions < size) / (positions < size).sum(1, keepdims=True)))
    return taps


def _adaptive(x: jax.Array, *, counts: Shape) -> jax.Array:
    rank = len(counts)
    check_image("adaptive_avg_pool", x, rank, empty_channels=rank < 3 or x.ndim == 4 or max(counts) == 1)
    tiled = _tiled(x.shape, counts)
    return x.reshape(tiled).mean(_within_tiles(counts)) if tiled else resample(x, _adaptive_taps(x.shape, counts))


def _adaptive_grad(grad: jax.Array, x_like: Any, counts: Shape) -> jax.Array:
    tiled, inner = _tiled(x_like.shape, counts), _within_tiles(counts)
    if tiled is None:
        return resample_grad(grad, _adaptive_taps(x_like.shape, counts), x_like)
    shares = jnp.expand_dims(grad, inner) / math.prod(tiled[axis] for axis in inner)
    return jnp.broadcast_to(shares, tiled).reshape(x_like.shape)


AVG_POOL = Op(
    "avg_pool",
    _average,
    grads={"x": _average_grad},
    promote=ORDERED,
    layout=like_pooled,
    node=lambda signature: f"AvgPool{max(dict(signature.options)['windows'].rank, 2)}DBackward0",
)
ADAPTIVE_AVG_POOL = Op(
    "adaptive_avg_pool",
    _adaptive,
    grads={"x": _adaptive_grad},
    promote=REAL,
    layout=like_pooled,
    node=lambda signature: f"AdaptiveAvgPool{max(len(dict(signature.options)['counts']), 2)}DBackward0",
)


def _average_of(rank: int) -> signatures.AveragePool:
    def pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        """The mean of each window."""
        check_tensors(f"avg_pool{rank}d", input=input)
        windows = pooling_windows(rank, kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override is not None:
            divisor_override = integer(divisor_override, f"avg_pool{rank}d", "divisor_override")
        return AVG_POOL(input, windows=windows, with_padding=bool(count_include_pad), divisor=divisor_override, out=out)

    return named(pool, f"avg_pool{rank}d")


def _adaptive_of(rank: int) -> signatures.AdaptiveAveragePool:
    def pool(input: Tensor, output_size: Any) -> Tensor:
        """Average pooling over the windows that give a result of this size."""
        check_tensors(f"adaptive_avg_pool{rank}d", input=input)
        return ADAPTIVE_AVG_POOL(input, counts=adaptive_counts(input, output_size, rank))

    return named(pool, f"adaptive_avg_pool{rank}d")


def _power_of(rank: int) -> signatures.PowerPool:
    def pool(
        input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> Tensor:
        """The root of each window's sum of powers."""
        if norm_type == 0:
            raise ValueError("norm_type must be a non-zero value")
        windows = pooling_windows(rank, kernel_size, stride, 0, 1, ceil_mode)
        if math.isinf(norm_type):
            sign = math.copysign(1, norm_type)
            return sign * max_pooling.MAX_POOL_WITH_INDICES(sign * input.abs(), windows=windows)[0]
        means = AVG_POOL(input.pow(norm_type), windows=windows, with_padding=True, divisor=None)
        # Equal to `means`, but it stops the root's infinite slope at zero from becoming NaN.
        guarded = means.sign() * means.abs().relu()
        return (guarded * math.prod(windows.size)).pow(1 / norm_type)

    return named(pool, f"lp_pool{rank}d")


avg_pool1d, avg_pool2d, avg_pool3d = map(_average_of, (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_of, (1, 2, 3))
lp_pool1d, lp_pool2d, lp_pool3d = map(_power_of, (1, 2, 3))


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square over `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)")
    if not input.numel():
        return input
    squares = (input * input).reshape(input.shape[0], 1, input.shape[1], -1)
    means = avg_pool2d(pad(squares, (0, 0, size // 2, (size - 1) // 2)), (size, 1), 1)
    return input / (k + alpha * means.reshape(input.shape)) ** beta
