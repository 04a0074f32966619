"""The format before PyTorch 1.6: five pickles in a row, and then each storage as a count and its elements."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from eagergrad.serialization import _names, _outline
from eagergrad.serialization._files import Sink, damaged, length_of, read_exactly

_MAGIC = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_SYSTEM = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}
_COUNT = struct.Struct("<q")


def is_start(start: bytes) -> bool:
    """Pickle protocols 0 and 1 spell the magic number in decimal."""
    return _MAGIC.to_bytes(10, "little") in start or str(_MAGIC).encode() in start


class _Bounded:
    """A file that never allocates more than it has left, whatever length a pickle claims."""

    def __init__(self, file: Any) -> None:
        self._file, self.left = file, length_of(file) - file.tell()

    def read(self, size: int) -> bytes:
        return self._taken(self._file.read(min(size, self.left)))

    def readline(self) -> bytes:
        return self._taken(self._file.readline())

    def _taken(self, data: bytes) -> bytes:
        self.left -= len(data)
        return data


class Reader:
    """Reads the whole checkpoint, and leaves the file at its end, where another one may follow.

    The storages come after the pickle that needs them, and only that pickle says how wide their elements are.
    So it is first followed in outline.
    """

    byteorder = "little"

    def __init__(self, file: Any) -> None:
        self._source = _Bounded(file)
        self.own_devices: dict[str, str] = {}
        self._next_pickle()  # the magic number
        version = self._next_pickle().value
        if version != _VERSION:
            shown = version if type(version) is int else "unreadable"
            raise RuntimeError(f"Invalid protocol version: the checkpoint's is {shown}, and only {_VERSION} is known")
        self._next_pickle()  # describes the writer's machine, on which nothing depends
        start = file.tell()
        widths = _element_sizes(self._next_pickle().persistent_ids)
        size = file.tell() - start
        file.seek(start)
        self.pickled = read_exactly(file, size).tobytes()
        keys = self._next_pickle().value
        if type(keys) is not list or not all(type(key) is str and key in widths for key in keys):
            raise damaged("it lists a storage that its pickle does not describe")
        self._contents = {key: self._next_storage(widths[key]) for key in keys}

    def storage_bytes(self, key: str, size: int) -> np.ndarray[Any, Any]:
        """Hands the bytes over, so that they are freed once they are on their device."""
        contents = self._contents.pop(key, np.empty(0, np.uint8))
        if contents.size != size:
            raise damaged(f"storage {key} should have {size} bytes, but has {contents.size}")
        return contents

    def _next_pickle(self) -> _outline.Outline:
        try:
            return _outline.read(self._source)
        except ValueError as error:
            raise damaged(f"a pickle is truncated or malformed ({error})") from None

    def _next_storage(self, width: int) -> np.ndarray[Any, Any]:
        size = width * _COUNT.unpack(read_exactly(self._source, _COUNT.size).data)[0]
        if not 0 <= size <= self._source.left:
            raise damaged(f"unexpected EOF, as a storage claims {size} bytes and {self._source.left} are left")
        return read_exactly(self._source, size)


def _element_sizes(persistent_ids: list[Any]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for reference in persistent_ids:
        match reference:
            case ("storage", _outline.Global(str(module), str(name)), str(key), *_):
                if f"{module}.{name}" not in _names.STORAGE_CLASSES:
                    raise NotImplementedError(f"The checkpoint needs {module}.{name}, which eagergrad lacks")
                sizes.setdefault(key, _names.STORAGE_CLASSES[f"{module}.{name}"].dtype.itemsize)
    return sizes


def write(
    file: Any, pickled: bytes, storages: Iterable[tuple[str, np.ndarray[Any, Any]]], keys: list[str], protocol: int
) -> None:
    """Write the storages one at a time. They come in the order of their `keys`."""
    sink = Sink(file)
    for header in (_MAGIC, _VERSION, _SYSTEM):
        sink.write(pickle.dumps(header, protocol))
    sink.write(pickled)
    sink.write(pickle.dumps(keys, protocol))
    for _, values in storages:
        sink.write(_COUNT.pack(values.size))
        sink.write(values.astype(values.dtype.newbyteorder("<"), copy=False).view(np.uint8).data)
    sink.flush()
