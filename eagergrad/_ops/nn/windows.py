"""The windows that pooling and unfolding slide over the last dims of an array."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._ops.nn.arguments import Sizes, per_dim

Table = np.ndarray[Any, Any]


class Windows(NamedTuple):
    size: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    ceil_mode: bool = False

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * step + 1 for size, step in zip(self.size, self.dilation, strict=True)]

    def check(self) -> None:
        for name, values in (("kernel size", self.size), ("stride", self.stride), ("dilation", self.dilation)):
            if min(values) <= 0:
                hint = ": stride should not be zero" if name == "stride" and 0 in values else ""
                raise RuntimeError(f"{name} should be greater than zero, but got {list(values)}{hint}")
        if min(self.padding) < 0:
            raise RuntimeError(f"pad must be non-negative, but got pad: {list(self.padding)}")

    def counts(self, shape: Shape) -> Shape:
        """How many windows fit in each dim. In ceil mode the last may overhang, but never starts in the padding."""
        counts = []
        for size, span, stride, margin in zip(shape[-self.rank :], self.spans, self.stride, self.padding, strict=True):
            count = (size + 2 * margin - span + (stride - 1) * self.ceil_mode) // stride + 1
            counts.append(count - (self.ceil_mode and (count - 1) * stride >= size + margin))
        return tuple(counts)

    def margins(self, shape: Shape) -> list[tuple[int, int]]:
        """The padding with which the last window ends at the very end. It is negative where elements go unused."""
        sizes = zip(shape[-self.rank :], self.counts(shape), self.stride, self.spans, self.padding, strict=True)
        return [(low, (count - 1) * stride + span - size - low) for size, count, stride, span, low in sizes]

    def positions(self, shape: Shape) -> list[Table]:
        """For each dim, where each window (a row) reads. Positions in the padding are out of range."""
        dims = zip(self.counts(shape), self.size, self.stride, self.padding, self.dilation, strict=True)
        return [
            np.arange(count)[:, None] * stride + np.arange(size) * step - margin
            for count, size, stride, margin, step in dims
        ]

    def _offsets(self) -> Iterator[Shape]:
        return itertools.product(*(range(0, span, step) for span, step in zip(self.spans, self.dilation, strict=True)))

    def taps(self, x: jax.Array, fill: Any) -> list[jax.Array]:
        """For each place within a window, in row-major order, the element that every window has there."""
        padded = pad_last(x, fill, [(low, high, 0) for low, high in self.margins(x.shape)])
        lead, counts = x.ndim - self.rank, self.counts(x.shape)
        reach = [(count - 1) * stride + 1 for count, stride in zip(counts, self.stride, strict=True)]
        return [
            lax.slice(
                padded,
                (0,) * lead + offset,
                (*x.shape[:lead], *(start + length for start, length in zip(offset, reach, strict=True))),
                (1,) * lead + self.stride,
            )
            for offset in self._offsets()
        ]

    def add_taps(self, taps: list[jax.Array], shape: Shape) -> jax.Array:
        """The transpose of `taps`: add each element back where it was read from an array of this shape."""
        margins, total = self.margins(shape), None
        for tap, offset in zip(taps, self._offsets(), strict=True):
            dims = zip(offset, self.spans, self.stride, strict=True)
            placed = pad_last(tap, 0, [(start, span - 1 - start, stride - 1) for start, span, stride in dims])
            total = placed if total is None else total + placed
        assert total is not None
        return pad_last(total, 0, [(-low, -high, 0) for low, high in margins])


def pad_last(x: jax.Array, fill: Any, widths: list[tuple[int, int, int]]) -> jax.Array:
    """Pad the last dims before, after and between their elements. A negative width crops."""
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, 0, 0)] * (x.ndim - len(widths)) + widths)


def pooling_windows(
    rank: int, size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Windows:
    sizes = per_dim(size, rank, "kernel_size")
    strides = sizes if stride is None or stride in ((), []) else per_dim(stride, rank, "stride")
    return Windows(
        sizes, strides, per_dim(padding, rank, "padding"), per_dim(dilation, rank, "dilation"), bool(ceil_mode)
    )


def check_image(name: str, x: Any, rank: int) -> None:
    if x.ndim not in (rank + 1, rank + 2) or 0 in x.shape[-rank - 1 :]:
        raise RuntimeError(
            f"{name}{rank}d: Expected {rank + 1}D or {rank + 2}D (batch mode) tensor with optional 0 dim batch size "
            f"for input, but got: {list(x.shape)}. Expected input to have non-zero size for non-batch dimensions."
        )


def check_pooling(name: str, x: Any, windows: Windows) -> None:
    check_image(name, x, windows.rank)
    windows.check()
    if any(margin > size // 2 for margin, size in zip(windows.padding, windows.size, strict=True)):
        raise RuntimeError(
            "pad should be at most half of effective kernel size, "
            f"but got pad={list(windows.padding)} and kernel_size={list(windows.size)}"
        )
    if min(windows.counts(x.shape)) < 1:
        raise RuntimeError(
            f"Given input size: {list(x.shape)}. Calculated output size: {list(windows.counts(x.shape))}. "
            "Output size is too small"
        )


def adaptive_positions(size: int, count: int) -> Table:
    """Where each of `count` windows that cover `size` elements reads. Short rows end in `size`, out of range."""
    starts, ends = np.arange(count) * size // max(count, 1), -(-np.arange(1, count + 1) * size // max(count, 1))
    positions = starts[:, None] + np.arange((ends - starts).max(initial=1))
    return np.where(positions < ends[:, None], positions, size)


def adaptive_counts(input: Any, output_size: Any, rank: int) -> Shape:
    """An adaptive pool's `output_size`, in which None keeps the input's size."""
    if isinstance(output_size, list | tuple) and len(output_size) == rank > 1:
        if input.ndim <= rank:
            raise ValueError(f"Input dimension should be at least {rank + 1}")
        pairs = zip(output_size, input.shape[-rank:], strict=True)
        output_size = [size if wanted is None else wanted for wanted, size in pairs]
    counts = per_dim(output_size, rank, "output_size")
    if min(counts) < 0:
        raise RuntimeError(f"elements of output_size must be greater than or equal to 0 but received {list(counts)}")
    return counts
