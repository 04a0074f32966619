"""What `cpu`, `cuda`, `accelerator` and their kin can say about one type of device."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from eagergrad._backend import devices, value_checks
from eagergrad._backend.devices import device as Device
from eagergrad._core import random
from eagergrad._runtime import queue

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

Which = devices.DeviceLike | None


class Platform:
    """The functions that those modules share. The type is a function, because finding it starts JAX's backends."""

    def __init__(self, device_type: Callable[[], str]) -> None:
        self._type = device_type

    def resolve(self, device: Which = None) -> Device:
        """An existing device of this type, from an index or a name. By default it is the current one."""
        name = self._type()
        wanted = Device(name, device) if device is None or isinstance(device, int) else Device(device)
        if wanted.type != name:
            raise ValueError(f"Expected a {name} device, but got: {device}")
        return devices.resolve(wanted)

    def device_count(self) -> int:
        """How many such devices JAX finds for this process."""
        return len(devices.available(self._type()))

    def is_available(self) -> bool:
        """Whether JAX finds such a device."""
        return self.device_count() > 0

    def init(self) -> None:
        """Start the devices now, and not at their first use."""
        self.resolve()

    def current_device(self) -> int:
        """The index that a device without one stands for, in this thread."""
        return self.resolve().index or 0

    def set_device(self, device: devices.DeviceLike) -> None:
        """Make a device this thread's current one. A negative index changes nothing."""
        if not (isinstance(device, int) and device < 0):
            devices.set_current(self.resolve(device))

    def synchronize(self, device: Which = None) -> None:
        """Wait for the device's queued kernels, and raise any error that they found in their values."""
        queue.synchronize(self.resolve(device))
        value_checks.raise_pending()

    def empty_cache(self) -> None:
        """A performance hint without effect here: JAX keeps its memory pool."""

    def generator(self, device: Which = None) -> random.Generator:
        return random.default_for(self.resolve(device))

    def manual_seed(self, seed: int) -> None:
        """Restart the current device's random stream, if there is such a device."""
        if self.is_available():
            self.generator().manual_seed(int(seed))

    def manual_seed_all(self, seed: int) -> None:
        """Restart the random stream of each such device."""
        for index in range(self.device_count()):
            self.generator(index).manual_seed(int(seed))

    def seed(self) -> None:
        """`manual_seed` with an unpredictable seed."""
        if self.is_available():
            self.generator().seed()

    def seed_all(self) -> None:
        """`manual_seed_all` with one unpredictable seed."""
        self.manual_seed_all(random.Generator().seed())

    def initial_seed(self) -> int:
        """The seed of the current device's random stream."""
        return self.generator().initial_seed()

    def get_rng_state(self, device: Which = None) -> Tensor:
        """The position in a device's random stream, as a uint8 tensor on the CPU."""
        return self.generator(device).get_state()

    def get_rng_state_all(self) -> list[Any]:
        """`get_rng_state` for each device."""
        return [self.get_rng_state(index) for index in range(self.device_count())]

    def set_rng_state(self, new_state: Any, device: Which = None) -> None:
        """Return a device's random stream to a position that `get_rng_state` gave, if there is such a device."""
        if self.is_available():
            self.generator(device).set_state(new_state)

    def set_rng_state_all(self, new_states: Any) -> None:
        """`set_rng_state` for each device."""
        for index, state in enumerate(new_states):
            self.set_rng_state(state, index)


class DeviceBlock:
    """A block in which a device is this thread's current one. None, or a negative index, changes nothing."""

    _platform: Platform

    def __init__(self, device: Which) -> None:
        is_none = device is None or (isinstance(device, int) and device < 0)
        self.idx = -1 if is_none else self._platform.resolve(device).index or 0
        self._previous: list[int] = []

    def __enter__(self) -> None:
        self._previous.append(-1 if self.idx < 0 else self._platform.current_device())
        self._platform.set_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        self._platform.set_device(self._previous.pop())
