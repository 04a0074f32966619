"""The storages of a checkpoint that is being loaded, and the devices that they go to."""

from __future__ import annotations

import pickle
import sys
from typing import Any

import numpy as np

from eagergrad import TypedStorage, UntypedStorage
from eagergrad._backend import devices, dtypes
from eagergrad._core import host
from eagergrad._core.storage import Storage
from eagergrad._runtime.values import Value
from eagergrad.serialization import _archive, _names


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


class _Unsettled(Value):
    """A storage's elements as they were read, before they have a shape and a device."""

    def __init__(self, elements: np.ndarray[Any, Any]) -> None:
        self.array = elements


def settle(storage: Any, shape: tuple[int, ...] = (-1,)) -> None:
    """Put a storage's values on its device, if that has not happened yet.

    It waits for the first tensor on it, because kernels are fastest on a storage in its tensor's shape.
    """
    cell = storage._storage
    if isinstance(cell.value, _Unsettled):
        cell.value = host.upload(cell.value.array.reshape(shape), storage.device)._storage.value


def destination(location: str, map_location: Any) -> devices.device:
    """The device for what was saved on `location`, by any `map_location` but a function."""
    if isinstance(map_location, dict):
        return destination(str(map_location.get(location, location)), None)
    if map_location is not None:
        return devices.resolve(map_location)
    try:
        return devices.resolve(location)
    except RuntimeError as error:
        raise RuntimeError(
            f"Attempting to deserialize object on a {location.partition(':')[0].upper()} device. {error}. "
            "Use torch.load with map_location='cpu' to map your storages to the CPU."
        ) from None


class Storages:
    """Reads each record once, so that tensors which shared a storage share it again."""

    def __init__(self, archive: _archive.Reader, map_location: Any) -> None:
        self._archive, self._map_location = archive, map_location
        self._loaded: dict[str, Any] = {}
        order = archive.read("byteorder").tobytes() if "byteorder" in archive else b"little"
        if order not in (b"little", b"big"):
            raise _archive.damaged(f"unknown endianness type {order[:16]!r}")
        self._swaps = order.decode() != sys.byteorder

    def load(self, reference: Any) -> Any:
        """The storage for a persistent id of the pickle."""
        match reference:
            case ("storage" | b"storage", _names.StorageClass() as kind, str(key), str(location), count) if is_count(
                count
            ):
                if key not in self._loaded or not count:  # empty storages of any dtypes may share a key
                    self._loaded[key] = self._placed(self._values(key, kind.dtype, count), kind, location)
                return self._loaded[key]
        raise pickle.UnpicklingError("The checkpoint is damaged: it has a malformed reference to a storage")

    def settle_all(self) -> None:
        for storage in self._loaded.values():
            settle(storage)

    def _values(self, key: str, dtype: dtypes.dtype, count: int) -> np.ndarray[Any, Any]:
        contents = self._archive.read(f"data/{key}", count * dtype.itemsize)
        if self._swaps:
            contents.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
        return contents != 0 if dtype is dtypes.bool_ else contents.view(dtype._numpy)

    def _placed(self, values: Any, kind: _names.StorageClass, location: str) -> Any:
        cls, cell = UntypedStorage if kind is _names.UNTYPED else TypedStorage, Storage(_Unsettled(values))
        if not callable(self._map_location):
            storage = cls._on(cell, destination(location, self._map_location), kind.dtype)
        else:
            chosen = self._map_location(UntypedStorage._on(cell, devices.CPU, dtypes.uint8), location)
            if chosen is None:
                storage = cls._on(cell, destination(location, None), kind.dtype)
            else:
                storage = cls._on(chosen._storage, chosen.device, kind.dtype)
        if not values.size:
            settle(storage)
        return storage
