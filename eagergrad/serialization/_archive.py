"""The format since PyTorch 1.6: a zip file whose records lie in one folder."""

from __future__ import annotations

import json
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from eagergrad.serialization._files import Sink, damaged, length_of, read_exactly

MAGIC = b"PK\x03\x04"
_ALIGNMENT = 64  # of each record's bytes in the file, so that PyTorch can map them
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # magic, then the lengths of the name and the extra field
_ZIP64_FROM, _ZIP64_FIELD = 2**30, 20
_KNOWN_VERSIONS = range(1, 11)
_BEST_DEFLATE_RATIO = 1032
_ENCRYPTED = 1
_DEVICES_RECORD = ".eagergrad/devices"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError, struct.error)


class Reader:
    """Checks every size against the file's before it allocates, and every record against its checksum."""

    def __init__(self, file: Any) -> None:
        self._file, self._length = file, length_of(file)
        try:
            self._zip = zipfile.ZipFile(file)
        except _ZIP_ERRORS as error:
            raise damaged(f"failed finding central directory, as in a truncated file ({error})") from None
        if sum(map(_least_stored_size, self._zip.infolist())) > self._length:
            raise damaged(f"its records claim more than the {self._length} bytes of the file")
        self._entries = _in_checkpoints_folder(self._zip.infolist())
        if "constants.pkl" in self._entries:
            raise RuntimeError("The file is a TorchScript archive, and eagergrad lacks TorchScript")
        self._check_version()
        self.byteorder = self._text("byteorder", "little")
        if self.byteorder not in ("little", "big"):
            raise damaged(f"unknown endianness type {self.byteorder[:16]!r}")
        self.own_devices = self._own_devices()
        self.pickled = self._read("data.pkl").tobytes()

    def storage_bytes(self, key: str, size: int) -> np.ndarray[Any, Any]:
        return self._read(f"data/{key}", size)

    def _text(self, name: str, default: str) -> str:
        return self._read(name).tobytes().decode(errors="replace") if name in self._entries else default

    def _check_version(self) -> None:
        version = self._text(".data/version", self._text("version", "1")).strip()
        if not (version.isdecimal() and len(version) < 20):
            raise damaged(f"Couldn't parse the version {version[:20]!r}")
        if int(version) not in _KNOWN_VERSIONS:
            end, known = ("maximum", _KNOWN_VERSIONS[-1]) if int(version) else ("minimum", _KNOWN_VERSIONS[0])
            raise RuntimeError(
                f"The checkpoint has version {version}, but the {end} supported version for reading is {known}"
            )

    def _own_devices(self) -> dict[str, str]:
        try:
            return {key: str(name) for key, name in json.loads(self._text(_DEVICES_RECORD, "{}")).items()}
        except (ValueError, AttributeError):
            raise damaged(f"record {_DEVICES_RECORD} is malformed") from None

    def _read(self, name: str, expected_size: int | None = None) -> np.ndarray[Any, Any]:
        if name not in self._entries:
            raise damaged(f"failed locating file {name}")
        entry = self._entries[name]
        if expected_size not in (None, entry.file_size):
            raise damaged(f"record {name} should have {expected_size} bytes, but has {entry.file_size}")
        if entry.flag_bits & _ENCRYPTED:
            raise RuntimeError(f"The checkpoint's record {name} is encrypted. Zip it again without a password.")
        self._seek_contents(entry)
        contents = self._inflate(entry) if entry.compress_type else read_exactly(self._file, entry.file_size)
        # PyTorch can be told to skip checksums, and then writes zeros.
        if entry.CRC and zlib.crc32(contents.data) != entry.CRC:
            raise damaged(f"record {name} fails its checksum")
        return contents

    def _inflate(self, entry: zipfile.ZipInfo) -> np.ndarray[Any, Any]:
        if entry.compress_type != zipfile.ZIP_DEFLATED:
            method = zipfile.compressor_names.get(entry.compress_type, "an unknown method")  # type: ignore[attr-defined]
            raise RuntimeError(f"The checkpoint is compressed with {method}. Zip it again with deflate, the default.")
        try:
            with self._zip.open(entry) as record:
                return read_exactly(record, entry.file_size)
        except _ZIP_ERRORS as error:
            raise damaged(f"record {entry.filename} cannot be decompressed ({error})") from None

    def _seek_contents(self, entry: zipfile.ZipInfo) -> None:
        if 0 <= entry.header_offset <= self._length - _LOCAL_HEADER.size:
            self._file.seek(entry.header_offset)
            magic, *lengths = _LOCAL_HEADER.unpack(read_exactly(self._file, _LOCAL_HEADER.size).data)
            start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
            if magic == MAGIC and start + _least_stored_size(entry) <= self._length:
                self._file.seek(start)
                return
        raise damaged(f"record {entry.filename} is not where the directory says")


def _least_stored_size(entry: zipfile.ZipInfo) -> int:
    if entry.compress_type == zipfile.ZIP_DEFLATED:
        return max(entry.compress_size, entry.file_size // _BEST_DEFLATE_RATIO)
    return entry.compress_size if entry.compress_type else entry.file_size


def _in_checkpoints_folder(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """The records by name. A tool that zips them again may move their folder, and add files beside it."""
    paths = {"/" + entry.filename.replace("\\", "/"): entry for entry in entries}
    folders = [path.removesuffix("data.pkl") for path in paths if path.endswith("/data.pkl")]
    if not folders:
        inner = next((path[1:] for path in paths if path.endswith((".pt", ".pth", ".ckpt", ".bin"))), None)
        raise RuntimeError(
            "The zip file is not a checkpoint: it has no data.pkl" + (f". Unzip it and load {inner}" if inner else "")
        )
    outermost = min(folders, key=len)
    if not all(folder.startswith(outermost) for folder in folders):
        raise RuntimeError(f"The zip file holds several checkpoints: {', '.join(each[1:] for each in folders)}")
    return {path.removeprefix(outermost): entry for path, entry in paths.items() if path.startswith(outermost)}


def _records(
    pickled: bytes, storages: Iterable[tuple[str, np.ndarray[Any, Any]]], own_devices: dict[str, str]
) -> Iterator[tuple[str, Any]]:
    yield "data.pkl", pickled
    yield ".storage_alignment", str(_ALIGNMENT).encode()
    yield "byteorder", sys.byteorder.encode()
    if own_devices:
        yield _DEVICES_RECORD, json.dumps(own_devices).encode()
    for key, values in storages:
        yield f"data/{key}", values.view(np.uint8).data
    yield "version", b"3\n"


def write(
    file: Any, pickled: bytes, storages: Iterable[tuple[str, np.ndarray[Any, Any]]], own_devices: dict[str, str]
) -> None:
    """Write the storages one at a time. The same contents always give the same file.

    own_devices: by key, where those storages were whose device PyTorch has no name for.
    """
    sink: Any = Sink(file)
    with zipfile.ZipFile(sink, "w") as archive:
        for name, contents in _records(pickled, storages, own_devices):
            entry, is_large = zipfile.ZipInfo(f"archive/{name}"), len(contents) >= _ZIP64_FROM
            header = _LOCAL_HEADER.size + len(entry.filename) + 4 + _ZIP64_FIELD * is_large
            padding = -(sink.tell() + header) % _ALIGNMENT
            entry.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
            with archive.open(entry, "w", force_zip64=is_large) as record:
                record.write(contents)
            entry.extra = b""  # the directory need not repeat the padding
