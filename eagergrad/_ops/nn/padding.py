"""Padding with a constant, or with copies of the tensor's own elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import cast
from eagergrad._backend.numbers import Number
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.nn.arguments import like_image
from eagergrad._ops.nn.resampling import Taps, resampling
from eagergrad._ops.nn.windows import Table, check_planes, pad_last
from eagergrad._ops.pointwise.scalars import check_fits

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["pad"]

Margins = tuple[tuple[int, int], ...]  # before and after each of the last dims


def _constant(x: jax.Array, value: jax.Array, *, margins: Margins) -> jax.Array:
    for size, (low, high) in zip(x.shape[x.ndim - len(margins) :], margins, strict=True):
        if size + min(low, 0) + min(high, 0) < 0:
            raise RuntimeError(f"The input size {size}, plus negative padding {low} and {high} is a negative size")
    return pad_last(x, cast(value, x.dtype), [(low, high, 0) for low, high in margins])


CONSTANT_PAD = Op(
    "constant_pad_nd",
    _constant,
    grads={"x": lambda grad, margins: pad_last(grad, 0, [(-low, -high, 0) for low, high in margins])},
    layout=like_image,
)


def _reflected(size: int, low: int, high: int) -> Table:
    if max(low, high) >= size:
        raise RuntimeError(
            "Padding size should be less than the corresponding input dimension, "
            f"but got: padding ({low}, {high}) for a dimension of size {size}"
        )
    return size - 1 - abs(size - 1 - abs(np.arange(-low, size + high)))


def _replicated(size: int, low: int, high: int) -> Table:
    return np.arange(-low, size + high).clip(0, size - 1)


def _wrapped(size: int, low: int, high: int) -> Table:
    start, kept = max(-low, 0), size + min(low, 0) + min(high, 0)
    if max(low, high) > size or kept < 1:
        raise RuntimeError("Padding value causes wrapping around more than once.")
    return start + np.arange(-max(low, 0), kept + max(high, 0)) % kept


def _by_copies(name: str, positions: Callable[[int, int, int], Table], **declaration: Any) -> Op:
    def taps(x: Any, margins: Margins) -> list[Taps]:
        rank = len(margins)
        if not 1 <= rank <= 3 or x.ndim not in (rank + 1, rank + 2):
            raise NotImplementedError(
                f"Padding size {2 * rank} is not supported for {x.ndim}D input tensor: non-constant padding takes "
                "one to three spatial dims, after the channels and an optional batch"
            )
        if name != "circular":
            check_planes(x, rank)
        sizes = [(size, *pair) for size, pair in zip(x.shape[-rank:], margins, strict=True)]
        if name == "circular" and min(map(sum, sizes)) < 0:
            raise RuntimeError("Negative padding value is resulting in an empty dimension")
        if min(map(sum, sizes)) < 1:
            raise RuntimeError(f"input {list(x.shape)} is too small. Calculated output: {list(map(sum, sizes))}")
        return [Taps(positions(*each)) for each in sizes]

    def node(signature: Any) -> str:
        return f"{name.title()}Pad{len(dict(signature.options)['how'])}DBackward0"

    return resampling(f"{name}_pad", taps, node=node, **declaration)


COPYING_PADS = {
    "reflect": _by_copies("reflection", _reflected),
    "replicate": _by_copies("replication", _replicated),
    "circular": _by_copies("circular", _wrapped, layout=None),
}


def _margins(input: Tensor, pad: Sequence[int]) -> Margins:
    check_tensors("pad", input=input)
    widths = integers((pad,))
    if len(widths) % 2:
        raise RuntimeError(f"Padding length must be divisible by 2, but it is {len(widths)}")
    if len(widths) > 2 * input.ndim:
        raise RuntimeError(
            "Padding length should be less than or equal to two times the input dimension "
            f"but got padding length {len(widths)} and input of dimension {input.ndim}"
        )
    return tuple(zip(widths[::2], widths[1::2], strict=True))[::-1]


def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Number = 0) -> Tensor:
    """`nn.functional.pad` with a constant."""
    margins = _margins(input, pad)
    check_fits(value, input.dtype)
    return CONSTANT_PAD(input, value, margins=margins)


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Widen dims by (before, after) pairs, starting from the last dim. A negative width crops.

    Args:
        pad: the pairs in one flat sequence: (left, right), or for images (left, right, top, bottom).
        mode: "constant", "reflect", "replicate" or "circular". The last three need one or two more dims than pairs.
        value: the constant; zero by default.

    Example:
        >>> F.pad(torch.tensor([[1, 2]]), (1, 0, 0, 1))
        tensor([[0, 1, 2],
                [0, 0, 0]])
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in COPYING_PADS:
        raise NotImplementedError(f"Unrecognised padding mode {mode}")
    if value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    return COPYING_PADS[mode](input, how=_margins(input, pad))
