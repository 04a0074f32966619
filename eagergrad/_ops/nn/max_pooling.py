"""Max pooling, over fixed and adaptive windows. A tie goes to the first element, and NaN beats everything."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import ORDERED, REAL, Sizes, along, like_pooled, named, runs_channels_last
from eagergrad._ops.nn.windows import (
    Windows,
    adaptive_counts,
    adaptive_positions,
    check_image,
    check_pooling,
    pad_last,
    pooling_windows,
)

if TYPE_CHECKING:
    from eagergrad._ops.nn import signatures
    from eagergrad._tensor import Tensor

__all__ = [
    "adaptive_max_pool1d", "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices", "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices", "max_pool1d",
    "max_pool1d_with_indices", "max_pool2d", "max_pool2d_with_indices", "max_pool3d", "max_pool3d_with_indices",
]  # fmt: skip

_MOST_TAPS = 27  # a window of up to this many elements is unrolled into strided slices


def _lowest(x: jax.Array) -> Any:
    return -jnp.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min


def _first_real_tap(windows: Windows, shape: Shape) -> Any:
    """For each window, its first place outside the padding: the winner if every element is -inf."""
    firsts = [(table >= 0).argmax(1) for table in windows.positions(shape)]
    return np.ravel_multi_index(np.ix_(*firsts), windows.size).astype(np.int8) if any(windows.padding) else np.int8(0)


def _with_channel_axis(windows: Windows) -> Windows:
    """The same windows on a channels-last image."""
    size, stride, padding, dilation, ceil_mode = windows
    return Windows((*size, 1), (*stride, 1), (*padding, 0), (*dilation, 1), ceil_mode)


def _by_slices(x: jax.Array, *, windows: Windows, channels_last: bool = False) -> tuple[jax.Array, jax.Array]:
    check_pooling("max_pool", x, windows)
    if channels_last:
        best, winner = _best_taps(jnp.moveaxis(x, 1, -1), _with_channel_axis(windows))
        return jnp.moveaxis(best, -1, 1), jnp.moveaxis(winner, -1, 1)
    return _best_taps(x, windows)


def _best_taps(x: jax.Array, windows: Windows) -> tuple[jax.Array, jax.Array]:
    taps = windows.taps(x, _lowest(x))
    best, winner = taps[0], jnp.broadcast_to(_first_real_tap(windows, x.shape), taps[0].shape)
    for number, tap in enumerate(taps[1:], 1):
        wins = (tap > best) | jnp.isnan(tap)
        best, winner = jnp.where(wins, tap, best), jnp.where(wins, np.int8(number), winner)
    return best, winner


def _by_slices_grad(
    grad: jax.Array, x_like: Any, winner: jax.Array, windows: Windows, channels_last: bool
) -> jax.Array:
    if channels_last:
        batch, channels, *sizes = x_like.shape
        moved = jax.ShapeDtypeStruct((batch, *sizes, channels), x_like.dtype)
        grad, winner = jnp.moveaxis(grad, 1, -1), jnp.moveaxis(winner, 1, -1)
        return jnp.moveaxis(_by_slices_grad(grad, moved, winner, _with_channel_axis(windows), False), -1, 1)
    places, rank = np.arange(math.prod(windows.size), dtype=np.int8), windows.rank
    if windows.size != windows.stride or max(windows.dilation) > 1:
        return windows.add_taps([jnp.where(winner == place, grad, 0) for place in places], x_like.shape)
    # The windows tile the input. With all outer dims as one, XLA vectorises the selects: five times faster.
    rows = (math.prod(grad.shape[: 1 - rank or None]), *grad.shape[grad.ndim + 1 - rank :])
    tile = _interleaved if windows.size[-1] > 1 else _selected
    tiles = tile(grad.reshape(rows), winner.reshape(rows), places.reshape(windows.size))
    covered = [count * size for count, size in zip(grad.shape[-rank:], windows.size, strict=True)]
    crop = [(-low, -high, 0) for low, high in windows.margins(x_like.shape)]
    return pad_last(tiles.reshape(*grad.shape[:-rank], *covered), 0, crop)


def _selected(grad: jax.Array, winner: jax.Array, places: Any) -> jax.Array:
    """Each element as a window, with a new axis after each of its own, that is zero but for the winner's place."""
    outer, inner = (tuple(range(first, 2 * grad.ndim, 2)) for first in (0, 1))
    is_winner = jnp.expand_dims(winner, inner) == np.expand_dims(places, outer)
    return jnp.where(is_winner, jnp.expand_dims(grad, inner), 0)


