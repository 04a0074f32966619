"""Memory formats, and the strides that PyTorch gives to the results of ops."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import Spec

# From the tensor operands, the result's shape and the op's options, to dense strides for the result.
Layout = Callable[[Sequence[Spec], Shape, Mapping[str, Any]], Shape]


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"torch.{self.name}"

    __str__ = __repr__


class memory_format(_Named):
    """An order of dims in storage."""

    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()


class layout(_Named):
    """Whether a tensor is dense or sparse."""

    strided = enum.auto()
    sparse_coo = enum.auto()


CHANNELS_LAST_RANK = {memory_format.channels_last: 4, memory_format.channels_last_3d: 5}


def format_strides(shape: Shape, format: memory_format) -> Shape:
    if format is memory_format.contiguous_format:
        return geometry.contiguous_strides(shape)
    if format not in CHANNELS_LAST_RANK:
        raise RuntimeError(f"unsupported memory format {format}")
    if len(shape) != CHANNELS_LAST_RANK[format]:
        raise RuntimeError(f"required rank {CHANNELS_LAST_RANK[format]} tensor to use {format.name} format")
    return geometry.strides_in_order(shape, (0, *range(2, len(shape)), 1))


def has_format(spec: Spec, format: memory_format) -> bool:
    if format not in CHANNELS_LAST_RANK:
        return spec.contiguous
    return len(spec.shape) == CHANNELS_LAST_RANK[format] and geometry.same_strides(
        spec.shape, spec.strides, format_strides(spec.shape, format)
    )


def suggested_format(spec: Spec) -> memory_format:
    """The format that the tensor's strides follow, where a contiguous one wins a tie."""
    matches = (format for format in CHANNELS_LAST_RANK if not spec.contiguous and has_format(spec, format))
    return next(matches, memory_format.contiguous_format)


def preserved_strides(spec: Spec, format: memory_format = memory_format.preserve_format) -> Shape:
    """The strides of a copy, as `clone` and `empty_like` choose them."""
    if format is not memory_format.preserve_format:
        return format_strides(spec.shape, format)
    return spec.strides if geometry.is_dense(spec.shape, spec.strides) else strides_by_vote([spec.strides], spec.shape)


def given(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """The op's `strides` option."""
    return options["strides"]


def like_operands(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """The order of dims that the operands have, as elementwise ops keep it."""
    if all(spec.shape == shape for spec in operands):
        for format in (memory_format.contiguous_format, memory_format.channels_last):
            if all(has_format(spec, format) for spec in operands):
                return format_strides(shape, format)
        strides = operands[0].strides
        if geometry.is_dense(shape, strides) and all(spec.strides == strides for spec in operands):
            return strides
    return strides_by_vote([broadcast_strides(spec, shape) for spec in operands], shape)


def broadcast_strides(spec: Spec, shape: Shape) -> Shape:
    """The strides of a tensor that is broadcast to this shape."""
    missing = len(shape) - len(spec.shape)
    own = zip(spec.shape, spec.strides, shape[missing:], strict=True)
    return (0,) * missing + tuple(stride if size == full else 0 for size, stride, full in own)


def strides_by_vote(votes: Sequence[Shape], shape: Shape) -> Shape:
    """Dense strides that order the dims as these sets of strides do. Earlier sets win, and a stride of 0 abstains."""

    def is_outside(dim: int, other: int) -> bool | None:
        for strides in votes:
            if strides[dim] and strides[other]:
                if strides[dim] != strides[other]:
                    return strides[dim] > strides[other]
                if shape[dim] > shape[other]:
                    return True
        return None

    inner_first = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        moving = start
        for place in reversed(range(start)):
            verdict = is_outside(inner_first[place], inner_first[moving])
            if verdict:
                inner_first[place], inner_first[moving] = inner_first[moving], inner_first[place]
                moving = place
            elif verdict is not None:
                break
    return geometry.strides_in_order(shape, reversed(inner_first))
