"""Launch a pure JAX function on tensors: one cached plan and one jitted call."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from eagergrad._backend import cache, compiler, devices, executables, numbers, recompilation, settings, value_checks
from eagergrad._backend.promotion import Policy
from eagergrad._backend.scopes import x64
from eagergrad._core import batches, layouts
from eagergrad._core.plan import Plan
from eagergrad._core.spec import Spec
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, fresh_tensors, wrap
from eagergrad._core.trace import local
from eagergrad._core.wide_integers import WideIntegerError

_plans = cache.entries
_NUMBER_KINDS = numbers.KINDS
_Tracer = jax.core.Tracer
_MOST_COPIED = 2**16  # elements: a write that waits in a batch cannot donate, and copies its whole storage


class Kernel:
    """A function of arrays, and how tensors reach it.

    The positional parameters of `forward` are its operands: tensors, numbers or None, whose values
    arrive at run time. Its keyword-only parameters are options: hashable, and compiled in. An option
    named `device` says where a kernel without tensor operands runs.

    promote: chooses the dtype that the operands are cast to; None leaves each as it is.
    exact: operands that take no part in promotion, such as indices and masks.
    pointwise: the operands broadcast together, and the results keep their order of dims.
    layout: chooses the results' strides; they are contiguous by default.
    widen: promoted half-precision operands are computed in float32.
    residuals: names for trailing results that only the backward kernel sees.
    overwrites: the result depends on no value of the first operand.
    guards_writes: if a value check fails, the plan keeps the written operand's old values. That reads all of
        them, so a kernel that then returns its first operand unchanged by itself turns this off.
    cpu_options: compiler options, for when the kernel is a program of its own on a CPU.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *,
        promote: Policy | None = None,
        exact: Sequence[str] = (),
        pointwise: bool = False,
        layout: layouts.Layout | None = None,
        widen: bool = True,
        residuals: Sequence[str] = (),
        overwrites: bool = False,
        guards_writes: bool = True,
        cpu_options: compiler.Options = (),
    ) -> None:
        self.name, self.forward, self.promote, self.exact = name, forward, promote, exact
        self.pointwise, self.widen, self.residuals, self.overwrites = pointwise, widen, residuals, overwrites
        self.guards_writes, self.cpu_options = guards_writes, cpu_options
        self.layout = layout or (layouts.like_operands if pointwise else None)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @functools.cached_property  # found late, to keep `inspect` out of the import time
    def _positional(self) -> list[inspect.Parameter]:
        return [each for each in inspect.signature(self.forward).parameters.values() if each.kind < each.KEYWORD_ONLY]

    @functools.cached_property
    def operand_names(self) -> list[str]:
        return [each.name for each in self._positional]

    @functools.cached_property
    def variadic(self) -> str | None:
        """The name of the `*args` operand, if there is one."""
        return next((each.name for each in self._positional if each.kind is each.VAR_POSITIONAL), None)

    def operand_name(self, position: int) -> str:
        """Operands past the last name belong to it: it is a `*args` parameter."""
        return self.operand_names[min(position, len(self.operand_names) - 1)]

    def run(self, operands: Sequence[Any], options: dict[str, Any], recorded: bool = False) -> tuple[Plan, list[Any]]:
        """Compute the results as new tensors. The tape is the caller's job, but a `recorded` call may open a batch."""
        scope = local.scope
        key: list[Any] = [self, settings.current]
        sources: list[Any] = []
        for operand in operands:
            if isinstance(operand, TensorBase):
                spec = operand._spec
                key.append(spec)
                sources.append(operand._storage if scope is None else scope.read(operand))
                if spec.needs_offset:
                    sources.append(operand._offset)
            elif operand is None:
                key.append(None)
            else:
                kind = type(operand)
                if kind not in _NUMBER_KINDS:
                    kind, operand = self._as_number(operand)
                if type(operand) is int and not -(2**63) <= operand < 2**63:
                    raise WideIntegerError(self.name, operand)
                key.append(kind)
                sources.append(operand)
        if options:
            key += options.items()
        plan = _plans.get(tuple(key))
        if plan is None:
            plan = self._plan(tuple(key), key[2 : 2 + len(operands)], options)
        plan.used = True
        arrays: Any = None
        is_plain = scope is None and executables.are_callable()
        if scope is not None:
            scope.cpu_options.update(self.cpu_options)
        elif is_plain and plan.can_wait and (recorded or batches.current is not None):
            arrays = None if plan.failures and not plan.will_pass(sources) else batches.defer(plan, sources)
        if arrays is None:
            arrays = plan.launch(sources, is_plain, [])
            if plan.failures:
                arrays = _checked(plan, arrays)
        return plan, fresh_tensors(arrays, plan.outputs)

    def run_into(
        self, targets: int, operands: Sequence[Any], options: dict[str, Any], recorded: bool = False
    ) -> tuple[Plan, list[Any]]:
        """Write the first `targets` results into the first `targets` operands, and return the rest.

        The old buffers are donated, so a write costs only its window. A `recorded` write to a small
        storage waits in a batch instead. Versions are the caller's job.
        """
        scope = local.scope
        written: dict[Storage, int] = {}
        sources: list[Any] = []
        for target in operands[:targets]:
            if target._storage not in written:
                written[target._storage] = len(written)
                if scope is not None:
                    scope.before_write(target)
                sources.append(target._storage if scope is None else scope.read(target))
        specs: list[Any] = []
        homes: list[int | None] = []
        for operand in operands:
            home = None
            if isinstance(operand, TensorBase):
                spec = operand._spec
                specs.append(spec)
                home = written.get(operand._storage)  # XLA refuses a donated buffer that is passed twice
                if home is None:
                    sources.append(operand._storage if scope is None else scope.read(operand))
                if spec.needs_offset:
                    sources.append(operand._offset)
            elif operand is None:
                specs.append(None)
            else:
                kind = type(operand)
                if kind not in _NUMBER_KINDS:
                    kind, operand = self._as_number(operand)
                if type(operand) is int and not -(2**63) <= operand < 2**63:
                    raise WideIntegerError(self.name, operand)
                specs.append(kind)
                sources.append(operand)
            homes.append(home)

        is_plain = scope is None and executables.are_callable()
        waits = recorded and is_plain and specs[0].stored.numel <= _MOST_COPIED
        donate = not waits and scope is None and not (self.overwrites and specs[0].whole)
        if donate:
            batches.flush()
            # Under `jax.grad` a traced call still runs, and would delete a buffer that JAX keeps as a residual.
            donate = is_plain or not any(isinstance(getattr(each, "held", each), _Tracer) for each in sources)
        key = (self, settings.current, targets, donate, *specs, *homes, *options.items())
        plan = _plans.get(key)
        if plan is None:
            plan = self._plan(key, specs, options, targets=targets, homes=homes, donate=donate)
        plan.used = True
        arrays: Any = batches.defer(plan, sources) if waits and plan.can_wait and not plan.failures else None
        if arrays is not None:
            for storage in written:
                storage.held, storage.owned = arrays.pop(0), True
        else:
            if donate:
                # Copying first, rather than compiling a second program, keeps a loop from compiling on its second step.
                for storage, slot in written.items():
                    if not storage.owned:
                        sources[slot] = private_copy(storage, plan.signature.device)
            arrays = _launch_and_store(self, plan, sources, written, is_plain, in_scope=scope is not None)
            if plan.failures:
                arrays = _checked(plan, arrays)
        return plan, fresh_tensors(arrays, plan.outputs) if arrays else []

    def _as_number(self, operand: object) -> tuple[type, Any]:
        number = numbers.normalize(operand)
        if number is None:
            raise TypeError(f"{self.name}(): expected a Tensor or a number, but got {type(operand).__name__}")
        return number

    def _plan(self, key: Any, specs: Sequence[Any], options: dict[str, Any], **writing: Any) -> Plan:
        if any(isinstance(spec, Spec) and spec.sparse for spec in specs):
            raise SparseOperandError(f"Could not run '{self.name}' on a sparse tensor. Use Tensor.to_dense() first.")
        plan = Plan(self, specs, options, **writing)
        # One line runs the backward kernels of a whole model, and their shapes come from the forward pass anyway.
        if local.scope is None and not self.name.endswith("backward"):
            operands = [spec for spec in specs if isinstance(spec, Spec)]
            recompilation.note(self.name, tuple(spec.shape for spec in (*operands, *plan.outputs)))
        cache.insert(key, plan)
        return plan


