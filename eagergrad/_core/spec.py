"""Everything about a tensor that is fixed when a kernel is compiled.

Both classes are interned, so a kernel's cache key hashes by identity and validation is one `is`.
"""

from __future__ import annotations

import functools
import math
import threading
import weakref
from typing import Any, NamedTuple

import jax

from eagergrad._backend.devices import device
from eagergrad._backend.dtypes import dtype
from eagergrad._core import geometry
from eagergrad._core.boxes import Box, find_box
from eagergrad._core.geometry import Shape, Size

_interned: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()
_lock = threading.RLock()


def _intern(cls: type, *fields: Any) -> Any:
    with _lock:
        found = _interned.get((cls, *fields))
        if found is None:
            found = _interned[(cls, *fields)] = cls(*fields)
        return found


class TensorType:
    """Shape, dtype and device: what a gradient must share with its tensor."""

    __slots__ = ("__weakref__", "device", "dtype", "numel", "shape")

    def __init__(self, shape: Shape, dtype: dtype, device: device) -> None:
        self.shape, self.dtype, self.device = Size(shape), dtype, device
        self.numel = math.prod(shape)

    @property
    def nbytes(self) -> int:
        return self.numel * self.dtype.itemsize

    def abstract(self) -> jax.ShapeDtypeStruct:
        """What JAX traces in place of an array of this type."""
        return jax.ShapeDtypeStruct(tuple(self.shape), self.dtype._numpy)


def tensor_type(shape: Shape, dtype: dtype, device: device) -> TensorType:
    return _intern(TensorType, tuple(shape), dtype, device)


class Window(NamedTuple):
    """Which elements of a storage a tensor shows, and how it interprets them. View ops map one to another."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: dtype
    conj: bool = False
    neg: bool = False


class Spec:
    """A window without its offset, which is a run-time argument, on a storage of a known type."""

    __slots__ = (
        "__weakref__",
        "box",
        "conj",
        "contiguous",
        "device",
        "dtype",
        "ndim",
        "needs_offset",
        "neg",
        "numel",
        "plain",
        "shape",
        "sparse",
        "stored",
        "strides",
        "type",
        "whole",
    )  # fmt: skip

    def __init__(
        self, type: TensorType, strides: Shape, stored: TensorType, box: Box | None, conj: bool, neg: bool, sparse: bool
    ) -> None:
        self.type, self.shape, self.dtype, self.device = type, type.shape, type.dtype, type.device
        self.strides, self.stored, self.box, self.conj, self.neg, self.sparse = strides, stored, box, conj, neg, sparse
        self.ndim, self.numel = len(type.shape), math.prod(type.shape)
        self.contiguous = not sparse and geometry.same_strides(
            type.shape, strides, geometry.contiguous_strides(type.shape)
        )
        covers_storage = box is not None and box.counts == box.frame
        self.needs_offset = self.numel > 0 and not covers_storage and not sparse
        # Each stored element appears exactly once, with its stored value.
        self.whole = covers_storage and self.numel == stored.shape.numel() and type.dtype is stored.dtype
        self.whole &= not (conj or neg)
        # The stored array is the tensor's value as it stands.
        self.plain = self.whole and self.contiguous and type.shape == stored.shape

    def window(self, offset: int) -> Window:
        return Window(tuple(self.shape), self.strides, offset, self.dtype, self.conj, self.neg)


def shape_in_units(stored: TensorType, unit: dtype) -> Shape:
    """The storage's shape when its bytes are read as another dtype."""
    if unit.itemsize == stored.dtype.itemsize:
        return tuple(stored.shape)
    return (stored.shape.numel() * stored.dtype.itemsize // unit.itemsize,)


@functools.lru_cache(maxsize=8192)
def spec_of(stored: TensorType, window: Window) -> Spec:
    """The spec of a window on a storage. The caller has checked that it lies within bounds."""
    shape, strides, offset, element, conj, neg = window
    box = None if 0 in shape else find_box(shape_in_units(stored, element), shape, strides, offset)
    return _intern(Spec, tensor_type(shape, element, stored.device), strides, stored, box, conj, neg, False)


@functools.lru_cache(maxsize=4096)
def fresh_spec(type: TensorType, strides: Shape | None = None) -> Spec:
    """The spec of a dense tensor with a storage of its own, whose array has the dims in memory order."""
    shape = tuple(type.shape)
    usual = geometry.contiguous_strides(shape)
    if strides is None or geometry.same_strides(shape, strides, usual):
        return spec_of(type, Window(shape, usual if strides is None else strides, 0, type.dtype))
    stored = tensor_type(tuple(shape[dim] for dim in geometry.memory_order(strides)), type.dtype, type.device)
    return spec_of(stored, Window(shape, strides, 0, type.dtype))


def sparse_spec(type: TensorType) -> Spec:
    """The spec of a sparse tensor. No kernel takes one: ops hand it to their sparse rule."""
    return _intern(Spec, type, (0,) * len(type.shape), type, None, False, False, True)
