"""Arithmetic on sizes and strides."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, overload

Shape = tuple[int, ...]


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    __module__ = "eagergrad"
    __slots__ = ()

    def __new__(cls, sizes: Iterable[int] = ()) -> Size:
        return tuple.__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: Any) -> Size:
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Size:
        return Size(tuple.__mul__(self, count))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def wrap_dim(dim: int, ndim: int) -> int:
    """A non-negative dim. As in PyTorch, a 0-dim tensor accepts 0 and -1."""
    bound = ndim or 1
    dim = operator.index(dim)
    if not -bound <= dim < bound:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-bound}, {bound - 1}], but got {dim})")
    return dim % bound


def wrap_dims(dims: int | Iterable[int], ndim: int) -> Shape:
    wrapped = tuple(wrap_dim(dim, ndim) for dim in (dims if isinstance(dims, Iterable) else (dims,)))
    for dim in wrapped:
        if wrapped.count(dim) > 1:
            raise RuntimeError(f"dim {dim} appears multiple times in the list of dims")
    return wrapped


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    result: Shape = ()
    for shape in shapes:
        ndim = max(len(result), len(shape))
        pairs = list(zip((1,) * (ndim - len(result)) + result, (1,) * (ndim - len(shape)) + tuple(shape), strict=True))
        for dim, (a, b) in reversed(list(enumerate(pairs))):
            if a != b and a != 1 and b != 1:
                raise RuntimeError(
                    f"The size of tensor a ({a}) must match the size of tensor b ({b}) at non-singleton dimension {dim}"
                )
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def is_expandable(shape: Sequence[int], target: Sequence[int]) -> bool:
    return len(shape) <= len(target) and all(a in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False))


def strides_in_order(shape: Sequence[int], order: Iterable[int]) -> Shape:
    """Dense strides, given the dims from outermost to innermost."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(list(order)):
        strides[dim] = step
        step *= max(shape[dim], 1)
    return tuple(strides)


def contiguous_strides(shape: Sequence[int]) -> Shape:
    return strides_in_order(shape, range(len(shape)))


def memory_order(strides: Sequence[int]) -> Shape:
    """The dims from outermost to innermost."""
    return tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))


def same_strides(shape: Sequence[int], first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two sets of strides address the same elements. Dims of size 1 have no say."""
    return 0 in shape or all(size == 1 or a == b for size, a, b in zip(shape, first, second, strict=True))


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements fill one block of storage, each exactly once, in any order of dims."""
    return same_strides(shape, strides, strides_in_order(shape, memory_order(strides)))


def extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many storage elements lie between the first and the last element, inclusive."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def may_overlap_itself(shape: Sequence[int], strides: Sequence[int]) -> bool:
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1:
            if stride <= reach:
                return True
            reach += (size - 1) * stride
    return False


def infer_shape(shape: Sequence[int], numel: int) -> Shape:
    """Replace a -1 by the size that gives `numel` elements."""
    if sum(size == -1 for size in shape) > 1:
        raise RuntimeError("only one dimension can be inferred")
    if min(shape, default=0) < -1:
        raise RuntimeError(f"invalid shape dimension {min(shape)}")
    known = math.prod(size for size in shape if size != -1)
    if -1 in shape and known == numel == 0:
        raise RuntimeError(
            f"cannot reshape tensor of 0 elements into shape {list(shape)} because the unspecified dimension "
            "size -1 can be any value and is ambiguous"
        )
    inferred = tuple(numel // max(known, 1) if size == -1 else size for size in shape)
    if math.prod(inferred) != numel:
        raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {numel}")
    return inferred


def merged_runs(dims: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Merge neighbouring (size, stride) pairs that step through storage as one longer dim would."""
    runs: list[tuple[int, int]] = []
    for size, stride in dims:
        if runs and (size == 1 or runs[-1][1] == size * stride or runs[-1][0] == 1):
            outer_size, outer_stride = runs.pop()
            runs.append((outer_size * size, outer_stride if size == 1 and outer_size > 1 else stride))
        else:
            runs.append((size, stride))
    return runs


def view_strides(shape: Sequence[int], strides: Sequence[int], new_shape: Sequence[int]) -> Shape | None:
    """Strides that show the same elements in a new shape, or None if only a copy can."""
    if not shape:
        return (1,) * len(new_shape)
    if 0 in shape:
        return tuple(strides) if tuple(shape) == tuple(new_shape) else contiguous_strides(new_shape)
    runs = merged_runs(zip(shape, strides, strict=True))
    if shape[-1] == 1 and runs[-1][1] != strides[-1]:
        runs.append((1, strides[-1]))  # trailing dims of size 1 keep their stride
    result, pending = [], list(new_shape)
    for run_size, run_stride in reversed(runs):
        covered = 1
        while pending and (covered < run_size or pending[-1] == 1):
            result.append(covered * run_stride)
            covered *= pending.pop()
        if covered != run_size:
            return None
    return tuple(reversed(result))
