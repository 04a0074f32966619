"""Replace JAX's backends under a running program, since they learn of accelerators and processes only as they start.

Arrays and executables of the old backends stay valid, but every launch that mixes old and new copies its operands. So
tensors move to the new devices, and kernels are compiled again. A tensor that is spread over a mesh stays on it.
"""

from __future__ import annotations

import gc
from collections.abc import Callable

import jax
import numpy as np
from jax.extend.backend import clear_backends

from eagergrad._backend import devices
from eagergrad._runtime import forks, queue, values, workers
from eagergrad._runtime.exclusion import exclusively
from eagergrad._runtime.promotion import Promoted


def with_new_backends(configure: Callable[[], None] = lambda: None) -> None:
    """Call `configure` while JAX has no backend, and carry on with those that it then starts."""
    forks.check_xla("A process group")
    queue.flush()
    workers.finish_all()
    clear_backends()
    devices.before_lookup = None  # all of them start now
    try:
        configure()
    finally:
        exclusively(_move_everything)


def _move_everything() -> None:
    devices.to_jax.cache_clear()
    devices.placement.cache_clear()
    # Only the garbage collector knows them all: a register of values would slow every op, for the sake of this moment.
    for each in gc.get_objects():
        if type(each) is values.Value:
            _move(each)
        elif issubclass(type(each), Promoted):
            each.forget_executable()


def _move(value: values.Value) -> None:
    array, value.lent = value.array, None
    if isinstance(array, jax.Array) and not values.of_any(array).flags and not array.is_deleted():
        value.array = values.upload(np.asarray(array), devices.of_array(array))
