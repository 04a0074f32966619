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
# The library that XLA hands work to is its fastest at matrix products, but up to four times slower at convolutions.
OWN_CONVOLUTIONS: Options = (
    ("xla_cpu_experimental_ynn_fusion_type", "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"),
)


@functools.cache
def _is_accepted(option: tuple[str, Any]) -> bool:
    here = jax.sharding.make_single_device_sharding(devices.to_jax(devices.CPU))
    try:
        jax.jit(lambda: 0, out_shardings=here).lower().compile(dict([option]))
    except jax.errors.JaxRuntimeError:
        return False
    return True


def jit(function: Callable[..., Any], cpu_options: Options, device: devices.device, **settings: Any) -> Any:
    """`jax.jit`, with those of the options that this XLA knows, wherever they can apply."""
    plain = jax.jit(function, **settings)
    accepted = dict(filter(_is_accepted, cpu_options)) if device.type == "cpu" else {}
    if not accepted:
        return plain
    tuned = jax.jit(function, compiler_options=accepted, **settings)

    def call(*arguments: Any) -> Any:
        try:
            return tuned(*arguments)
        except ValueError as error:
            if "compiler_options" not in str(error):
                raise
        return plain(*arguments)

    call.eval_shape = plain.eval_shape  # type: ignore[attr-defined]
    return call
