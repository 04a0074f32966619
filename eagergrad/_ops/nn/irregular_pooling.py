"""Max pooling over random windows, and the inverse of max pooling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core.geometry import Shape
from eagergrad._ops.creation.functions import rand
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL, Sizes, along, label, like_image, named, per_dim
from eagergrad._ops.nn.max_pooling import best_of, picked, picked_grad, planes
from eagergrad._ops.nn.windows import check_image, pooling_windows

if TYPE_CHECKING:
    from eagergrad._ops.nn import signatures
    from eagergrad._tensor import Tensor

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool2d_with_indices", "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices", "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


def _starts(draws: jax.Array, size: int, window: int, count: int) -> jax.Array:
    """Where each plane's windows start: evenly spaced, but rounded down from a random phase."""
    spacing = (size - window) / max(count - 1, 1)
    steps = jnp.arange(count, dtype=draws.dtype)
    starts = jnp.floor((steps + draws[:, None]) * spacing) - jnp.floor(draws[:, None] * spacing)
    return starts.astype(jnp.int32).at[:, -1:].set(size - window)


def _check_draws(draws: jax.Array, batch: int, channels: int, rank: int) -> None:
    if draws.ndim != 3:
        raise RuntimeError(f"Expect _random_samples to have 3 dimensions, got {draws.ndim}")
    if len(draws) < batch:
        raise RuntimeError("Expect _random_samples.size(0) no less then input batch size.")
    if draws.shape[1] != channels:
        raise RuntimeError("Expect _random_samples.size(1) equals to input channel size.")
    if draws.shape[2] != rank:
        raise RuntimeError(f"Expect _random_samples.size(2) equals to {rank}; got {draws.shape[2]}.")


def _fractional(x: jax.Array, draws: jax.Array, *, window: Shape, counts: Shape) -> tuple[jax.Array, jax.Array]:
    rank = len(window)
    check_image("fractional_max_pool", x, rank)
    sizes, values = x.shape[-rank:], planes(x, rank)
    if min(window) < 1 or min(counts) < 0:
        raise RuntimeError(
            f"kernel size should be greater than zero, and output_size not negative, but got {window} and {counts}"
        )
    for side, count, width, size in zip(("time", "height", "width")[-rank:], counts, window, sizes, strict=True):
        if count + width - 1 > size:
            raise RuntimeError(
                f"fractional_max_pool{rank}d(): pool {side} {width} too large relative to input {side} {size}"
            )
    batch = math.prod(x.shape[: -rank - 1])
    _check_draws(draws, batch, x.shape[-rank - 1], rank)
    draws = draws[:batch].reshape(len(values), rank)
    draws = draws[:, ::-1] if rank == 2 else draws  # PyTorch's 2-D form takes the width's draw first
    corners = jnp.zeros((len(values), 1), jnp.int32)
    for dim, size in enumerate(sizes):
        starts = _starts(draws[:, dim], size, window[dim], counts[dim])
        corners = planes(corners[:, :, None] * size + starts[:, None, :], 2)
    offsets = jnp.asarray(np.ravel_multi_index(tuple(np.indices(window)), sizes).ravel(), jnp.int32)
    candidates = values[along(jnp.arange(len(values), dtype=jnp.int32), 0, 3), corners[..., None] + offsets]
    return picked(x, corners + offsets[best_of(candidates)], counts)


def _unpool(x: jax.Array, indices: jax.Array, *, size: Shape) -> jax.Array:
    rank, total = len(size), math.prod(size)
    if indices.dtype != jnp.int64:
        raise RuntimeError(f"elements in indices should be type int64 but got: {label(indices)}")
    check_image("max_unpool", x, rank)
    if indices.shape != x.shape:
        raise RuntimeError(
            f"Expected shape of indices to be same as that of the input tensor ({list(x.shape)}) "
            f"but got indices tensor with shape: {list(indices.shape)}"
        )
    message = f"Found an invalid max index: {{}} (output volumes are of size {'x'.join(map(str, size))})"
    require((indices >= 0) & (indices < total), RuntimeError, message, indices)
    values = planes(x, rank)
    rows = along(jnp.arange(len(values), dtype=jnp.int32), 0, 2)
    out = jnp.zeros((len(values), total), x.dtype).at[rows, planes(indices, rank)].set(values)
    return out.reshape(*x.shape[:-rank], *size)


def _unpool_grad(grad: jax.Array, indices: jax.Array, size: Shape) -> jax.Array:
    return picked(grad, planes(indices, len(size)), indices.shape[-len(size) :])[0]


