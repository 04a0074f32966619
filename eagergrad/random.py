"""Seeding, saving and restoring the default random stream."""

import contextlib as _contextlib
from collections import abc as _abc

from eagergrad import _lazy
from eagergrad._core.random import default_generator
from eagergrad._ops.creation.seeding import get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = ["default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


@_contextlib.contextmanager
def fork_rng(devices: object = None, enabled: bool = True, *, device_type: str | None = None) -> _abc.Iterator[None]:
    """Put the default random stream back where it was when the block ends.

    One stream serves every device, so it covers any `devices` of any `device_type`.
    """
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)


_lazy.attach(globals())