class SparseOperandError(NotImplementedError):
    """A kernel met a sparse tensor. Raised only on a cache miss, so dense calls never pay for the check."""


_COPY = Kernel("copy", lambda x: jnp.copy(x))


def private_copy(storage: Storage, device: devices.device) -> jax.Array:
    return _COPY.run((wrap(storage.array, device, owned=False),), {})[1][0]._storage.array


def _launch_and_store(
    kernel: Kernel, plan: Plan, sources: list[Any], written: dict[Storage, int], is_plain: bool, *, in_scope: bool
) -> Sequence[jax.Array]:
    returned: list[Any] = []
    try:
        plan.launch(sources, is_plain, returned)
    finally:
        if returned and is_plain:  # no tracer to refuse, and no mesh for `Storage.replace` to keep
            for storage, array in zip(written, returned[0], strict=False):
                storage.held, storage.owned = array, True
        elif returned:
            arrays = returned[0]
            for slot, storage in enumerate(written):
                if not in_scope and isinstance(arrays[slot], _Tracer) and not isinstance(storage.array, _Tracer):
                    raise RuntimeError(
                        f"{kernel.name}_ would leave a JAX tracer in a tensor that may outlive the trace. "
                        "Wrap the function in eagergrad.as_jax to use it under a JAX transformation."
                    )
                storage.replace(arrays[slot], not in_scope)
    return returned[0][len(written) :]


def _checked(plan: Plan, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
    *results, flag = arrays
    if isinstance(flag, _Tracer):
        if local.scope is not None:
            local.scope.flagged(flag, plan.failures)
        with x64(True):  # nothing can raise from inside a trace, but a clamped result must not pass for a real one
            return [
                result * jnp.where(flag[0] == 0, 1, jnp.nan).astype(result.dtype)
                if spec.dtype._differentiable
                else result
                for result, spec in zip(results, plan.outputs, strict=True)
            ]
    if plan.signature.device.type == "cpu":
        value_checks.raise_if_set(flag, plan.failures)
    else:
        value_checks.defer(flag, plan.failures)
    return results
