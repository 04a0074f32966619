"""The connection among one set of ranks, which runs their collectives in order, on a thread of its own.

A collective is an XLA program over a mesh with one device for each rank. XLA trusts every process to launch the same
program, and would mix up or wait for ever on anything else. So the ranks first exchange a description of what they are
about to launch, in an envelope of a fixed size. Small arrays travel in it too, which saves them a second round trip.
The caller only waits for the thread, so it can give up at a timeout, or be interrupted.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import queue
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from eagergrad._backend.scopes import x64
from eagergrad.distributed import _exit, _programs
from eagergrad.distributed._programs import AXIS

_DESCRIPTION_BYTES = 256
_MOST_BYTES_ENCLOSED = 2**17  # by all ranks together; on loopback, they add a third to the time of a round trip
Route = tuple[int, int]  # the places of a sender and a receiver


class DistError(RuntimeError):
    """The base of the errors of `distributed`."""


class DistBackendError(DistError):
    """A collective failed: the ranks disagreed about it, or one of them was late or gone."""


class DistNetworkError(DistError):
    """The coordinator's address cannot be used."""


class DistStoreError(DistError):
    """The ranks did not all meet in time."""


class Collective(NamedTuple):
    name: str  # the user's call, for errors
    program: _programs.Program
    options: tuple[tuple[str, Any], ...] = ()

    def describe(self, arrays: Sequence[Any]) -> str:
        operands = [_describe(array.dtype, array.shape) for array in arrays]
        return f"{self.name}({', '.join([*operands, *(f'{name}={value}' for name, value in self.options)])})"


@functools.lru_cache(maxsize=4096)
def _describe(dtype: Any, shape: tuple[int, ...]) -> str:
    return f"{dtype}{list(shape)}"


def _encoded(text: str) -> np.ndarray[Any, Any]:
    encoded = text.encode()
    if len(encoded) > _DESCRIPTION_BYTES:
        encoded = encoded[: _DESCRIPTION_BYTES - 16] + b"... (%08x)" % zlib.crc32(encoded)
    return np.frombuffer(encoded.ljust(_DESCRIPTION_BYTES), np.uint8)


def _decoded(row: np.ndarray[Any, Any]) -> str:
    return row[:_DESCRIPTION_BYTES].tobytes().decode(errors="replace").rstrip()


