"""Let a process end while one of its threads still waits for another rank.

If that thread returned from XLA while Python was shutting down, the process would abort. XLA cannot cancel a
collective, but it fails one whose connections are closed. So they are, and the thread returns in time.
"""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import os
import socket
import stat
from collections.abc import Iterator
from typing import Any

_SECONDS_TO_FINISH = 1

unfinished: dict[concurrent.futures.Future[Any], Any] = {}  # every job that has been submitted, with its channel
_connections: set[tuple[int, int]] = set()


def _open_sockets() -> set[tuple[int, int]]:
    """Their descriptors, each with the inode that tells whether it has been reused."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                found.add((descriptor, status.st_ino))
    return found


@contextlib.contextmanager
def noting_connections() -> Iterator[None]:
    before = _open_sockets()
    yield
    _connections.update(_open_sockets() - before)


@atexit.register
def _hang_up() -> None:
    if concurrent.futures.wait(list(unfinished), _SECONDS_TO_FINISH).not_done:
        for descriptor, _ in _connections & _open_sockets():
            with contextlib.suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
                connection.shutdown(socket.SHUT_RDWR)
        concurrent.futures.wait(list(unfinished), _SECONDS_TO_FINISH)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=unfinished.clear)  # the connections are the parent's too
