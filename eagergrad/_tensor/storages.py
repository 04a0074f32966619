"""A tensor's storage, as users see it."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from eagergrad._autograd import primitives, rebinding
from eagergrad._backend import devices, dtypes, settings
from eagergrad._core.spec import Window, spec_of, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, make, new_counter
from eagergrad._ops.creation import from_data
from eagergrad._runtime import values
from eagergrad._tensor import raw_bytes, shared_memory

__all__ = ["TypedStorage", "UntypedStorage", "is_storage"]

# A write moves the values to a new buffer, so addresses are made up. Each storage gets this many bits of them.
_ADDRESS_BITS = 40
# The newer dtypes have no class such as `FloatStorage`.
_WITHOUT_CLASS = (dtypes.uint16, dtypes.uint32, dtypes.uint64, *dtypes.FLOAT8)
CLASS_NAMES = {dtype: f"{dtype._label}Storage" for dtype in dtypes.ALL if dtype not in _WITHOUT_CLASS}
_untyped: weakref.WeakValueDictionary[int, UntypedStorage] = weakref.WeakValueDictionary()


def _address(storage: Storage, device: devices.device) -> int:
    return 0 if device is devices.META else (storage.born + 1) << _ADDRESS_BITS


def _caster(dtype: dtypes.dtype) -> Callable[[Any], TypedStorage]:
    def cast(self: Any) -> TypedStorage:
        return TypedStorage._of_tensor(self._flat.to(dtype, copy=True))

    cast.__doc__ = f"A copy with the elements cast to {dtype}."
    return cast


class _Casts:
    bfloat16, half = _caster(dtypes.bfloat16), _caster(dtypes.float16)
    bool, byte, char = _caster(dtypes.bool_), _caster(dtypes.uint8), _caster(dtypes.int8)
    complex_double, complex_float = _caster(dtypes.complex128), _caster(dtypes.complex64)
    double, float = _caster(dtypes.float64), _caster(dtypes.float32)
    float8_e4m3fn, float8_e4m3fnuz = _caster(dtypes.float8_e4m3fn), _caster(dtypes.float8_e4m3fnuz)
    float8_e5m2, float8_e5m2fnuz = _caster(dtypes.float8_e5m2), _caster(dtypes.float8_e5m2fnuz)
    int, long, short = _caster(dtypes.int32), _caster(dtypes.int64), _caster(dtypes.int16)


class _Elements(_Casts):
    """A storage as a flat sequence. Like writes through `.data`, writes through it bump no version."""

    _storage: Storage
    _unit: dtypes.dtype
    device: devices.device
    is_hpu = is_sparse = is_sparse_csr = False

    @classmethod
    def _on(cls, storage: Storage, device: devices.device, unit: dtypes.dtype) -> Self:
        elements = object.__new__(cls)
        elements._storage, elements.device, elements._unit = storage, device, unit
        return elements

    def _allocate(self, contents: int | Sequence[Any], unit: dtypes.dtype, device: Any) -> None:
        self.device, self._unit = devices.legacy_default() if device is None else devices.resolve(device), unit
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

    @property
    def filename(self) -> str | None:
        """The file that `from_file(shared=True)` mapped."""
        return raw_bytes.mapped_files.get(self._storage)

    def get_device(self) -> int | None:
        """The device's index."""
        return self.device.index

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
        return _address(self._storage, self.device) if self.nbytes() else 0

    def untyped(self) -> UntypedStorage:
        """The same storage, as bytes."""
        return _untyped.setdefault(self._storage.born, UntypedStorage._on(self._storage, self.device, dtypes.uint8))

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._flat.tolist()

    def clone(self) -> Self:
        """An independent copy."""
        return self._on(self._flat.clone()._storage, self.device, self._unit)

    def to(self, *, device: devices.DeviceLike, non_blocking: bool = False) -> Self:
        """The storage itself if it is on this device, and else a copy that is."""
        return self if devices.resolve(device) is self.device else self._of_tensor(self._flat.to(device))

    def cpu(self) -> Self:
        """The storage on the CPU."""
        return self.to(device="cpu")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Self:
        """The storage on a GPU."""
        return self.to(device=self._flat.cuda(device).device)

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """A name such as "torch.FloatStorage"; or the storage cast to such a class or name."""
        own = f"torch.storage.{self.__class__.__name__}"
        if isinstance(self, TypedStorage) and self._unit in CLASS_NAMES:
            own = f"torch{'.cuda' * self.is_cuda}.{CLASS_NAMES[self._unit]}"
        if dtype is None:
            return own
        wanted = dtype if isinstance(dtype, str) else f"torch.{dtype.__name__}"
        for unit, name in CLASS_NAMES.items():
            if wanted == f"torch.{name}" != own:
                return TypedStorage._of_tensor(self._flat.to("cpu", unit, copy=True))
        if wanted != own:
            raise ValueError(f"invalid type: '{wanted}'")
        return self

    def pin_memory(self, device: Any = None) -> Self:
        """The storage itself. Pinning is only a performance hint."""
        return self

    def is_pinned(self, device: Any = None) -> bool:
        """Always false."""
        return False

    def share_memory_(self) -> Self:
        """Move a CPU storage to memory that other processes can share."""
        if self.device is devices.CPU and not self.is_shared():
            shared_memory.share(self._storage)
        return self

    def is_shared(self) -> bool:
        """Whether it is in shared memory, or on a shared file."""
        return shared_memory.is_in_shared_memory(self._storage) or self.filename is not None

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
        """Whether its memory is its own, and not a NumPy array's, a file's or another process's."""
        return not values.is_shared(self._storage.value)

    def resize_(self, size: int) -> Self:
        """Cut the storage, or pad it with zeros. Tensors made before a cut are unusable until it has grown back."""
        rebinding.check_geometry((operator.index(size),), 0)
        rebinding.resize_storage(self._flat, size * self._unit.itemsize)
        return self

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, slice):
            raise NotImplementedError("eagergrad lacks slices of a storage. Slice a tensor on it instead.")
        return self._flat[operator.index(index)].item()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._flat[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __copy__(self) -> Self:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__._of_tensor, (self._flat,)

    @classmethod
    def _of_tensor(cls, flat: TensorBase) -> Self:
        return cls._on(flat._storage, flat.device, flat.dtype)

    def __repr__(self) -> str:
        dtype = f"dtype={self._unit}, " if isinstance(self, TypedStorage) else ""
        lines = "..." if self.device is devices.META else " " + "\n ".join(map(str, self))
        return f"{lines}\n[torch.storage.{self.__class__.__name__}({dtype}device={self.device}) of size {len(self)}]"


class UntypedStorage(_Elements):
    """The bytes behind one or more tensors. Make one from a size or a sequence of bytes."""

    __module__ = "eagergrad"

    def __init__(self, contents: int | Sequence[int] = 0, /, *, device: Any = None) -> None:
        self._allocate(contents, dtypes.uint8, device)
        _untyped[self._storage.born] = self

    @staticmethod
    def from_buffer(
        buffer: Any, byte_order: str | None = None, count: int = -1, offset: int = 0, *, dtype: dtypes.dtype
    ) -> UntypedStorage:
        """A copy of `count` elements of a buffer, whose `byte_order` is "big", "little" or "native"."""
        return raw_bytes.from_buffer(buffer, byte_order, count, offset, dtype).untyped_storage()

    @staticmethod
    def from_file(filename: str, shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """The first bytes of a file. With `shared`, writes reach the file, which is made or grown as needed."""
        return raw_bytes.from_file(filename, shared, nbytes, dtypes.uint8).untyped_storage()

    def new(self) -> UntypedStorage:
        """An empty storage on the same device."""
        return UntypedStorage(device=self.device)

    def byteswap(self, dtype: dtypes.dtype) -> None:
        """Reverse the bytes of each element of this dtype."""
        width = dtype.to_real().itemsize
        if self.nbytes() % width:
            raise RuntimeError(f"the length of data is not a multiple of {width}")
        elements = self._flat.view(-1, width)
        elements.copy_(elements.flip(1))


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

    @classmethod
    def from_buffer(
        cls, buffer: Any, byte_order: str | None = None, count: int = -1, offset: int = 0, *, dtype: Any = None
    ) -> TypedStorage:
        """A copy of `count` elements of a buffer, whose `byte_order` is "big", "little" or "native"."""
        if cls is not TypedStorage and dtype is not None:
            raise RuntimeError("from_buffer: 'dtype' can only be specified in UntypedStorage and TypedStorage")
        dtype = (dtype or settings.get_default_dtype()) if cls is TypedStorage else cls.dtype
        return TypedStorage._of_tensor(raw_bytes.from_buffer(buffer, byte_order, count, offset, dtype))

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, size: int = 0) -> TypedStorage:
        """The first elements of a file, as `UntypedStorage.from_file` gives its bytes."""
        if not isinstance(cls.dtype, dtypes.dtype):
            raise RuntimeError("from_file can only be called on derived classes, such as FloatStorage")
        return TypedStorage._of_tensor(raw_bytes.from_file(filename, shared, size, cls.dtype))

    def pickle_storage_type(self) -> str:
        """The name of its class in checkpoints."""
        if self._unit not in CLASS_NAMES:
            raise KeyError(f"dtype {self._unit} is not recognized")
        return CLASS_NAMES[self._unit]

    def _elements_as(self, unit: dtypes.dtype) -> Any:
        if unit is not self._unit:
            raise RuntimeError(f"Expected a Storage of type {unit} or an UntypedStorage, but got type {self._unit}")
        return super()._elements_as(unit)


class _LegacyClass(type):
    """A class such as `FloatStorage`. It makes and recognises the CPU's typed storages of one dtype."""

    dtype: dtypes.dtype

    def __call__(cls, *contents: Any, wrap_storage: UntypedStorage | None = None, **others: Any) -> TypedStorage:
        if others or len(contents) > 1:
            raise RuntimeError(f"{cls.__name__} received an invalid combination of arguments: give a size or data")
        device = "cpu" if wrap_storage is None else None
        return TypedStorage(*contents, wrap_storage=wrap_storage, dtype=cls.dtype, device=device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype and instance.device.type == "cpu"

    def __repr__(cls) -> str:
        return f"<class 'torch.{cls.__name__}'>"


@functools.cache
def legacy_class(dtype: dtypes.dtype) -> _LegacyClass:
    if dtype not in CLASS_NAMES:
        raise RuntimeError(f"{dtype} has no storage class. Use Tensor.untyped_storage().")
    return _LegacyClass(CLASS_NAMES[dtype], (TypedStorage,), {"dtype": dtype, "__module__": "eagergrad"})


def is_storage(obj: object, /) -> bool:
    """Whether the object is a typed or an untyped storage."""
    return isinstance(obj, _Elements)


class StorageMethods(TensorBase):
    def storage(self) -> TypedStorage:
        """The whole storage that this tensor is a window on, as elements of its dtype."""
        if self._spec.sparse:
            raise NotImplementedError("Cannot access storage of a sparse tensor. Use its indices and values.")
        return TypedStorage._on(self._storage, self.device, self.dtype)

    _typed_storage = storage

    def storage_type(self) -> type:
        """The class, such as `FloatStorage`, that recognises this tensor's storage."""
        return legacy_class(self.dtype)

    def untyped_storage(self) -> UntypedStorage:
        """The whole storage that this tensor is a window on, as bytes."""
        return self.storage().untyped()

    def data_ptr(self) -> int:
        """A number that identifies the first element, or 0 if there is none. It is not an address that can be read."""
        if self._spec.sparse:
            raise RuntimeError("Cannot access data pointer of Tensor that doesn't have storage")
        return _address(self._storage, self.device) + self._offset * self.dtype.itemsize if self._spec.numel else 0

    def is_set_to(self, tensor: TensorBase) -> bool:
        """Whether both tensors have the same storage, offset, sizes and strides."""
        return self._storage is tensor._storage and self._window[:3] == tensor._window[:3]
