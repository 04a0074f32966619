"""A tensor's storage, as users see it."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Self

from eagergrad._autograd import primitives, rebinding
from eagergrad._backend import devices, dtypes, settings
from eagergrad._core.spec import Window, spec_of, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, make, new_counter
from eagergrad._ops.creation import from_data

__all__ = ["TypedStorage", "UntypedStorage", "is_storage"]

# A write moves the values to a new buffer, so addresses are made up. Each storage gets this many bits of them.
_ADDRESS_BITS = 40
_untyped: weakref.WeakValueDictionary[int, UntypedStorage] = weakref.WeakValueDictionary()


def _address(storage: Storage) -> int:
    return (storage.born + 1) << _ADDRESS_BITS


class _Elements:
    """A storage as a flat sequence. Like writes through `.data`, writes through it bump no version."""

    _storage: Storage
    _unit: dtypes.dtype
    device: devices.device
    is_sparse = False

    @classmethod
    def _on(cls, storage: Storage, device: devices.device, unit: dtypes.dtype) -> Self:
        elements = object.__new__(cls)
        elements._storage, elements.device, elements._unit = storage, device, unit
        return elements

    def _allocate(self, contents: int | Sequence[Any], unit: dtypes.dtype, device: Any) -> None:
        self.device, self._unit = devices.resolve(device), unit
        if isinstance(contents, int):
            rebinding.check_geometry((contents,), 0)
            self._storage = primitives.full(tensor_type((contents,), unit, self.device), 0)._storage
        else:
            self._storage = from_data.tensor(list(contents), dtype=unit, device=self.device)._storage

    def _elements_as(self, unit: dtypes.dtype) -> Any:
        array = self._storage.contents
        stored = tensor_type(array.shape, dtypes.from_numpy(array.dtype), self.device)
        window = Window((self.nbytes() // unit.itemsize,), (1,), 0, unit)
        return make(self._storage, spec_of(stored, window), 0, new_counter())

    @property
    def _flat(self) -> Any:
        return self._elements_as(self._unit)

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._storage.contents.size * self._storage.contents.dtype.itemsize

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._unit.itemsize

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self._unit.itemsize

    __len__ = size

    def data_ptr(self) -> int:
        """A number that identifies the storage, or 0 if it is empty. It is not an address that can be read."""
        return _address(self._storage) if self.nbytes() else 0

    def untyped(self) -> UntypedStorage:
        """The same storage, as bytes."""
        return _untyped.setdefault(self._storage.born, UntypedStorage._on(self._storage, self.device, dtypes.uint8))

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._flat.tolist()

    def clone(self) -> Self:
        """An independent copy."""
        return self._on(self._flat.clone()._storage, self.device, self._unit)

    def cpu(self) -> Self:
        """The storage itself if it is on the CPU, and else a copy that is."""
        return self if self.device is devices.CPU else self._on(self._flat.cpu()._storage, devices.CPU, self._unit)

    def fill_(self, value: Any) -> Self:
        """Set every element to one value."""
        self._flat.fill_(value)
        return self

    def copy_(self, source: _Elements, non_blocking: bool = False) -> Self:
        """Overwrite the bytes with those of a storage of the same size."""
        if source.nbytes() != self.nbytes():
            raise RuntimeError(
                f"size does not match, self was {self.nbytes()} bytes but src was {source.nbytes()} bytes"
            )
        self._flat.copy_(source.untyped()._elements_as(self._unit))
        return self

    def resizable(self) -> bool:
        """Always true."""
        return True

    def resize_(self, size: int) -> Self:
        """Cut the storage, or pad it with zeros. Tensors made before a cut are unusable until it has grown back."""
        rebinding.check_geometry((operator.index(size),), 0)
        rebinding.resize_storage(self._flat, size * self._unit.itemsize)
        return self

    def __getitem__(self, index: int) -> Any:
        return self._flat[operator.index(index)].item()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._flat[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __copy__(self) -> Self:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._of_tensor, (self._flat,)

    @classmethod
    def _of_tensor(cls, flat: TensorBase) -> Self:
        return cls._on(flat._storage, flat.device, flat.dtype)

    def __repr__(self) -> str:
        dtype = f"dtype={self._unit}, " if isinstance(self, TypedStorage) else ""
        lines = "\n ".join(map(str, self))
        return f" {lines}\n[torch.storage.{type(self).__name__}({dtype}device={self.device}) of size {len(self)}]"


class UntypedStorage(_Elements):
    """The bytes behind one or more tensors. Make one from a size or a sequence of bytes."""

    __module__ = "eagergrad"

    def __init__(self, contents: int | Sequence[int] = 0, /, *, device: Any = None) -> None:
        self._allocate(contents, dtypes.uint8, device)
        _untyped[self._storage.born] = self


class TypedStorage(_Elements):
    """A storage, read as one dtype. Make one from a size, a sequence of numbers or an untyped storage."""

    __module__ = "eagergrad"

    def __init__(
        self,
        contents: int | Sequence[Any] = 0,
        /,
        *,
        wrap_storage: UntypedStorage | None = None,
        dtype: dtypes.dtype | None = None,
        device: Any = None,
    ) -> None:
        if wrap_storage is None:
            self._allocate(contents, settings.get_default_dtype() if dtype is None else dtypes.checked(dtype), device)
        elif dtype is None or contents or device is not None:
            raise RuntimeError("TypedStorage(): wrap_storage needs a dtype, and takes no size, data or device")
        else:
            self._storage, self.device, self._unit = wrap_storage._storage, wrap_storage.device, dtypes.checked(dtype)

    @property
    def dtype(self) -> dtypes.dtype:
        return self._unit

    def _elements_as(self, unit: dtypes.dtype) -> Any:
        if unit is not self._unit:
            raise RuntimeError(f"Expected a Storage of type {unit} or an UntypedStorage, but got type {self._unit}")
        return super()._elements_as(unit)


def is_storage(obj: object, /) -> bool:
    """Whether the object is a typed or an untyped storage."""
    return isinstance(obj, _Elements)


class StorageMethods(TensorBase):
    def storage(self) -> TypedStorage:
        """The whole storage that this tensor is a window on, as elements of its dtype."""
        if self._spec.sparse:
            raise NotImplementedError("Cannot access storage of a sparse tensor. Use its indices and values.")
        return TypedStorage._on(self._storage, self.device, self.dtype)

    def untyped_storage(self) -> UntypedStorage:
        """The whole storage that this tensor is a window on, as bytes."""
        return self.storage().untyped()

    def data_ptr(self) -> int:
        """A number that identifies the first element, or 0 if there is none. It is not an address that can be read."""
        if self._spec.sparse:
            raise RuntimeError("Cannot access data pointer of Tensor that doesn't have storage")
        return _address(self._storage) + self._offset * self.dtype.itemsize if self._spec.numel else 0

    def is_set_to(self, tensor: TensorBase) -> bool:
        """Whether both tensors have the same storage, offset, sizes and strides."""
        return self._storage is tensor._storage and self._window[:3] == tensor._window[:3]
