"""Values that are kept padded, and the way between them and exact arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eagergrad._backend import devices
from eagergrad._runtime import cache, policy, queue, values
from eagergrad._runtime.call import Call
from eagergrad._runtime.padding import operand
from eagergrad._runtime.values import PADDED, ArrayType, Value


class PaddedValue(Value):
    """It has no array until `complete` cuts one out of `padded`, and is an ordinary value from then on."""

    def __init__(self, padded: Value, type: ArrayType, shape: tuple[int, ...], device: devices.device) -> None:
        super().__init__(None, PADDED)
        self.padded: tuple[Value, ArrayType] | None = padded, type
        self._shape, self._device = shape, device

    def complete(self) -> None:
        if self.padded is not None:
            self.array = queue.resolve(_resized(*self.padded, self._shape, self._device))
            self.flags &= ~PADDED
            self.padded = None


def fitted(value: Value, type: ArrayType, shape: tuple[int, ...], device: devices.device) -> Value:
    """A value of this shape, which starts with the elements of one whose exact type is `type`."""
    if shape == type.shape:
        if value.flags & PADDED:
            queue.resolve(value)
        return value
    value, type = getattr(value, "padded", None) or (value, type)
    return value if type.shape == shape else _resized(value, type, shape, device)


class _Resize(Call):
    trips = 0  # that its arrays have made through the host

    def __init__(self, type: ArrayType, shape: tuple[int, ...], device: devices.device) -> None:
        super().__init__("resize", device, [type], [])
        self._shape = shape

    def function(self, *arguments: Any) -> Sequence[Any]:
        return [operand.resized(arguments[0], self._shape)]


def _resized(value: Value, type: ArrayType, shape: tuple[int, ...], device: devices.device) -> Value:
    """A kernel for this would be compiled for each exact size, so the host does it until one has been earned."""
    key = _Resize, type, shape, device
    call = cache.entries.get(key)
    if call is None:
        cache.insert(key, call := _Resize(type, shape, device))
    call.used = True
    if call.trips >= policy.MOST_RESIZES_ON_HOST or type.nbytes > policy.MOST_BYTES_RESIZED_ON_HOST:
        return queue.submit(call, [value], (), value.flags)[0]
    call.trips += 1
    common = tuple(map(slice, map(min, type.shape, shape)))
    array = np.full(shape, operand.filler(type.dtype))
    array[common] = np.asarray(queue.resolve(value))[common]
    return Value(values.upload(array, device))
