"""Streams and events.

XLA runs a device's kernels in the order of their launches, and puts copies on streams of its own. That order satisfies
every wait that a program could ask for, so all of a device's streams stand for it, and no wait has anything to do.
"""

from __future__ import annotations

import concurrent.futures
import functools
import itertools
import threading
import time
from typing import Any, Self

import jax

from eagergrad._backend import devices, value_checks
from eagergrad._runtime import forks, queue
from eagergrad.backends._platform import Platform, Which

_stream_ids = itertools.count(1)


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams: dict[devices.device, Any] = {}


_current = _Current()


@functools.cache
def _marker_kernel(target: Any) -> Any:
    return jax.jit(lambda: False, out_shardings=jax.sharding.make_single_device_sharding(target)).lower().compile()


def _marker(device: devices.device) -> jax.Array:
    """An array that is ready once the device has done all its work so far."""
    forks.check_xla(f"An event on {device}")
    queue.flush()
    return _marker_kernel(devices.to_jax(device))()


@functools.cache
def _timekeeper() -> concurrent.futures.Executor:
    """One thread, so that events get their times in order."""
    return concurrent.futures.ThreadPoolExecutor(1, "eagergrad-events")


def _time_when_ready(marker: jax.Array) -> float:
    marker.block_until_ready()
    return time.perf_counter()


class Event:
    """A point in a device's queue. `blocking` and `external` are only performance hints."""

    _platform: Platform

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False, external: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("eagergrad lacks events that are shared between processes")
        self._platform.resolve()
        self.device: devices.device | None = None
        self._is_timed = enable_timing
        self._marker: Any = None
        self._seconds: concurrent.futures.Future[float] | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the work so far on the stream's device, or on the current one. It does not wait for that work."""
        device = self._platform.resolve() if stream is None else stream.device
        if self.device not in (None, device):
            raise RuntimeError(f"Event device {self.device} does not match recording stream's device {device}.")
        self.device, self._marker = device, _marker(device)
        if self._is_timed:
            self._seconds = _timekeeper().submit(_time_when_ready, self._marker)

    def query(self) -> bool:
        """Whether the marked work is done."""
        return self._marker is None or self._marker.is_ready()

    def synchronize(self) -> None:
        """Wait for the marked work, and raise any error that it found in its values."""
        if self._marker is not None:
            self._marker.block_until_ready()
            value_checks.raise_finished()

    def wait(self, stream: Stream | None = None) -> None:
        """Have a stream's later work follow the marked work, as it does anyway."""

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another, by the host's clock. It waits for both."""
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._seconds is None or end_event._seconds is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return 1000 * (end_event._seconds.result() - self._seconds.result())


class Stream:
    """A name for a device's one queue, and a block in which it is current. `priority` is only a performance hint."""

    _platform: Platform
    _event_class: type[Event]

    def __init__(self, device: Which = None, priority: int = 0) -> None:
        self.device, self.priority, self.stream_id = self._platform.resolve(device), priority, next(_stream_ids)
        self.device_index = self.device.index
        self._blocks: list[StreamContext] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and (self.device, self.stream_id) == (other.device, other.stream_id)

    def __hash__(self) -> int:
        return hash((self.device, self.stream_id))

    def __repr__(self) -> str:
        return f"<torch.{self.device.type}.Stream device={self.device} stream_id={self.stream_id}>"

    def __enter__(self) -> Self:
        self._blocks.append(StreamContext(self))
        self._blocks[-1].__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks.pop().__exit__()

    def record_event(self, event: Event | None = None) -> Event:
        """Record an event, by default a new one, and return it."""
        event = self._event_class() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Have later work follow an event, as it does anyway."""

    def wait_stream(self, stream: Stream) -> None:
        """Have later work follow another stream's work so far, as it does anyway."""

    def query(self) -> bool:
        """Whether the device has finished all its work."""
        queue.flush()
        target = devices.to_jax(self.device)
        return all(array.is_ready() for array in jax.live_arrays(target.platform) if target in array.devices())

    def synchronize(self) -> None:
        """Wait for all the device's work."""
        self._platform.synchronize(self.device)

    @classmethod
    def _default(cls, device: Which = None) -> Self:
        """The stream that is current on a device until another is set."""
        stream = cls(device)
        stream.stream_id = 0
        return stream

    @classmethod
    def _current(cls, device: Which = None) -> Self:
        """This thread's current stream on a device."""
        return _current.streams.get(cls._platform.resolve(device)) or cls._default(device)


def set_stream(stream: Stream | None) -> None:
    """Make a stream, and its device, current in this thread."""
    if stream is not None:
        _current.streams[stream.device] = stream
        devices.set_current(stream.device)


class StreamContext:
    """A block in which a stream, and its device, are current in this thread. None changes nothing."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[Stream, ...]] = []

    def __enter__(self) -> None:
        stream = self.stream
        self._previous.append(() if stream is None else (stream._current(stream.device), stream._current()))
        set_stream(stream)

    def __exit__(self, *exception: object) -> None:
        for previous in self._previous.pop():  # the device that was current comes last, and so is current again
            set_stream(previous)


def stream(stream: Stream | None) -> StreamContext:
    """A block in which a stream, and its device, are current in this thread. None changes nothing."""
    return StreamContext(stream)