def _repeats_an_index(indices: jax.Array, size: Shape) -> jax.Array:
    return (jnp.diff(jnp.sort(planes(indices, len(size)))) == 0).any()


FRACTIONAL_MAX_POOL = Op(
    "fractional_max_pool",
    _fractional,
    grads={"x": lambda grad, x_like, indices, counts: picked_grad(grad, x_like, indices, len(counts))},
    outputs=("out", "indices"),
    promote=REAL,
)
MAX_UNPOOL = Op(
    "max_unpool",
    _unpool,
    grads={"x": _unpool_grad},
    promote=REAL,
    exact=("indices",),
    layout=like_image,
    kink=Kink("values that are overwritten through a repeated index get the gradient too", _repeats_an_index),
)


@overload
def _fractional_of(rank: int) -> signatures.FractionalMaxPool: ...
@overload
def _fractional_of(rank: int, always_indices: Literal[True]) -> Callable[..., tuple[Tensor, Tensor]]: ...
def _fractional_of(rank: int, always_indices: bool = False) -> Callable[..., Any]:
    name = f"fractional_max_pool{rank}d{'_with_indices' * always_indices}"

    def pool(
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """Max pooling over randomly spaced windows, to a size or by a ratio."""
        check_tensors(name, input=input)
        check_image("fractional_max_pool", input, rank)
        if output_size is None:
            if output_ratio is None:
                raise ValueError(f"{name} requires specifying either an output_size or an output_ratio")
            ratios = output_ratio if isinstance(output_ratio, Sequence) else (output_ratio,) * rank
            if len(ratios) != rank:
                raise ValueError(f"{name} requires output_ratio to either be a single Int or tuple of Ints.")
            output_size = [int(size * ratio) for size, ratio in zip(input.shape[-rank:], ratios, strict=True)]
        for argument, value in (("kernel_size", kernel_size), ("output_size", output_size)):
            if isinstance(value, Sequence) and len(value) != rank:
                raise RuntimeError(f"{name}: {argument} must either be a single Int or tuple of {rank} Ints")
        if _random_samples is None:
            shape = (math.prod(input.shape[: -rank - 1]), input.shape[-rank - 1], rank)
            _random_samples = rand(shape, dtype=input.dtype, device=input.device)
        window, counts = per_dim(kernel_size, rank, "kernel_size"), per_dim(output_size, rank, "output_size")
        results = FRACTIONAL_MAX_POOL(input, _random_samples, window=window, counts=counts)
        return results if return_indices or always_indices else results[0]

    return named(pool, name)


def _checked_size(wanted: Sequence[int], usual: Shape, stride: Shape) -> Shape:
    rank = len(usual)
    if len(wanted) not in (rank, rank + 2):
        raise ValueError(
            f"output_size should be a sequence containing {rank} or {rank + 2} elements, "
            f"but it has a length of '{len(wanted)}'"
        )
    size = per_dim(wanted[-rank:], rank, "output_size")
    for dim, (given, middle, step) in enumerate(zip(size, usual, stride, strict=True)):
        if abs(given - middle) >= step:
            raise ValueError(f"invalid output_size {list(size)}: dim {dim} must be within {step - 1} of {middle}")
    return size


def _unpool_of(rank: int) -> signatures.MaxUnpool:
    def unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Zeros, with each maximum back at the index that max pooling gave for it."""
        check_tensors(f"max_unpool{rank}d", input=input, indices=indices)
        check_image("max_unpool", input, rank)
        windows = pooling_windows(rank, kernel_size, stride, padding, 1, False)
        dims = zip(input.shape[-rank:], windows.stride, windows.size, windows.padding, strict=True)
        size = tuple((count - 1) * step + window - 2 * margin for count, step, window, margin in dims)
        if output_size is not None:
            size = _checked_size(output_size, size, windows.stride)
        if rank == 3 and min(windows.stride) <= 0:
            raise RuntimeError(f"strides should be greater than zero, but got stride: {list(windows.stride)}")
        if min(size) < 0:
            raise ValueError(f"max_unpooling: the output size must be non-negative, but it is {list(size)}")
        return MAX_UNPOOL(input, indices, size=size)

    return named(unpool, f"max_unpool{rank}d")


fractional_max_pool2d, fractional_max_pool2d_with_indices = _fractional_of(2), _fractional_of(2, True)
fractional_max_pool3d, fractional_max_pool3d_with_indices = _fractional_of(3), _fractional_of(3, True)
max_unpool1d, max_unpool2d, max_unpool3d = map(_unpool_of, (1, 2, 3))
