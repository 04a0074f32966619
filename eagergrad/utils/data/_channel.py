"""The connection between the trainer and one worker."""

from __future__ import annotations

import collections
import contextlib
import os
import socket
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from eagergrad.utils.data._messages import Message

_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
_SIZE = np.dtype(np.int64)
_channels: weakref.WeakSet[Channel] = weakref.WeakSet()


class Channel:
    """One end of a socket pair. Nothing is named or mapped, so nothing can outlast the two processes.

    A thread moves what arrives to `inbox`. So neither side's `send` waits for the other's work, and a batch is copied
    while the trainer computes.
    """

    def __init__(self, end: socket.socket) -> None:
        _channels.add(self)
        self._socket = end
        end.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        self._reader: threading.Thread | None = None
        self.inbox: collections.deque[Message] = collections.deque()
        self.has_ended = False

    def listen(self, notify: Callable[[], None]) -> None:
        """Start receiving. The thread calls `notify` after each message, and once the channel has ended."""
        reader = threading.Thread(target=self._read, args=(notify,), name="eagergrad-loader", daemon=True)
        reader.start()
        self._reader = reader

    def send(self, message: Message) -> None:
        """Does nothing if the other side has gone, which `has_ended` reports."""
        sizes = np.array([len(message), *map(len, message)], _SIZE)
        with contextlib.suppress(ConnectionError):
            for part in (sizes.tobytes() + message[0], *message[1:]):
                self._socket.sendall(part, _NO_SIGPIPE)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        # The garbage collector may call this in any thread, the reader included.
        if self._reader is not None and self._reader is not threading.current_thread():
            self._reader.join()
        self._socket.close()
        self.inbox.clear()

    def _read(self, notify: Callable[[], None]) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    sizes = self._receive_sizes(*self._receive_sizes(1))
                    self.inbox.append([self._receive(size) for size in sizes])
                    notify()
        finally:
            self.has_ended = True
            notify()

    def _receive_sizes(self, count: int) -> list[int]:
        return self._receive(count * _SIZE.itemsize).view(_SIZE).tolist()

    def _receive(self, size: int) -> np.ndarray[Any, Any]:
        memory = np.empty(size, np.uint8)
        rest = memory.data
        while rest:
            # In one call if possible: after each, this thread has to wait for the GIL.
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if not count:
                raise EOFError
            rest = rest[count:]
        return memory


def _drop_inherited() -> None:
    """A process learns that the other has died when its end closes, which a copy in a child would prevent."""
    for channel in _channels:
        channel._socket.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited)
