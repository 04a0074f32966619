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
        # Taps that are whole strides apart land on the same elements. Summing each such phase and then interleaving
        # the phases is several times faster than spreading out each tap with zeros.
        counts = self.counts(shape)
        spare = [(span - 1) // stride for span, stride in zip(self.spans, self.stride, strict=True)]
        phases: dict[Shape, jax.Array] = {}
        for tap, offset in zip(taps, self._offsets(), strict=True):
            shifts, phase = zip(*map(divmod, offset, self.stride), strict=True)
            placed = pad_last(tap, 0, [(shift, room - shift, 0) for shift, room in zip(shifts, spare, strict=True)])
            phases[phase] = phases[phase] + placed if phase in phases else placed
        dims = zip(shape[-self.rank :], self.padding, counts, spare, self.stride, strict=True)
        crop = [(-low, size + low - (count + room) * stride, 0) for size, low, count, room, stride in dims]
        return pad_last(self._interleaved(phases, ()), 0, crop)

    def _interleaved(self, phases: dict[Shape, jax.Array], chosen: Shape) -> jax.Array:
        """Those of the phases that begin with `chosen`, as one array. A missing one is zeros."""
        if len(chosen) == self.rank:
            return phases[chosen] if chosen in phases else jnp.zeros_like(phases[(0,) * self.rank])
        first, *others = (self._interleaved(phases, (*chosen, each)) for each in range(self.stride[len(chosen)]))
        axis = first.ndim - self.rank + len(chosen)
        return lax.collapse(jnp.stack([first, *others], axis + 1), axis, axis + 2) if others else first


def pad_last(x: jax.Array, fill: Any, widths: list[tuple[int, int, int]]) -> jax.Array:
    """Pad the last dims before, after and between their elements. A negative width crops."""
    if not any(map(any, widths)):
        return x
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, 0, 0)] * (x.ndim - len(widths)) + widths)


def pooling_windows(
    rank: int, size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Windows:
    sizes = per_dim(size, rank, "kernel_size")
    strides = sizes if stride is None or stride in ((), []) else per_dim(stride, rank, "stride")
    return Windows(
        sizes, strides, per_dim(padding, rank, "padding"), per_dim(dilation, rank, "dilation"), bool(ceil_mode)
    )


def check_image(name: str, x: Any, rank: int, empty_channels: bool = False) -> None:
    shapes = f"{rank + 1}D or {rank + 2}D (batch mode) tensor"
    if x.ndim not in (rank + 1, rank + 2):
        problem = f"non-empty {shapes} expected for input"
    elif 0 in x.shape[-rank - (not empty_channels) :]:
        problem = "Expected input to have non-zero size for non-batch dimensions"
        if rank == 3:
            problem += ". Expected input's non-batch dimensions to have positive length"
    else:
        return
    raise RuntimeError(
        f"{name}{rank}d(): {problem}. Expected {shapes} with optional 0 dim batch size for input, "
        f"but got: {list(x.shape)}"
    )


def _check_max_pool1d(x: Any, windows: Windows) -> None:
    """PyTorch words these errors differently for one dim."""
    (size,), (stride,), (margin,), (dilation,), _ = windows
    for name, value in (("kernel_size", size), ("stride", stride), ("dilation", dilation)):
        if value <= 0:
            raise RuntimeError(f"max_pool1d() {name} must be greater than zero, but got {value}")
    if margin < 0:
        raise RuntimeError(f"max_pool1d() padding must be non-negative, but got {margin}: pad must be non-negative")
    if margin > size // 2:
        raise RuntimeError(
            f"max_pool1d() padding should be at most half of kernel size, but got padding={margin} and "
            f"kernel_size={size}: pad should be at most half of effective kernel size"
        )
    check_image("max_pool", x, 1)
    if (count := windows.counts(x.shape)[0]) < 1:
        raise RuntimeError(f"max_pool1d() Invalid computed output size: {count}. Output size is too small")


def check_pooling(name: str, x: Any, windows: Windows) -> None:
    if name == "max_pool" and windows.rank == 1:
        _check_max_pool1d(x, windows)
    windows.check()
    if any(margin > size // 2 for margin, size in zip(windows.padding, windows.size, strict=True)):
        raise RuntimeError(
            "pad should be at most half of effective kernel size, "
            f"but got pad={list(windows.padding)} and kernel_size={list(windows.size)}"
        )
    check_image(name, x, windows.rank)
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
    if isinstance(output_size, list | tuple):
        given = len(output_size)
        if rank > 1 and input.ndim <= given:
            raise ValueError(f"Input dimension should be at least {given + 1}")
        if given != rank:
            rule = "'output_size' should contain one int" if rank == 1 else f"output_size must be {rank} ints"
            raise RuntimeError(f"{rule}, but got {list(output_size)}")
    if isinstance(output_size, list | tuple) and rank > 1:
        pairs = zip(output_size, input.shape[-rank:], strict=True)
        output_size = [size if wanted is None else wanted for wanted, size in pairs]
    counts = per_dim(output_size, rank, "output_size")
    if min(counts) < 0:
        raise RuntimeError(
            "Trying to create tensor with negative dimension: "
            f"elements of output_size must be greater than or equal to 0 but received {list(counts)}"
        )
    return counts


def check_planes(x: Any, rank: int) -> None:
    """`check_image`, as padding and folding word it."""
    if x.ndim not in (rank + 1, rank + 2) or 0 in x.shape[-rank - 1 :]:
        raise RuntimeError(
            f"Expected {rank + 1}D or {rank + 2}D (batch mode) tensor with possibly 0 batch size and other non-zero "
            f"dimensions for input, but got: {list(x.shape)}"
        )