def _interleaved(grad: jax.Array, winner: jax.Array, places: Any) -> jax.Array:
    """The same elements as `_selected` gives, four times faster where its innermost axis would be a window's."""
    if not places.ndim:
        return jnp.where(winner == places, grad, 0)
    axis = grad.ndim - places.ndim
    stacked = jnp.stack([_interleaved(grad, winner, part) for part in places], axis + 1)
    return lax.collapse(stacked, axis, axis + 2)


def planes(x: jax.Array, rank: int) -> jax.Array:
    """A matrix with a row for each channel of each sample."""
    return x.reshape(math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:]))


def best_of(values: jax.Array, real: Any = True) -> jax.Array:
    """Along the last axis: the place of the last NaN, or else of the first largest of the `real` values."""
    values = jnp.where(real, lax.stop_gradient(values), _lowest(values))
    count = values.shape[-1]
    places = jnp.arange(count, dtype=jnp.int32)
    first = jnp.where(real & (values == values.max(-1, keepdims=True)), places, count - 1).min(-1)
    last_nan = jnp.where(jnp.isnan(values), places, -1).max(-1)
    return jnp.where(last_nan >= 0, last_nan, first)


def _by_gathering(x: jax.Array, tables: Sequence[Any]) -> tuple[jax.Array, jax.Array]:
    """The maxima and their flat indices, given each dim's table of windows by positions."""
    rank, flat, real = len(tables), jnp.zeros((), jnp.int32), jnp.ones((), jnp.bool_)
    for dim, (table, size) in enumerate(zip(tables, x.shape[-rank:], strict=True)):
        others = [axis for axis in range(2 * rank) if axis % rank != dim]
        positions = jnp.expand_dims(jnp.asarray(table, jnp.int32), others)
        flat, real = flat * size + jnp.clip(positions, 0, size - 1), real & (positions >= 0) & (positions < size)
    counts = flat.shape[:rank]
    flat, real = planes(flat, rank), planes(real, rank)
    indices = flat[jnp.arange(len(flat), dtype=jnp.int32), best_of(planes(x, rank)[:, flat], real)]
    return picked(x, indices, counts)


def picked(x: jax.Array, indices: jax.Array, counts: Shape) -> tuple[jax.Array, jax.Array]:
    """The elements at each plane's flat indices, and those indices, both in the shape of the result."""
    shape = (*x.shape[: -len(counts)], *counts)
    values = jnp.take_along_axis(planes(x, len(counts)), indices, 1, mode="clip")
    return values.reshape(shape), indices.reshape(shape).astype(jnp.int64)


def picked_grad(grad: jax.Array, x_like: Any, indices: jax.Array, rank: int) -> jax.Array:
    grad = planes(grad, rank)
    rows = along(jnp.arange(len(grad), dtype=jnp.int32), 0, 2)
    total = jnp.zeros((len(grad), math.prod(x_like.shape[-rank:])), grad.dtype)
    return total.at[rows, planes(indices, rank)].add(grad).reshape(x_like.shape)


def _with_indices(x: jax.Array, *, windows: Windows) -> tuple[jax.Array, jax.Array]:
    check_pooling("max_pool", x, windows)
    return _by_gathering(x, windows.positions(x.shape))


def _adaptive(x: jax.Array, *, counts: Shape) -> tuple[jax.Array, jax.Array]:
    check_image("adaptive_max_pool", x, len(counts))
    return _by_gathering(x, list(map(adaptive_positions, x.shape[-len(counts) :], counts)))


