"""Start JAX's accelerators only once the program asks about one, as PyTorch does.

JAX starts all its backends together, and a GPU's takes memory on every card. So the first CPU kernel starts the CPU's
alone. If an accelerator is wanted after that, the backends are started again, and the tensors move over.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import types

import jax

from eagergrad._backend import devices
from eagergrad._runtime import forks, restart
from eagergrad._runtime.exclusion import lock

_is_cpu_alone = False


def enable() -> None:
    """Nothing changes where JAX has no accelerator's plugin."""
    if "PJRT_NAMES_AND_LIBRARY_PATHS" in os.environ or any(map(_is_installed, ("jax_plugins", "libtpu"))):
        devices.before_lookup = _start


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _start(device_type: str) -> None:
    global _is_cpu_alone
    if device_type == "cpu" and _is_cpu_alone:  # without the lock, which a compiling thread may not take
        return
    with lock:
        if devices.before_lookup is not _start or (device_type == "cpu" and _is_cpu_alone):
            return
        if _is_cpu_alone:
            if forks.has_xla:
                restart.with_new_backends()
        elif device_type == "cpu" and not jax.config.values["jax_platforms"] and not _has_own_jax_code():
            _is_cpu_alone = _start_cpu()
            if _is_cpu_alone:
                return
        devices.before_lookup = None


def _has_own_jax_code() -> bool:
    """Whether the program or a library has imported JAX too. Such code expects JAX's usual default device."""
    ours = ("jax", "jaxlib", "jax_plugins", "eagergrad", "torch", "opt_einsum")
    for name, module in list(sys.modules.items()):
        if type(module) is types.ModuleType and name.partition(".")[0] not in ours:
            for value in list(vars(module).values()):
                if type(value) is types.ModuleType and value.__name__.partition(".")[0] == "jax":
                    return True
    return False


def _start_cpu() -> bool:
    """Whether it is alone. It is not if something else has started JAX."""
    from jax.extend import backend

    before = jax.config.values["jax_platforms"]
    jax.config.update("jax_platforms", "cpu")
    try:
        return list(backend.backends()) == ["cpu"]
    finally:
        jax.config.update("jax_platforms", before)
