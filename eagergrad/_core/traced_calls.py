"""Calls under a JAX transformation. They bypass the queue, and become part of the program that is being traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import get_opaque_trace_state

from eagergrad._backend import devices, value_checks
from eagergrad._backend.scopes import x64
from eagergrad._core.plan import Plan
from eagergrad._core.tensor import TensorBase, stored_array
from eagergrad._core.trace import local
from eagergrad._runtime import values
from eagergrad._runtime.values import IRREGULAR, TRACED, Value

with jax.ensure_compile_time_eval():  # this module may be imported inside a trace
    _UNTRACED = get_opaque_trace_state()


def is_traced(flags: int) -> bool:
    """Whether a call on values with these flags may give tracers. Plain arrays give plain arrays, even in a trace."""
    return bool(flags & TRACED) or (bool(flags & IRREGULAR) and get_opaque_trace_state() != _UNTRACED)


def run(plan: Plan, tensors: Sequence[TensorBase], numbers: Sequence[Any]) -> list[Value]:
    return _checked(plan, _call(plan, tensors, numbers))


def write(
    plan: Plan, targets: Sequence[TensorBase], others: Sequence[TensorBase], numbers: Sequence[Any]
) -> list[Value]:
    scope, written = local.scope, {target._storage: target for target in targets}
    if scope is not None:
        for target in written.values():
            scope.before_write(target)
    arrays = _call(plan, [*written.values(), *others], numbers)
    for storage, array in zip(written, arrays, strict=False):
        old = storage.value
        if scope is None and isinstance(array, jax.core.Tracer) and not old.flags & TRACED:
            raise RuntimeError(
                f"{plan.name}_ would leave a JAX tracer in a tensor that may outlive the trace. "
                "Wrap the function in eagergrad.as_jax to use it under a JAX transformation."
            )
        storage.value = _exposed(devices.laid_out(array, devices.mesh_sharding(old.array)))
        storage.value.flags |= old.flags & IRREGULAR
    return _checked(plan, arrays[len(written) :])


def _call(plan: Plan, tensors: Sequence[TensorBase], numbers: Sequence[Any]) -> Sequence[jax.Array]:
    if local.scope is not None:
        local.scope.cpu_options.update(plan.cpu_options)
    return plan.through_jit(list(map(stored_array, tensors)), numbers)


def _exposed(array: jax.Array) -> Value:
    value = values.of_any(array)
    value.is_exposed = True
    return value


def _checked(plan: Plan, arrays: Sequence[jax.Array]) -> list[Value]:
    if not plan.failures:
        return list(map(_exposed, arrays))
    *results, flag = arrays
    if not isinstance(flag, jax.core.Tracer):
        value_checks.report(flag, plan.failures, plan.device)
        return list(map(_exposed, results))
    if local.scope is not None:
        local.scope.flagged(flag, plan.failures)
    with x64(True):  # nothing can raise from inside a trace, but a clamped result must not pass for a real one
        poison = jnp.where(flag[0] == 0, 1, jnp.nan)
        return [
            _exposed(result * poison.astype(result.dtype) if spec.dtype._differentiable else result)
            for result, spec in zip(results, plan.outputs, strict=True)
        ]
