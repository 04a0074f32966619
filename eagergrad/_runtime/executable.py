"""Compile a function for one set of argument types, and launch it.

Only the executable is kept. A jitted function also keeps its lowered module, which takes four times the memory.
"""

from __future__ import annotations

import concurrent.futures
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.numbers import Number
from eagergrad._backend.scopes import x64
from eagergrad._runtime import heap, options, policy, values, workers
from eagergrad._runtime.mixed_numbers import AsFloats
from eagergrad._runtime.values import Array, ArrayType, Value

_array_of = operator.attrgetter("array")
_bytes_in_flight = 0  # that launches on the CPU have touched since one was last waited for
_latest: jax.Array | None = None  # a result of the last of them, if they are too many for another to start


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
        self._as_floats = AsFloats(number_kinds) if device.type != "cpu" and len(set(number_kinds)) > 1 else None
        if self._as_floats is not None:
            function, number_kinds = self._as_floats.decoding(function), [float] * self._as_floats.count
        places: dict[type, list[int]] = {}
        for place, kind in enumerate(number_kinds):
            places.setdefault(kind, []).append(place)

        def unpacking(*arguments: Any) -> Sequence[Any]:
            numbers: dict[int, jax.Array] = {}
            for packed, own in zip(arguments[len(arrays) :], places.values(), strict=True):
                numbers.update(zip(own, jax.numpy.unstack(packed) if packed.ndim else (packed,), strict=True))
            return function(*arguments[: len(arrays)], *(numbers[place] for place in range(len(number_kinds))))

        unpacking.__name__ = name
        self._packs = [_Pack(own, kind, device) for kind, own in places.items()]
        lowered = _lower(unpacking, [*arrays, *(pack.type for pack in self._packs)], device, donated)
        self._job = workers.Job(functools.partial(_compile, lowered, options.accepted(cpu_options, device)))
        self._compiled: jax.stages.Compiled | None = None
        self._is_on_cpu = device.type == "cpu"
        self._touched_bytes = self._allocated_bytes = 0  # an accelerator allocates as it launches, and so counts none

    def __call__(self, arrays: list[Array], numbers: Sequence[Number]) -> Sequence[jax.Array]:
        """Call under the runtime's lock. `arrays` is used up."""
        global _bytes_in_flight, _latest
        compiled = self._compiled or self._take_result()
        if self._as_floats is not None:
            numbers = self._as_floats.encode(numbers)
        for pack in self._packs:
            arrays.append(pack.of(numbers))
        if _latest is not None:
            wait_for_room()
        if self._allocated_bytes >= policy.HUGE_BYTES:
            heap.reserve(self._allocated_bytes)  # XLA would run out only after it has deleted the donated arrays
        with x64(True):
            results = compiled(*arrays)
        _bytes_in_flight += self._touched_bytes
        if _bytes_in_flight >= policy.MOST_BYTES_IN_FLIGHT and self._is_on_cpu and results:
            _latest = results[0]
            # A large launch may run out of memory. It must fail here, before its results can overwrite anything.
            if self._allocated_bytes >= policy.MOST_BYTES_IN_FLIGHT:
                wait_for_room()
        return results

    def _take_result(self) -> jax.stages.Compiled:
        compiled = self._job.result()
        sizes = compiled.memory_analysis() if self._is_on_cpu else None
        if sizes is not None:
            self._allocated_bytes = sizes.output_size_in_bytes + sizes.temp_size_in_bytes - sizes.alias_size_in_bytes
            self._touched_bytes = self._allocated_bytes + sizes.argument_size_in_bytes
        self._compiled = compiled
        return compiled


def wait_for_room() -> None:
    """Bound what the CPU's queued launches keep alive. Waiting only when the next is ready keeps Python running."""
    global _bytes_in_flight, _latest
    if _latest is not None:
        latest, traffic, _latest, _bytes_in_flight = _latest, _bytes_in_flight, None, 0
        if not latest.is_deleted():
            latest.block_until_ready()
        heap.bound_retained_memory(traffic)


def arguments(operands: Sequence[Value]) -> list[Array]:
    """The arrays to launch with. A NumPy array that is large, or keeps being read, becomes a JAX array for good."""
    arrays = list(map(_array_of, operands))
    if np.ndarray in map(type, arrays):
        for index, value in enumerate(operands):
            if type(value.array) is np.ndarray:
                value.copies += 1
                if value.copies > policy.MOST_COPIES or value.array.nbytes > policy.MOST_BYTES_PASSED_AS_NUMPY:
                    value.array = values.upload(value.array, devices.CPU)
            arrays[index] = value.array
    return arrays


class _Pack:
    """A launch's numbers of one kind. Most launches of a loop repeat earlier ones, which are then on the device."""

    def __init__(self, places: Sequence[int], kind: type, device: devices.device) -> None:
        self.type = ArrayType((len(places),) * (len(places) > 1), np.dtype(kind))
        self._pick, self._device = operator.itemgetter(*places), device
        self._known: dict[Any, Any] = {}  # the array, or how often the numbers have been seen

    def of(self, numbers: Sequence[Number]) -> Array:
        own = self._pick(numbers)
        # As floats, -0.0 would pass for 0.0.
        key = own if self.type.dtype.kind in "biu" else np.array(own, self.type.dtype).tobytes()
        known = self._known.get(key, 0)
        if type(known) is not int:
            return known
        if len(self._known) >= policy.MOST_KNOWN_NUMBERS:
            self._known.clear()
        packed = np.array(own, self.type.dtype)
        self._known[key] = values.upload(packed, self._device) if known >= policy.MOST_COPIES else known + 1
        return packed


def _lower(
    function: Callable[..., Any], types: Sequence[ArrayType], device: devices.device, donated: int
) -> jax.stages.Lowered:
    if not jax.sharding.get_abstract_mesh().empty:  # the executable outlives the user's mesh, and a new thread has none
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(_lower_without_mesh, function, types, device, donated).result()
    return _lower_without_mesh(function, types, device, donated)


def _lower_without_mesh(
    function: Callable[..., Any], types: Sequence[ArrayType], device: devices.device, donated: int
) -> jax.stages.Lowered:
    placement = devices.placement(device)
    sharding = None if placement is None else jax.sharding.make_single_device_sharding(placement)
    abstract = [jax.ShapeDtypeStruct(tuple(shape), dtype, sharding=sharding) for shape, dtype in types]
    with x64(True), jax.default_device(devices.to_jax(device)):
        return jax.jit(function, out_shardings=sharding, donate_argnums=range(donated)).lower(*abstract)


def _compile(lowered: jax.stages.Lowered, accepted: dict[str, Any]) -> jax.stages.Compiled:
    with x64(True):
        return lowered.compile(accepted)
