"""Call a pure JAX function on tensors: find the plan, hand it to the runtime, and wrap the results."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from eagergrad._backend import numbers, settings
from eagergrad._backend.devices import META
from eagergrad._backend.promotion import Policy
from eagergrad._core import layouts, sharing, traced_calls
from eagergrad._core.plan import MetaPlan, Plan
from eagergrad._core.spec import Spec
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, fresh_tensors
from eagergrad._core.trace import local
from eagergrad._core.wide_integers import WideIntegerError
from eagergrad._runtime import cache, padding, policy, recompilation
from eagergrad._runtime.options import Options
from eagergrad._runtime.values import SHARED, TRACED, Value

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

T = TypeVar("T")

_plans = cache.entries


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
    cpu_options: compiler options, for the programs that it is part of on a CPU.
    follows_others: its shapes come from other calls, as a backward kernel's do, so it never warns about them.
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
        cpu_options: Options = (),
        follows_others: bool = False,
    ) -> None:
        self.name, self.forward, self.promote, self.exact = name, forward, promote, exact
        self.pointwise, self.widen, self.residuals, self.overwrites = pointwise, widen, residuals, overwrites
        self.guards_writes, self.cpu_options, self.follows_others = guards_writes, cpu_options, follows_others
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

    def run(
        self, operands: Sequence[Any], options: dict[str, Any], as_they_are: bool = False
    ) -> tuple[Plan, list[Tensor]]:
        """Compute the results as new tensors. The tape is the caller's job."""
        key: list[Any] = [self, settings.current]
        values: list[Value] = []
        scalars: list[Any] = []
        flags = 0
        for operand in operands:
            if isinstance(operand, TensorBase):
                spec, value = operand._spec, operand._storage.value
                key.append(spec)
                values.append(value)
                flags |= value.flags
                if spec.needs_offset:
                    scalars.append(operand._offset)
            elif operand is None:
                key.append(None)
            else:
                kind = type(operand)
                if kind is not float and not (kind is int and -(2**63) <= operand < 2**63):
                    kind, operand = self._as_number(operand)
                    flags |= TRACED * (type(operand) is not kind)
                key.append(kind)
                scalars.append(operand)
        if flags & SHARED and not as_they_are and local.scope is None:
            return self.run(list(map(sharing.for_reading, operands)), options, True)
        if options:
            key += options.items()
        plan = _plans.get(tuple(key))
        if plan is None:
            plan = self._plan(tuple(key), key[2 : 2 + len(operands)], options)
        plan.used = True
        if local.scope is not None or (flags and traced_calls.is_traced(flags)):
            results = traced_calls.run(plan, [each for each in operands if isinstance(each, TensorBase)], scalars)
        else:
            results = plan.route.submit(plan, values, scalars, flags)
        return plan, fresh_tensors(results, plan.outputs)

    def run_into(
        self, targets: int, operands: Sequence[Any], options: dict[str, Any], as_they_are: bool = False
    ) -> tuple[Plan, list[Tensor]]:
        """Write the first `targets` results into the first `targets` operands, and return the rest.

        A large storage's buffer is donated, so a write costs only its window. Versions are the caller's job.
        """
        written: dict[Storage, int] = {}
        flags = 0
        for target in operands[:targets]:
            written.setdefault(target._storage, len(written))
            flags |= target._storage.value.flags
        key: list[Any] = []
        written_slots: list[int | None] = []
        values: list[Value] = []
        scalars: list[Any] = []
        for operand in operands:
            slot = None
            if isinstance(operand, TensorBase):
                spec, slot = operand._spec, written.get(operand._storage)
                key.append(spec)
                if slot is None:  # XLA refuses a donated buffer that is passed twice
                    values.append(operand._storage.value)
                    flags |= values[-1].flags
                if spec.needs_offset:
                    scalars.append(operand._offset)
            elif operand is None:
                key.append(None)
            else:
                kind = type(operand)
                if kind is not float and not (kind is int and -(2**63) <= operand < 2**63):
                    kind, operand = self._as_number(operand)
                    flags |= TRACED * (type(operand) is not kind)
                key.append(kind)
                scalars.append(operand)
            written_slots.append(slot)
        if flags & SHARED and not as_they_are and local.scope is None:
            return self._run_into_shared(targets, operands, options)

        # Under `jax.grad` a traced call still runs, and would delete a buffer that JAX keeps as a residual.
        is_traced = local.scope is not None or (bool(flags) and traced_calls.is_traced(flags))
        whole = (self, settings.current, targets, is_traced, *key, *written_slots, *options.items())
        plan = _plans.get(whole)
        if plan is None:
            donates = not is_traced and self._gains_by_donating(key[:targets])
            plan = self._plan(whole, key, options, targets=targets, written_slots=written_slots, donates=donates)
        plan.used = True
        if is_traced:
            read = [each for each in operands if isinstance(each, TensorBase) and each._storage not in written]
            results = traced_calls.write(plan, operands[:targets], read, scalars)
        else:
            results = plan.route.write(plan, list(written), values, scalars, flags)
        return plan, fresh_tensors(results, plan.outputs) if results else []

    def _gains_by_donating(self, targets: Sequence[Spec]) -> bool:
        """A write that donates runs at once. One that replaces a whole storage copies nothing, so it may wait."""
        first = targets[0]
        if first.whole and self.overwrites:
            return False
        if first.whole and len(targets) == 1:
            return first.stored.nbytes > policy.limits(first.device.type).most_bytes_of_a_waiting_write
        return any(spec.stored.nbytes > policy.MOST_COPIED_BYTES for spec in targets)

    def _run_into_shared(
        self, targets: int, operands: Sequence[Any], options: dict[str, Any]
    ) -> tuple[Plan, list[Tensor]]:
        given = operands[:targets]
        stand_ins = [sharing.snapshot(each) if sharing.is_written_by_window(each) else each for each in given]
        befores = [
            new._storage.contents.copy() if new is not old and old._storage.value.spans_processes else None
            for old, new in zip(given, stand_ins, strict=True)
        ]
        outcome = self.run_into(targets, [*stand_ins, *map(sharing.for_reading, operands[targets:])], options, True)
        for target, stand_in, before in zip(given, stand_ins, befores, strict=True):
            if stand_in is not target:
                sharing.write_back(target, stand_in, before)
        return outcome

    def _as_number(self, operand: object) -> tuple[type, Any]:
        number = numbers.normalize(operand)
        if number is None:
            raise TypeError(f"{self.name}(): expected a Tensor or a number, but got {type(operand).__name__}")
        if type(number[1]) is int and not -(2**63) <= number[1] < 2**63:
            raise WideIntegerError(self.name, number[1])
        return number

    def _plan(self, key: Any, specs: Sequence[Any], options: dict[str, Any], **writing: Any) -> Plan:
        tensors = [spec for spec in specs if type(spec) is Spec]
        if any(spec.sparse for spec in tensors):
            raise SparseOperandError(f"Could not run '{self.name}' on a sparse tensor. Use Tensor.to_dense() first.")
        is_meta = options.get("device") is META or any(spec.device is META for spec in tensors)
        plan = (MetaPlan if is_meta else Plan)(self, specs, options, **writing)
        route = padding.choose_route(plan) if local.scope is None else None
        if route is not None:
            plan.route = route
        if plan.is_compiled and local.scope is None and not self.follows_others and not (route and route.program):
            recompilation.note(self.name, (*(spec.shape for spec in tensors), options.get("shape")))
        cache.insert(key, plan)
        return plan


def in_chunks(tensors: Sequence[T]) -> list[Sequence[T]]:
    """As many at a time as one kernel should take. Chunks of like tensors share that kernel."""
    return [tensors[start : start + policy.MOST_OPERANDS] for start in range(0, len(tensors), policy.MOST_OPERANDS)]


class SparseOperandError(NotImplementedError):
    """A kernel met a sparse tensor. Raised only on a cache miss, so dense calls never pay for the check."""
