"""The storages of a checkpoint that is being loaded, and the devices that they go to."""

from __future__ import annotations

import pickle
import sys
from typing import Any, NamedTuple

import numpy as np

from eagergrad import TypedStorage, UntypedStorage
from eagergrad._backend import devices, dtypes
from eagergrad._core import host
from eagergrad._core.storage import Storage
from eagergrad._runtime.values import Value
from eagergrad.serialization import _archive, _legacy, _names


class StorageView(NamedTuple):
    """A part of a storage. Up to PyTorch 0.4, a tensor could lie on one."""

    whole: Any
    start: int


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


class _Unsettled(Value):
    """A storage's elements as they were read, before they have a shape and a device."""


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

    def __init__(self, reader: _archive.Reader | _legacy.Reader, map_location: Any) -> None:
        self._reader, self._map_location = reader, map_location
        self._loaded: dict[str, Any] = {}

    def load(self, reference: Any) -> Any:
        """The object for a persistent id of the pickle."""
        if type(reference) is tuple:  # Python 2's strings are bytes under `encoding="bytes"`
            reference = [each.decode("latin1") if type(each) is bytes else each for each in reference]
        match reference:
            case ("module", type() as cls, _, _):  # the old format has a Module's source code beside its class
                return cls
            case ("storage", _names.StorageClass() as kind, str(key), str(location), count, *view) if is_count(count):
                if key not in self._loaded or not count:  # empty storages of any dtypes may share a key
                    values = self._values(key, kind.dtype, count)
                    self._loaded[key] = self._placed(values, kind, self._location(key, location))
                match view:
                    case [] | [None]:
                        return self._loaded[key]
                    case [(_, start, size)] if is_count(start) and is_count(size) and start + size <= count:
                        return StorageView(self._loaded[key], start)
        raise pickle.UnpicklingError("The checkpoint is damaged: it has a malformed reference to a storage")

    def _location(self, key: str, in_pickle: str) -> str:
        """A TPU's storage is pickled as the CPU's, and goes back to a TPU where there is one."""
        own = self._reader.own_devices.get(key)
        return own if own and devices.available(own.partition(":")[0]) else in_pickle

    def settle_all(self) -> None:
        for storage in self._loaded.values():
            settle(storage)

    def _values(self, key: str, dtype: dtypes.dtype, count: int) -> np.ndarray[Any, Any]:
        contents = self._reader.storage_bytes(key, count * dtype.itemsize)
        if self._reader.byteorder != sys.byteorder:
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
