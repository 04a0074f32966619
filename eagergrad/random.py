"""Seeding, saving and restoring the default random streams."""

import contextlib as _contextlib
from collections import abc as _abc

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad._core import random as _random
from eagergrad._core.random import default_generator
from eagergrad._ops.creation.seeding import get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = ["default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


@_contextlib.contextmanager
def fork_rng(
    devices: _abc.Iterable[_devices.DeviceLike] | None = None, enabled: bool = True, *, device_type: str | None = None
) -> _abc.Iterator[None]:
    """When the block ends, put back the random streams of the CPU and of these accelerators, by default all of them."""
    if not enabled or device_type == "meta":
        yield
        return
    named = [_devices.device(device_type, e) if device_type and isinstance(e, int) else e for e in devices or ()]
    chosen = {default_generator, *(_random.default_for(_devices.resolve(each)) for each in named)}
    before = _random.default_positions()
    try:
        yield
    finally:
        kept = {} if devices is None else _random.default_positions()
        _random.return_to(before | {each: now for each, now in kept.items() if each not in chosen})


_lazy.attach(globals())
