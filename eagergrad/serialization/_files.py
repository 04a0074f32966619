"""Reading and writing bytes, whatever the checkpoint's format."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from eagergrad._core import host


def damaged(problem: str) -> RuntimeError:
    return RuntimeError(f"The checkpoint is damaged: {problem}")


def length_of(file: Any) -> int:
    position = file.tell()
    length = file.seek(0, os.SEEK_END) or file.tell()
    file.seek(position)
    return length


def read_exactly(file: Any, size: int) -> np.ndarray[Any, Any]:
    """The next bytes, as a new array. The caller has checked that the file is long enough to hold them."""
    contents = host.aligned_bytes(size)
    rest = contents.data
    while len(rest):
        chunk = file.read(min(len(rest), 2**24))
        if not chunk:
            raise damaged("it ends in the middle of a record")
        rest[: len(chunk)] = chunk
        rest = rest[len(chunk) :]
    return contents


class Sink:
    """Asks of a file only that it can be written to, and counts from where the checkpoint starts."""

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


def replacing(path: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A file for the new contents of `path`, whose old contents stay until the new ones are complete."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.exists(path):
        if not os.path.isdir(folder):
            raise RuntimeError(f"Parent directory {os.path.dirname(path) or folder} does not exist.")
        return _renaming(path)
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device
        return open(path, "wb")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    # A rename would give the name a new file, and leave the old one to whoever has it open or has linked to it.
    if not status.st_size:
        return _filling(path)
    if not os.access(folder, os.W_OK):
        return _overwriting(path, None)
    return _overwriting(path, folder) if status.st_nlink != 1 or _is_open_for_writing(status) else _renaming(path)


def _is_open_for_writing(status: os.stat_result) -> bool:
    for descriptor in glob.glob("/dev/fd/*"):
        with contextlib.suppress(OSError):  # closed since it was listed
            is_same_file = os.path.samestat(os.fstat(int(os.path.basename(descriptor))), status)
            if is_same_file and os.lstat(descriptor).st_mode & stat.S_IWUSR:
                return True
    return False


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextlib.contextmanager
def _renaming(path: str) -> Iterator[IO[bytes]]:
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".eagergrad-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            yield file
            _sync(file)
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)


@contextlib.contextmanager
def _filling(empty_path: str) -> Iterator[IO[bytes]]:
    try:
        with open(empty_path, "wb") as file:
            yield file
            _sync(file)
    except BaseException:
        os.truncate(empty_path, 0)
        raise


@contextlib.contextmanager
def _overwriting(path: str, draft_folder: str | None) -> Iterator[IO[bytes]]:
    descriptor, draft = tempfile.mkstemp(".tmp", ".eagergrad-", draft_folder)
    try:
        with open(descriptor, "wb") as file:
            yield file
            _sync(file)
    except BaseException:
        os.remove(draft)
        raise
    try:
        with open(draft, "rb") as source, open(path, "r+b") as target:
            shutil.copyfileobj(source, target)
            target.truncate()
            _sync(target)
    except BaseException as error:
        error.add_note(f"{path} may be half written. The complete checkpoint is {draft}")
        raise
    os.remove(draft)
