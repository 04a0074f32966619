"""Host devices that stand in for accelerators.

Under an accelerator's name a host device gets its whole policy: no interpreter, deferred value checks, its limits, its
autocast lists and its generator. As on a real machine, the first accelerator is JAX's default device and the CPU is
another, so a copy between them is a transfer.
"""

import collections
import contextlib

import jax
import pytest

from eagergrad._backend import devices, value_checks
from eagergrad._core import random
from eagergrad._runtime import cache, queue

# Executables are tied to JAX's devices, so each arrangement of those keeps its own.
_calls = collections.defaultdict(dict)


def _forget_devices():
    for cached in (devices._resolve, devices.to_jax, devices.placement, devices._accelerators):
        cached.cache_clear()


@contextlib.contextmanager
def standing_in(device_type="cuda"):
    """In this block the machine has two devices of this type, and two CPU devices."""
    hosts = jax.local_devices(backend="cpu")
    present = {device_type: hosts[:2], "cpu": hosts[2:]}
    queue.flush()
    usual = dict(cache.entries)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "available", lambda name: present.get(name, []))
        patch.setattr(devices, "_type_of", lambda found: device_type if found in present[device_type] else "cpu")
        patch.setattr(devices._blocks, "current", {})
        patch.setattr(random, "_on_accelerators", {})
        _forget_devices()
        cache.entries.clear()
        cache.entries.update(_calls[device_type])
        try:
            yield
        finally:
            queue.flush()
            value_checks._pending.clear()
            _calls[device_type] = dict(cache.entries)
            cache.entries.clear()
            cache.entries.update(usual)
            _forget_devices()


@contextlib.contextmanager
def by_default_on(device):
    """Factories put their tensors on the device, in every thread."""
    before = devices.chosen()
    devices.set_default_device(device)
    try:
        yield
    finally:
        devices.set_default_device(before)
