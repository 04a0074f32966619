"""The container: an uncompressed zip file whose records lie in one folder."""

from __future__ import annotations

import contextlib
import errno
import os
import pickle
import secrets
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

ALIGNMENT = 64  # of each record's bytes in the file, so that PyTorch can map them
_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # magic, then the lengths of the name and the extra field
_ZIP64_FROM, _ZIP64_FIELD = 2**30, 20


def damaged(problem: str) -> RuntimeError:
    return RuntimeError(f"The checkpoint is damaged: {problem}")


class Reader:
    """Checks every size against the file's before it allocates, and every record against its checksum."""

    def __init__(self, file: Any) -> None:
        self._file = file
        _check_signature(file)
        self._length = file.seek(0, os.SEEK_END) or file.tell()
        try:
            entries = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error) as error:
            raise damaged(f"failed finding central directory, as in a truncated file ({error})") from None
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise RuntimeError("The zip file is compressed, which torch.save never does. Repack it with `zip -0`.")
        if sum(entry.file_size for entry in entries) > self._length:
            raise damaged(f"its records claim more than the {self._length} bytes of the file")
        folder = entries[0].filename.partition("/")[0] + "/" if entries else ""
        self._entries = {each.filename.removeprefix(folder): each for each in entries}
        if "data.pkl" not in self:
            raise RuntimeError("The zip file is not a checkpoint: it has no data.pkl")
        if "constants.pkl" in self:
            raise RuntimeError("The file is a TorchScript archive, and eagergrad lacks TorchScript")

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str, expected_size: int | None = None) -> np.ndarray[Any, Any]:
        """A record, as a new array of bytes."""
        if name not in self:
            raise damaged(f"failed locating file {name}")
        entry = self._entries[name]
        if expected_size not in (None, entry.file_size):
            raise damaged(f"record {name} should have {expected_size} bytes, but has {entry.file_size}")
        self._seek_contents(entry)
        contents = np.empty(entry.file_size, np.uint8)
        _fill(self._file, contents.data)
        # PyTorch can be told to skip checksums, and then writes zeros.
        if entry.CRC and zlib.crc32(contents.data) != entry.CRC:
            raise damaged(f"record {name} fails its checksum")
        return contents

    def _seek_contents(self, entry: zipfile.ZipInfo) -> None:
        if 0 <= entry.header_offset <= self._length - _LOCAL_HEADER.size:
            header = bytearray(_LOCAL_HEADER.size)
            self._file.seek(entry.header_offset)
            _fill(self._file, memoryview(header))
            magic, *lengths = _LOCAL_HEADER.unpack(header)
            start = entry.header_offset + len(header) + sum(lengths)
            if magic == _MAGIC and start + entry.file_size <= self._length:
                self._file.seek(start)
                return
        raise damaged(f"record {entry.filename} is not where the directory says")


def _check_signature(file: Any) -> None:
    try:
        file.seek(file.tell())
    except (AttributeError, OSError) as error:
        raise type(error)(
            f"{error}. You can only torch.load from a file that is seekable. Read the data into an io.BytesIO first."
        ) from None
    start = file.read(32)
    if not isinstance(start, bytes):
        raise TypeError("load() needs a file that is open in binary mode")
    if not start:
        raise EOFError("The checkpoint is empty")
    if _LEGACY_MAGIC in start:
        raise pickle.UnpicklingError(
            "The checkpoint has the format of PyTorch 1.5 and older, which eagergrad lacks. "
            "Load it and save it again with a current PyTorch."
        )
    if not start.startswith(_MAGIC):
        hint = " It looks like a safetensors file: load it by a path that ends in .safetensors." * (
            start[8:10] == b'{"'
        )
        raise pickle.UnpicklingError(
            f"The file is not a checkpoint: it starts with {start[:16]!r}, unlike a zip.{hint}"
        )


def _fill(file: Any, buffer: memoryview) -> None:
    while len(buffer):
        chunk = file.read(min(len(buffer), 2**24))
        if not chunk:
            raise damaged("it ends in the middle of a record")
        buffer[: len(chunk)] = chunk
        buffer = buffer[len(chunk) :]


class _Sink:
    """Asks of a file only that it can be written to, and counts from where the archive starts."""

    def __init__(self, file: Any) -> None:
        self._file, self._position = file, 0

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while len(rest):
            written = self._file.write(rest)  # a raw file may take only a part
            rest = rest[len(rest) if written is None else written :]
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()


def write(file: Any, records: Iterable[tuple[str, Any]]) -> None:
    """Write (name, bytes) pairs, one at a time. The same records always give the same file."""
    sink: Any = _Sink(file)
    with zipfile.ZipFile(sink, "w") as archive:
        for name, contents in records:
            entry, is_large = zipfile.ZipInfo(f"archive/{name}"), len(contents) >= _ZIP64_FROM
            header = _LOCAL_HEADER.size + len(entry.filename) + 4 + _ZIP64_FIELD * is_large
            padding = -(sink.tell() + header) % ALIGNMENT
            entry.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
            with archive.open(entry, "w", force_zip64=is_large) as record:
                record.write(contents)
            entry.extra = b""  # the directory need not repeat the padding


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise RuntimeError(f"Parent directory {os.path.dirname(path) or folder} does not exist.")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    draft = os.path.join(folder, f".eagergrad-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