def _node(signature: Any) -> str:
    return f"MaxPool{max(dict(signature.options)['windows'].rank, 2)}DWithIndicesBackward0"


MAX_POOL = Op(
    "max_pool",
    _by_slices,
    grads={"x": _by_slices_grad},
    residuals=("winner",),
    constants=("winner",),
    promote=ORDERED,
    layout=like_pooled,
    node=_node,
)
MAX_POOL_WITH_INDICES = Op(
    "max_pool_with_indices",
    _with_indices,
    grads={"x": lambda grad, x_like, indices, windows: picked_grad(grad, x_like, indices, windows.rank)},
    outputs=("out", "indices"),
    promote=ORDERED,
    layout=like_pooled,
    node=_node,
)
ADAPTIVE_MAX_POOL = Op(
    "adaptive_max_pool",
    _adaptive,
    grads={"x": lambda grad, x_like, indices, counts: picked_grad(grad, x_like, indices, len(counts))},
    outputs=("out", "indices"),
    promote=REAL,
    layout=like_pooled,
    node=lambda signature: f"AdaptiveMaxPool{max(len(dict(signature.options)['counts']), 2)}DBackward0",
)


@as_one_op("max_pool")
def _of_large_windows(input: Tensor, *, windows: Windows) -> Tensor:
    return MAX_POOL_WITH_INDICES(input, windows=windows)[0]


@overload
def _max_pool_of(rank: int) -> signatures.MaxPool: ...
@overload
def _max_pool_of(rank: int, always_indices: Literal[True]) -> Callable[..., tuple[Tensor, Tensor]]: ...
def _max_pool_of(rank: int, always_indices: bool = False) -> Callable[..., Any]:
    name = f"max_pool{rank}d{'_with_indices' * always_indices}"

    def pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The maximum of each window; with indices, also where in its channel each maximum lies.

        The input is (N, C, ...) or (C, ...). `stride` is `kernel_size` by default.

        Example:
            >>> F.max_pool2d(torch.tensor([[[1., 2., 5., 0.], [3., 4., 0., 0.]]]), 2)
            tensor([[[4., 5.]]])
        """
        if not isinstance(input, TensorBase):
            check_tensors(name, input=input)
        windows = pooling_windows(rank, kernel_size, stride, padding, dilation, ceil_mode)
        if return_indices or always_indices:
            return MAX_POOL_WITH_INDICES(input, windows=windows)
        if math.prod(windows.size) > _MOST_TAPS:
            return _of_large_windows(input, windows=windows)
        return MAX_POOL(
            input, windows=windows, channels_last=input._spec.ndim == rank + 2 and runs_channels_last(input)
        )

    return named(pool, name)


@overload
def _adaptive_of(rank: int) -> signatures.AdaptiveMaxPool: ...
@overload
def _adaptive_of(rank: int, always_indices: Literal[True]) -> Callable[..., tuple[Tensor, Tensor]]: ...
def _adaptive_of(rank: int, always_indices: bool = False) -> Callable[..., Any]:
    name = f"adaptive_max_pool{rank}d{'_with_indices' * always_indices}"

    def pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        """Max pooling over the windows that give a result of this size."""
        check_tensors(name, input=input)
        results = ADAPTIVE_MAX_POOL(input, counts=adaptive_counts(input, output_size, rank))
        return results if return_indices or always_indices else results[0]

    return named(pool, name)


max_pool1d, max_pool1d_with_indices = _max_pool_of(1), _max_pool_of(1, True)
max_pool2d, max_pool2d_with_indices = _max_pool_of(2), _max_pool_of(2, True)
max_pool3d, max_pool3d_with_indices = _max_pool_of(3), _max_pool_of(3, True)
adaptive_max_pool1d, adaptive_max_pool1d_with_indices = _adaptive_of(1), _adaptive_of(1, True)
adaptive_max_pool2d, adaptive_max_pool2d_with_indices = _adaptive_of(2), _adaptive_of(2, True)
adaptive_max_pool3d, adaptive_max_pool3d_with_indices = _adaptive_of(3), _adaptive_of(3, True)
