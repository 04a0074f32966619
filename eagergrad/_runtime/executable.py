"""Compile a function for one set of argument types, and launch it.

Only the executable is kept. A jitted function also keeps its lowered module, which takes four times the memory.
"""

from __future__ import annotations

import collections
import concurrent.futures
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.scopes import x64
from eagergrad._runtime import options, policy, values, workers
from eagergrad._runtime.values import ArrayType, Value

_bytes_in_flight: dict[devices.device, int] = collections.defaultdict(int)


class OutOfMemoryError(RuntimeError):
    """A device, or the host, has no room for a result. Every existing tensor keeps its values."""

    __module__ = "eagergrad"


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("RESOURCE_EXHAUSTED", "Out of memory")
    is_from_xla = isinstance(error, jax.errors.JaxRuntimeError) and any(each in str(error) for each in phrases)
    return is_from_xla or isinstance(error, MemoryError)


class Executable:
    """`function(*arrays, *numbers)`, lowered now and compiled on a worker thread. It donates its first arrays.

    The numbers of each dtype travel as one array, since an argument costs more than reading one inside.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Sequence[Any]],
        arrays: Sequence[ArrayType],
        number_kinds: Sequence[type],
        device: devices.device,
        cpu_options: options.Options,
        donated: int = 0,
    ) -> None:
        places: dict[type, list[int]] = {}
        for place, kind in enumerate(number_kinds):
            places.setdefault(kind, []).append(place)

        def unpacking(*arguments: Any) -> Sequence[Any]:
            numbers: dict[int, Any] = {}
            for packed, own in zip(arguments[len(arrays) :], places.values(), strict=True):
                numbers.update(zip(own, jax.numpy.unstack(packed) if packed.ndim else (packed,), strict=True))
            return function(*arguments[: len(arrays)], *(numbers[place] for place in range(len(number_kinds))))

        unpacking.__name__ = name
        self._packers = [(operator.itemgetter(*own), np.dtype(kind)) for kind, own in places.items()]
        packs = [ArrayType((len(own),) * (len(own) > 1), np.dtype(kind)) for kind, own in places.items()]
        lowered = _lower(unpacking, [*arrays, *packs], device, donated)
        self._job = workers.Job(functools.partial(_compile, lowered, options.accepted(cpu_options, device)))
        self._compiled: Any = None
        self._device, self._donates = device, bool(donated)
        self._most_in_flight = policy.limits(device.type).most_bytes_in_flight
        self._touched_bytes = self._allocated_bytes = 0

    def __call__(self, arrays: list[Any], numbers: Sequence[Any]) -> Sequence[jax.Array]:
        """Call under the runtime's lock. `arrays` is used up."""
        if self._compiled is None:
            self._take_result()
        device = self._device
        for pick, dtype in self._packers:
            packed = np.array(pick(numbers), dtype)
            arrays.append(packed if device.type == "cpu" else _on_device(packed.tobytes(), packed.shape, dtype, device))
        if self._donates and device.type == "cpu" and self._allocated_bytes >= self._most_in_flight:
            np.empty(self._allocated_bytes, np.uint8)  # XLA would run out only after it has deleted the donated arrays
        with x64(True):
            results = self._compiled(*arrays)
        # Waiting bounds what queued launches keep alive. It also makes a large launch, which may run out of memory,
        # fail here, before anything can be overwritten with its results.
        in_flight = _bytes_in_flight[device] = _bytes_in_flight[device] + self._touched_bytes
        if in_flight >= self._most_in_flight and results:
            _bytes_in_flight[device] = 0
            results[0].block_until_ready()
        return results

    def _take_result(self) -> None:
        compiled = self._job.result()
        sizes = compiled.memory_analysis()
        if sizes is not None:
            self._allocated_bytes = sizes.output_size_in_bytes + sizes.temp_size_in_bytes - sizes.alias_size_in_bytes
            self._touched_bytes = self._allocated_bytes + sizes.argument_size_in_bytes
        self._compiled = compiled


def arguments(operands: Sequence[Value]) -> list[Any]:
    """The arrays to launch with. A large NumPy array becomes a JAX array for good, and so is copied only once."""
    arrays = [value.array for value in operands]
    if np.ndarray in map(type, arrays):
        for index, value in enumerate(operands):
            array = value.array
            if type(array) is np.ndarray and array.nbytes > policy.MOST_BYTES_PASSED_AS_NUMPY and not value.flags:
                value.array = values.upload(array, devices.CPU)
            arrays[index] = value.array
    return arrays


@functools.lru_cache(maxsize=4096)
def _on_device(data: bytes, shape: tuple[int, ...], dtype: Any, device: devices.device) -> jax.Array:
    """Most launches of a loop have the numbers that they had before, and so need no transfer."""
    return values.upload(np.frombuffer(data, dtype).reshape(shape), device)


def _lower(function: Callable[..., Any], types: Sequence[ArrayType], device: devices.device, donated: int) -> Any:
    if not jax.sharding.get_abstract_mesh().empty:  # the executable outlives the user's mesh, and a new thread has none
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(_lower_without_mesh, function, types, device, donated).result()
    return _lower_without_mesh(function, types, device, donated)


def _lower_without_mesh(
    function: Callable[..., Any], types: Sequence[ArrayType], device: devices.device, donated: int
) -> Any:
    placement = devices.placement(device)
    sharding = None if placement is None else jax.sharding.make_single_device_sharding(placement)
    abstract = [jax.ShapeDtypeStruct(tuple(shape), dtype, sharding=sharding) for shape, dtype in types]
    with x64(True), jax.default_device(devices.to_jax(device)):
        return jax.jit(function, out_shardings=sharding, donate_argnums=range(donated)).lower(*abstract)


def _compile(lowered: Any, accepted: dict[str, Any]) -> Any:
    with x64(True):
        return lowered.compile(accepted)
