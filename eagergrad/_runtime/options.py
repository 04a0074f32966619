"""XLA's compiler options, which come and go between releases, and which only an outermost `jax.jit` may have."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax

from eagergrad._backend import devices

Options = tuple[tuple[str, Any], ...]

# By default XLA drops optimisation barriers before it fuses, and then rounds a product and a sum only once.
KEEP_BARRIERS: Options = (("xla_disable_hlo_passes", "cse_barrier_expander"),)
# This code generator halves ResNet-50's time to compile, and takes a fifth off its peak memory, for steps that are 5%
# slower. Other models compile no sooner with it. It rounds some ops differently. JAX 0.12 has only the newer one.
OLDER_GENERATOR: Options = (("xla_cpu_use_fusion_emitters", False),)
# The library that XLA hands work to is its fastest at matrix products, but up to four times slower at convolutions.
FOR_CONVOLUTIONS: Options = (
    ("xla_cpu_experimental_ynn_fusion_type", "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"),
    *OLDER_GENERATOR,
    *KEEP_BARRIERS,  # for the norms in the same program
)
# For code that may run only once, on any device: time no candidate kernels, and optimise the machine code less.
CHEAP: Options = (("xla_gpu_autotune_level", 0), ("xla_backend_optimization_level", 1))


@functools.cache
def _is_accepted(option: tuple[str, Any], device: devices.device = devices.CPU) -> bool:
    here = jax.sharding.make_single_device_sharding(devices.to_jax(device))
    try:
        jax.jit(lambda: 0, out_shardings=here).lower().compile(dict([option]))
    except jax.errors.JaxRuntimeError:
        return False
    return True


def accepted(cpu_options: Options, device: devices.device) -> dict[str, Any]:
    """Those that this XLA knows, and that apply to the device."""
    if device.type == "cpu":
        return dict(filter(_is_accepted, cpu_options))
    return dict(option for option in cpu_options if option in CHEAP and _is_accepted(option, device))


def jit(function: Callable[..., Any], cpu_options: Options, device: devices.device, **settings: Any) -> Any:
    """`jax.jit`, with the options unless it is called inside another trace."""
    plain = jax.jit(function, **settings)
    options = accepted(cpu_options, device)
    if not options:
        return plain
    tuned = jax.jit(function, compiler_options=options, **settings)

    def call(*arguments: Any) -> Any:
        try:
            return tuned(*arguments)
        except ValueError as error:
            if "compiler_options" not in str(error):
                raise
        return plain(*arguments)

    call.trace = plain.trace  # type: ignore[attr-defined]
    return call