class Channel:
    def __init__(self, ranks: tuple[int, ...], rank: int) -> None:
        self.ranks, self.position = ranks, ranks.index(rank)
        self._room = _MOST_BYTES_ENCLOSED // len(ranks)
        self.meshes: dict[str, Mesh] = {}  # by type of device
        self.failure: DistBackendError | None = None  # after which the ranks are no longer in step
        self._compiled: dict[Any, Any] = {}
        self._jobs: dict[Route | None, queue.SimpleQueue[Any]] = {}

    def connect(self, devices: dict[str, list[Any]]) -> None:
        """Take each rank's device of each type. Their first collective connects them, through the coordinator."""
        self.meshes = {kind: Mesh(np.array(each), (AXIS,)) for kind, each in devices.items()}
        self._compiled = {}
        with _exit.noting_connections():
            for kind in self.meshes:
                self._gather_envelopes("", [], kind)

    def close(self) -> None:
        while self._jobs:
            self._jobs.popitem()[1].put(None)

    def submit(self, job: Callable[[], Any], route: Route | None = None) -> concurrent.futures.Future[Any]:
        """Each route has a thread of its own, so that a rank can receive while it waits to send."""
        if self.failure is not None:
            raise DistBackendError(f"The process group is unusable, since an earlier collective failed: {self.failure}")
        if route not in self._jobs:
            self._jobs[route] = queue.SimpleQueue()
            # An executor's threads are joined at exit, where one that is stuck in a collective would hang the process.
            threading.Thread(target=self._serve, args=(self._jobs[route],), daemon=True).start()
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        _exit.unfinished[future] = self
        self._jobs[route].put((job, future))
        return future

    def wait(self, future: concurrent.futures.Future[Any], name: str, seconds: float) -> Any:
        try:
            return future.result(min(seconds, threading.TIMEOUT_MAX))
        except TimeoutError:
            self.failure = DistBackendError(
                f"Timed out waiting {seconds * 1000:.0f}ms for {name} to complete: not all of the ranks "
                f"{list(self.ranks)} have joined it."
            )
            raise self.failure from None

    def _serve(self, jobs: queue.SimpleQueue[Any]) -> None:
        for job, future in iter(jobs.get, None):
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            del _exit.unfinished[future]
            del job, future  # they hold arrays

    @contextlib.contextmanager
    def _sending(self, name: str) -> Iterator[None]:
        try:
            yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX gives gloo's errors as either
            self.failure = DistBackendError(f"{name} failed, as it does when a rank has ended: {error}")
        if self.failure is not None:  # also if the caller has given up meanwhile
            raise self.failure from None

    def exchange(self, collective: Collective, arrays: Sequence[Any], device_type: str) -> list[jax.Array]:
        """Run a collective, if all the ranks agree on it. Only a submitted job may call this."""
        with self._sending(collective.name):
            is_small = device_type == "cpu" and sum(array.nbytes for array in arrays) <= self._room
            envelopes = self._gather_envelopes(collective.describe(arrays), arrays if is_small else [], "cpu")
            descriptions = list(map(_decoded, envelopes))
            if len(set(descriptions)) > 1:
                calls = "".join(f"\n  rank {r}: {each}" for r, each in zip(self.ranks, descriptions, strict=True))
                raise DistBackendError(f"Detected mismatch between collectives on ranks:{calls}")
            if not is_small:
                return self._launch(collective, arrays, device_type)
        return self._finish_here(collective, arrays, envelopes) if arrays else []

    def carry(self, route: Route, text: str = "", payload: Any = ()) -> tuple[str, np.ndarray[Any, Any]]:
        """Pass a description and some bytes along a route, which returns them at its end. For a submitted job."""
        collective = Collective("A message to one rank", _programs.carry, (("route", route),))
        with self._sending(collective.name):
            (header,) = self._launch(collective, [_encoded(f"{len(payload)} {text}")], "cpu")
            if self.position == route[1]:
                size, text = _decoded(header).split(" ", 1)
                payload = np.zeros(int(size), np.uint8)
            return text, self._launch(collective, [payload], "cpu")[0]

    def result_types(self, collective: Collective, arrays: Sequence[Any]) -> list[Any]:
        function = functools.partial(collective.program, **dict(collective.options))
        with x64(True):
            types = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
            return jax.make_jaxpr(function, axis_env=[(AXIS, len(self.ranks))])(*types).out_avals

    def simulated(self, collective: Collective, *stacks: Any) -> list[Any]:
        """This rank's results, given every rank's arrays as rows: `vmap` stands in for the mesh."""
        mapped = jax.vmap(functools.partial(collective.program, **dict(collective.options)), axis_name=AXIS)
        return [each[self.position] for each in mapped(*stacks)]

    def _gather_envelopes(self, text: str, enclosed: Sequence[Any], device_type: str) -> np.ndarray[Any, Any]:
        """A row of bytes from each rank: a description, and then any arrays. All have one size, whatever they hold."""
        parts = [_encoded(text), *(np.asarray(array).reshape(-1).view(np.uint8) for array in enclosed)]
        own = np.zeros(_DESCRIPTION_BYTES + self._room, np.uint8)
        np.concatenate(parts, out=own[: sum(map(len, parts))])
        return np.asarray(self._launch(Collective("", _programs.all_gather), [own], device_type)[0])

    def _finish_here(self, collective: Collective, arrays: Sequence[Any], envelopes: np.ndarray[Any, Any]) -> list[Any]:
        key = (collective.program, collective.options, None)
        if key not in self._compiled:
            self._compiled[key] = jax.jit(functools.partial(self.simulated, collective))
        stacks, start = [], _DESCRIPTION_BYTES
        for array in arrays:
            columns, start = envelopes[:, start : start + array.nbytes], start + array.nbytes
            stacks.append(columns.copy().view(array.dtype).reshape(len(envelopes), *array.shape))
        with x64(True), jax.default_device(self.meshes["cpu"].devices[self.position]):
            return list(map(np.asarray, self._compiled[key](*stacks)))

    def _launch(self, collective: Collective, arrays: Sequence[Any], device_type: str) -> list[Any]:
        # The ranks' arrays differ. Calling them replicated keeps their shapes, and `shard_map` is told not to check.
        mesh, key = self.meshes[device_type], (collective.program, collective.options, device_type)
        if key not in self._compiled:
            function, spec = functools.partial(collective.program, **dict(collective.options)), PartitionSpec()
            mapped = jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
            self._compiled[key] = jax.jit(mapped, in_shardings=NamedSharding(mesh, spec))
        with x64(True):
            if device_type == "cpu":  # NumPy's views cost no copy, and far less time than assembling JAX's arrays
                return list(map(np.asarray, self._compiled[key](*map(np.asarray, arrays))))
            local, sharding = jax.device_put(arrays, mesh.devices[self.position]), NamedSharding(mesh, PartitionSpec())
            spanning = [jax.make_array_from_single_device_arrays(each.shape, sharding, [each]) for each in local]
            return [result.addressable_data(0).block_until_ready() for result in self._compiled[key](*spanning)]
