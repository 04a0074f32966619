"""What runs in a worker process."""

from __future__ import annotations

import enum
import gc
import os
import queue
import random
import signal
import socket
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import eagergrad
from eagergrad._core.trace import local
from eagergrad.utils.data._channel import Channel
from eagergrad.utils.data._fetching import Source
from eagergrad.utils.data._messages import Failure, Message, decode, encode

GRACE_SECONDS = 2.0  # for a worker that is no longer wanted to finish its batch


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


class Reply(enum.Enum):
    END_OF_STREAM = enum.auto()


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a worker process: its `id`, `num_workers`, `seed` and own copy of the `dataset`. Otherwise None."""
    return _info


def keep_to_cpu() -> None:
    """If this process or one of its children starts JAX, it leaves the accelerators to the trainer."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    jax.config.update("jax_platforms", "cpu")


def serve(end: socket.socket, info: WorkerInfo, source: Source, init: Callable[[int], Any] | None) -> None:
    """Answer each request, in order, with a batch, a `Failure` or `END_OF_STREAM`, until the trainer hangs up."""
    global _info
    _info = info
    _leave_trainers_state()
    _seed(info)
    channel = Channel(end)
    arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()

    def notify() -> None:
        arrivals.put(None)
        if channel.has_ended:  # the dataset may be stuck, and a trainer that was killed cannot end this process
            time.sleep(GRACE_SECONDS)
            os._exit(1)

    channel.listen(notify)
    responder = _Responder(info.id, source, init)
    while True:
        arrivals.get()
        if channel.has_ended:
            return
        channel.send(responder.reply_to(channel.inbox.popleft()))


def _leave_trainers_state() -> None:
    gc.freeze()  # collecting inherited objects would copy their pages, and run the trainer's finalisers
    # Ctrl-C reaches every process of the terminal, and the trainer decides what follows. Unlike this handler,
    # SIG_IGN would pass to the programs that a dataset runs.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the trainer's handler may save a checkpoint
    keep_to_cpu()
    local.scope = None
    eagergrad.set_default_device(None)
    eagergrad.set_num_threads(1)


def _seed(info: WorkerInfo) -> None:
    random.seed(info.seed)
    eagergrad.manual_seed(info.seed)
    # Given the same seed, NumPy's Mersenne Twister could repeat the numbers of `random`.
    high, low = divmod(info.seed - info.id, 2**32)
    np.random.seed(np.random.SeedSequence([info.id, low, high, 0]).generate_state(4))


class _Responder:
    def __init__(self, worker_id: int, source: Source, init: Callable[[int], Any] | None) -> None:
        self._worker_id, self._source = worker_id, source
        self._epoch: int | None = None
        self._fetch: Callable[[Any], Any] | None = None  # None once a stream has ended
        self._init_failure: Failure | None = None
        try:
            if init is not None:
                init(worker_id)
        except Exception as error:
            self._init_failure = Failure.of(error, worker_id)

    def reply_to(self, request: Message) -> Message:
        try:
            return encode(self._init_failure or self._batch(*decode(request)))
        except Exception as error:
            return encode(Failure.of(error, self._worker_id))

    def _batch(self, epoch: int, indices: Any) -> Any:
        if epoch != self._epoch:
            self._epoch, self._fetch = epoch, None
            self._fetch = self._source.open()
        if self._fetch is not None:
            try:
                return self._fetch(indices)
            except StopIteration:
                if not self._source.is_stream:
                    raise
                self._fetch = None
        return Reply.END_OF_STREAM
