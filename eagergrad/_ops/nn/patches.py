"""Moving elements between space and channels: patches as columns, and shuffles."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._core.geometry import Shape
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import Sizes, like_image, per_dim
from eagergrad._ops.nn.windows import Table, Windows, check_planes, pad_last, pooling_windows

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["channel_shuffle", "fold", "native_channel_shuffle", "pixel_shuffle", "pixel_unshuffle", "unfold"]


def _check_blocks(size: Shape, windows: Windows) -> None:
    windows.check()
    if min(windows.counts(size)) < 1:
        raise RuntimeError(
            f"Given spatial size {size[-2:]} and kernel_size={windows.size}, calculated shape of the array of sliding "
            f"blocks as {windows.counts(size)}, but its components must be at least one."
        )


def _sources(size: Shape, windows: Windows) -> tuple[Table, Table]:
    """The padded image's row and column for each (place in a block, block), as index arrays of four dims."""
    rows, columns = (
        (table.T + margin).astype(np.int32)
        for table, margin in zip(windows.positions(size), windows.padding, strict=True)
    )
    return rows[:, None, :, None], columns[None, :, None, :]


def _to_columns(x: jax.Array, windows: Windows) -> jax.Array:
    padded = pad_last(x, 0, [(margin, margin, 0) for margin in windows.padding])
    blocks = padded[..., *_sources(x.shape, windows)]
    return blocks.reshape(*x.shape[:-3], x.shape[-3] * math.prod(windows.size), math.prod(blocks.shape[-2:]))


def _to_image(columns: jax.Array, size: Shape, windows: Windows) -> jax.Array:
    lead = (*columns.shape[:-2], columns.shape[-2] // math.prod(windows.size))
    padded = [each + 2 * margin for each, margin in zip(size, windows.padding, strict=True)]
    blocks = columns.reshape(*lead, *windows.size, *windows.counts(size))
    image = jnp.zeros((*lead, *padded), columns.dtype).at[..., *_sources(size, windows)].add(blocks)
    return pad_last(image, 0, [(-margin, -margin, 0) for margin in windows.padding])


def _unfold(x: jax.Array, *, windows: Windows) -> jax.Array:
    check_planes(x, 2)
    _check_blocks(x.shape, windows)
    return _to_columns(x, windows)


def _fold(x: jax.Array, *, size: Shape, windows: Windows) -> jax.Array:
    check_planes(x, 1)
    _check_blocks(size, windows)
    if x.shape[-2] % math.prod(windows.size):
        raise RuntimeError(
            "Expected size of input's dimension 1 to be divisible by the product of kernel_size, "
            f"but got input.size(1)={x.shape[-2]} and kernel_size={list(windows.size)}."
        )
    if x.shape[-1] != math.prod(windows.counts(size)):
        raise RuntimeError(
            "expected size of input's dimension 2 to match the calculated number of sliding blocks "
            f"{math.prod(windows.counts(size))}, but got input.size(2)={x.shape[-1]}."
        )
    return _to_image(x, size, windows)


def _check_shuffle(name: str, x: Any, factor: int) -> None:
    if x.ndim < 3:
        raise RuntimeError(f"{name} expects input to have at least 3 dimensions, but got {x.ndim} dimension(s)")
    if factor <= 0:
        kind = "upscale" if name == "pixel_shuffle" else "downscale"
        raise RuntimeError(f"{name} expects a positive {kind}_factor, but got {factor}")


def _to_space(x: jax.Array, *, factor: int) -> jax.Array:
    _check_shuffle("pixel_shuffle", x, factor)
    *batch, channels, height, width = x.shape
    if channels % factor**2:
        raise RuntimeError(
            "pixel_shuffle expects its input's 'channel' dimension to be divisible by the square of upscale_factor, "
            f"but input.size(-3)={channels} is not divisible by {factor**2}"
        )
    split = x.reshape(*batch, channels // factor**2, factor, factor, height, width)
    shape = (*batch, channels // factor**2, height * factor, width * factor)
    return jnp.einsum("...ijhw->...hiwj", split).reshape(shape)


def _to_channels(x: jax.Array, *, factor: int) -> jax.Array:
    _check_shuffle("pixel_unshuffle", x, factor)
    *batch, channels, height, width = x.shape
    for name, size in (("height", height), ("width", width)):
        if size % factor:
            raise RuntimeError(
                f"pixel_unshuffle expects {name} to be divisible by downscale_factor, "
                f"but {size} is not divisible by {factor}"
            )
    split = x.reshape(*batch, channels, height // factor, factor, width // factor, factor)
    shape = (*batch, channels * factor**2, height // factor, width // factor)
    return jnp.einsum("...hiwj->...ijhw", split).reshape(shape)


def _interleave(x: jax.Array, *, groups: int) -> jax.Array:
    if x.ndim < 3:
        raise RuntimeError(f"channel_shuffle expects input with > 2 dims, but got input with sizes {list(x.shape)}")
    if groups <= 0:
        raise RuntimeError(f"Number of groups to divide channels in must be positive. Value of groups:{groups}")
    if x.shape[1] % groups:
        raise RuntimeError(
            f"Number of channels must be divisible by groups. Got {x.shape[1]} channels and {groups} groups."
        )
    return x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:]).swapaxes(1, 2).reshape(x.shape)


UNFOLD = Op(
    "im2col",
    _unfold,
    grads={"x": lambda grad, x_like, windows: _to_image(grad, x_like.shape[-2:], windows)},
    promote=promotion.same,
)
FOLD = Op("col2im", _fold, grads={"x": lambda grad, windows: _to_columns(grad, windows)}, promote=promotion.same)
PIXEL_SHUFFLE = Op(
    "pixel_shuffle", _to_space, grads={"x": lambda grad, factor: _to_channels(grad, factor=factor)}, layout=like_image
)
PIXEL_UNSHUFFLE = Op(
    "pixel_unshuffle", _to_channels, grads={"x": lambda grad, factor: _to_space(grad, factor=factor)}, layout=like_image
)
CHANNEL_SHUFFLE = Op(
    "channel_shuffle",
    _interleave,
    grads={"x": lambda grad, groups: _interleave(grad, groups=grad.shape[1] // groups or 1)},
    layout=like_image,
)


def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """Each sliding block of (N, C, H, W) as a column of (N, C * block size, blocks)."""
    check_tensors("unfold", input=input)
    return UNFOLD(input, windows=pooling_windows(2, kernel_size, stride, padding, dilation, False))


def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """The transpose of `unfold`: put each column back as a block, and sum where blocks overlap."""
    check_tensors("fold", input=input)
    windows = pooling_windows(2, kernel_size, stride, padding, dilation, False)
    return FOLD(input, size=per_dim(output_size, 2, "output_size"), windows=windows)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(..., C * r * r, H, W) as (..., C, H * r, W * r)."""
    check_tensors("pixel_shuffle", input=input)
    return PIXEL_SHUFFLE(input, factor=upscale_factor)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    check_tensors("pixel_unshuffle", input=input)
    return PIXEL_UNSHUFFLE(input, factor=downscale_factor)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Split the channels into groups, and interleave those."""
    check_tensors("channel_shuffle", input=input)
    return CHANNEL_SHUFFLE(input, groups=groups)


native_channel_shuffle = channel_shuffle
