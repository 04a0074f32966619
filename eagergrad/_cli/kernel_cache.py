"""Upkeep of JAX's cache on disk.

JAX writes an entry in place and never overwrites one, so an entry that a killed process cut short would stay broken.
Its own size limit needs another package, and reads the whole folder at every write.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import itertools
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import jax

MOST_BYTES = 2**29
_MOST_ENTRIES = 20_000  # every run lists them
_WRITES_PER_TRIM = 1000
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_CHECKED_MARK = ".eagergrad-checked"


def _entries(folder: Path) -> list[tuple[str, os.stat_result]]:
    found = []
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        for entry in listing:
            if entry.name.endswith("-cache"):
                with contextlib.suppress(OSError):  # another run has just removed it
                    found.append((entry.path, entry.stat()))
    return found


def _is_broken(contents: bytes) -> bool:
    """JAX compresses with Zstandard if that is installed, and else with zlib. Either notices a missing end."""
    try:
        if contents.startswith(_ZSTANDARD_MAGIC):
            importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "zstandard").decompress(
                contents
            )
        else:
            zlib.decompress(contents)
    except ImportError:
        return False  # it belongs to another environment that shares the folder
    except Exception:  # each compressor has its own class
        return True
    return False


def drop_broken(folder: Path) -> None:
    """Remove the entries that cannot be read, so that JAX writes them again. Each is read once after it changes."""
    mark = folder / _CHECKED_MARK
    with contextlib.suppress(OSError):  # the folder is remote, read-only or not there yet
        checked = mark.stat().st_mtime_ns if mark.exists() else 0
        changed = [(path, status.st_ctime_ns) for path, status in _entries(folder) if status.st_ctime_ns >= checked]
        for path, _ in changed:
            with contextlib.suppress(FileNotFoundError):
                if _is_broken(Path(path).read_bytes()):
                    os.remove(path)
        if changed:
            newest = max(time for _, time in changed)
            mark.touch()
            os.utime(mark, ns=(newest, newest))


def trim(folder: Path, most_bytes: int) -> None:
    """Remove the entries that have gone unused for longest, until the rest fit."""
    latest_first = sorted(_entries(folder), key=lambda each: max(each[1].st_atime, each[1].st_mtime), reverse=True)
    total = 0
    for count, (path, status) in enumerate(latest_first, 1):
        total += status.st_size
        if total > most_bytes or count > _MOST_ENTRIES:
            with contextlib.suppress(OSError):
                os.remove(path)


def keep_within(folder: Path, most_bytes: int) -> None:
    """Trim the folder now and then while this process adds to it, and at its exit if it has."""
    writes = itertools.count()

    def on_event(event: str, **details: Any) -> None:
        if event == "/jax/compilation_cache/cache_misses":  # JAX is about to write an entry
            earlier = next(writes)
            if earlier == 0:
                atexit.register(trim, folder, most_bytes)
            if earlier % _WRITES_PER_TRIM == 0:  # also at the first, since a killed run did not trim at its exit
                trim(folder, most_bytes)

    jax.monitoring.register_event_listener(on_event)
