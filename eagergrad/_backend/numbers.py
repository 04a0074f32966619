"""Python numbers as run-time arguments of kernels, so that a new value never compiles anything."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.scopes import x64

Number = bool | int | float | complex
KINDS = frozenset((bool, int, float, complex))
_CAPACITY = 4096
_NEGATIVE_ZERO = object()  # -0.0 == 0.0, so it needs a key of its own
_KIND_OF_CODE = {"b": bool, "i": int, "u": int, "f": float, "V": float, "c": complex}


def normalize(value: object) -> tuple[type, Any] | None:
    """The Python type and value of something that acts as a number, or None.

    A 0-dim JAX array counts, so that a traced program can take a learning rate as an input.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, jax.Array):
        return (_KIND_OF_CODE[value.dtype.kind], value) if value.ndim == 0 else None
    kinds: tuple[Any, ...] = (bool, int, float, complex)
    return next(((kind, kind(value)) for kind in kinds if isinstance(value, kind)), None)


class DeviceNumbers:
    """Numbers of one type, kept on one device: passing such an array costs a tenth of passing the number."""

    __slots__ = ("_arrays", "_upload", "type")

    def __init__(self, device: devices.device, kind: type) -> None:
        self.type = jax.ShapeDtypeStruct((), np.dtype(kind), weak_type=kind is not bool)
        self._arrays: dict[object, jax.Array] = {}
        target = devices.placement(device)
        placed: dict[str, Any] = (
            {} if target is None else {"out_shardings": jax.sharding.make_single_device_sharding(target)}
        )
        self._upload = jax.jit(lambda number: number, **placed)  # several times faster than device_put

    def get(self, number: Any) -> jax.Array:
        kind = type(number)
        if kind is not float and kind is not int:
            return number
        key = number if number or kind is int or math.copysign(1, number) > 0 else _NEGATIVE_ZERO
        array = self._arrays.get(key)
        if array is None:
            with x64(True):
                array = self._upload(number)
            if not isinstance(array, jax.core.Tracer):
                if len(self._arrays) >= _CAPACITY:
                    self._arrays.clear()
                self._arrays[key] = array
        return array


@functools.cache
def on_device(device: devices.device, kind: type) -> DeviceNumbers:
    """One table per type, because 1 and 1.0 are the same key."""
    return DeviceNumbers(device, kind)
