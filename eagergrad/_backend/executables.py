"""Compile a function for one set of argument types, and keep nothing but the executable.

A jitted function also keeps its lowered module, which takes four times the executable's memory. But an
executable takes only plain arrays of those very types, so traced and sharded calls still need `jax.jit`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import get_opaque_trace_state

from eagergrad._backend import compiler, devices
from eagergrad._backend.scopes import x64

with jax.ensure_compile_time_eval():  # this module may be imported inside a trace
    _UNTRACED = get_opaque_trace_state()


def are_callable() -> bool:
    """Whether no JAX transformation is under way, and no tensor can be sharded."""
    return get_opaque_trace_state() == _UNTRACED and not devices.meshes


def build(
    function: Callable[..., Any],
    types: Sequence[jax.ShapeDtypeStruct],
    device: devices.device,
    cpu_options: compiler.Options,
    **settings: Any,
) -> Callable[..., Any]:
    """Call the result in the 64-bit scope. JAX frees the module only if nothing else keeps `function`."""
    placement = devices.placement(device)
    if placement is not None:
        sharding = settings["out_shardings"] = jax.sharding.make_single_device_sharding(placement)
        types = [each.update(sharding=sharding) for each in types]
    # The executable outlives whatever device or mesh the user's own JAX code has chosen for now.
    with x64(True), jax.default_device(devices.to_jax(device)), _no_mesh():
        return jax.jit(function, **settings).lower(*types).compile(compiler.accepted(cpu_options, device))


def _no_mesh() -> Any:
    return contextlib.nullcontext() if jax.sharding.get_abstract_mesh().empty else jax.set_mesh(None)
