"""One jitted program per kernel and set of operand specs: read the windows, compute, write back."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._backend import (
    compiler,
    devices,
    dtypes,
    executables,
    heap,
    host_checks,
    numbers,
    promotion,
    value_checks,
)
from eagergrad._backend.arrays import cast
from eagergrad._backend.scopes import kernel_tracing, x64
from eagergrad._core import access, recycling
from eagergrad._core.signature import signature_of
from eagergrad._core.spec import Spec, TensorType, fresh_spec, tensor_type
from eagergrad._core.storage import Promise, Storage

if TYPE_CHECKING:
    from eagergrad._core.kernel import Kernel

OperandSpec = Spec | type | None

# Above this many elements a launch is no longer what an op costs.
_SMALL = 2**19
# A launch that waits keeps the storages that it reads alive, so they must not be huge.
_MOST_KEPT = 2**22
# Making a 64-bit scope costs as much as entering it, so launches hand theirs on.
_idle_scopes: list[Any] = []
_serial_numbers = itertools.count()


class ArgumentError(ValueError):
    """The ValueError for a kernel to raise. A plain one is taken to be JAX's, and reworded."""


class Plan:
    """A compiled call.

    Its arguments are, operand by operand: the stored array and, if the spec needs it, the offset; or
    the number. A plan that writes takes the `written` storages' arrays first, each once, and `homes`
    says which operands live in those. It returns the new arrays of the written storages, the fresh
    outputs, and last the flag, if the kernel checks values.
    """

    def __init__(
        self,
        kernel: Kernel,
        operands: Sequence[OperandSpec],
        options: dict[str, Any],
        *,
        targets: int = 0,
        homes: Sequence[int | None] | None = None,
        donate: bool = False,
    ) -> None:
        self.used = self.has_waited = False
        self.serial = next(_serial_numbers)
        self.recipes: dict[Any, Any] = {}  # belongs to autograd
        types = [each.type if isinstance(each, Spec) else each for each in operands]
        self.signature = signature_of(kernel, types, options)
        program = _Program(self.signature, operands, targets, homes or [None] * len(operands))
        device = self.device = self.signature.device
        self.number_slots = [(slot, numbers.on_device(device, kind)) for slot, kind in program.number_slots]
        self.stored = {slot: spec.stored for slot, spec in (*program.written_slots, *program.array_slots)}
        self.strays = [slot for slot, spec in program.array_slots if spec.device is not device]
        self._donated = list(range(program.written)) if donate else []
        self._executable: Any = None

        # For each argument: its type; and the stored array's shape, or the table that puts the number on the device.
        self.types: list[Any] = [None] * (len(self.stored) + len(self.number_slots))
        self.expected: list[Any] = [None] * (len(self.stored) + len(self.number_slots))
        for slot, stored in self.stored.items():
            self.types[slot] = stored.abstract()
            self.expected[slot] = tuple(stored.shape)
        for slot, table in self.number_slots:
            self.types[slot], self.expected[slot] = table.type, table

        settings: dict[str, Any] = {"donate_argnums": self._donated} if donate else {}
        if not self.stored and devices.placement(device) is not None:
            settings["out_shardings"] = jax.sharding.make_single_device_sharding(devices.placement(device))

        # A fresh closure, held by this plan alone: JAX frees the executable only when the function dies.
        def run(*flat: Any) -> tuple[jax.Array, ...]:
            return program.run(flat)

        run.__name__ = kernel.name
        self._jitted = compiler.jit(run, kernel.cpu_options, device, **settings)
        with x64(True):
            self._jaxpr = self._jitted.trace(*self.types).jaxpr
        self.outputs, self.failures = program.outputs, program.failures
        results = [tensor_type(each.shape, dtypes.from_numpy(each.dtype), device) for each in self._jaxpr.out_avals]
        self.result_shapes = [tuple(type.shape) for type in results]
        self.large_results = [(index, type) for index, type in enumerate(results) if recycling.is_large(type)]
        self.spares: list[TensorType] = []
        if device.type == "cpu" and any(spec.type.nbytes >= heap.LARGE for spec in self.outputs):
            heap.retain_freed_memory()
        has_own_options = not set(kernel.cpu_options) <= set(compiler.KEEP_BARRIERS)
        runs_alone = donate or self.strays or self.large_results or has_own_options or self._jaxpr.effects
        self.can_wait = not runs_alone and all(
            spec.numel <= _SMALL and spec.stored.numel <= _MOST_KEPT
            for spec in (*operands, *self.outputs)
            if isinstance(spec, Spec)
        )

    def evaluate(self, *arguments: Any) -> list[jax.Array]:
        """The program as part of another one that is being traced, on arguments of the `types`."""
        return jax.core.eval_jaxpr(self._jaxpr.jaxpr, self._jaxpr.consts, *arguments)

    def compile(self) -> None:
        if self._executable is None:
            self._executable = self._build(())

    def will_pass(self, sources: Sequence[Any]) -> bool:
        """Whether the value checks are known to hold, without running the program."""
        check = self._host_check
        if check is None:
            return False
        read = [sources[slot] for slot in check.inputs]
        return check.holds([source.array if type(source) is Storage else source for source in read])

    @functools.cached_property
    def _host_check(self) -> host_checks.HostCheck | None:
        return host_checks.translate(self._jaxpr.jaxpr, len(self.failures)) if self.device.type == "cpu" else None

    def take_spares(self) -> bool:
        """From now on, write large fresh results into spare arrays. Returns whether there are any."""
        spares = [type for index, type in self.large_results if index >= len(self._donated)]
        if spares:
            self._executable, self.spares = self._build(spares), spares
        return bool(spares)

    def _build(self, spares: Sequence[TensorType]) -> Any:
        kernel, count = self.signature.kernel, len(self.types)

        def run(*arguments: Any) -> list[jax.Array]:
            return self.evaluate(*arguments[:count])

        run.__name__ = kernel.name
        types = [*self.types, *(spare.abstract() for spare in spares)]
        donated = [*self._donated, *range(count, len(types))]
        return executables.build(
            run, types, self.device, kernel.cpu_options, donate_argnums=donated, keep_unused=bool(spares)
        )

    def launch(self, sources: list[Any], is_plain: bool, returned: list[Any]) -> Any:
        """Call the program. `sources` may have storages in place of arrays, and is used up.

        `is_plain` says that nothing is traced or sharded. The results also land in `returned`, without passing
        through the interpreter, so a Ctrl-C cannot fall between the donation of old arrays and their capture.
        """
        for slot in self.stored:
            source = sources[slot]
            if type(source) is Storage:
                held = source.held
                sources[slot] = held.result() if type(held) is Promise else held
        for slot, table in self.number_slots:
            sources[slot] = table.get(sources[slot])
        if is_plain and self._executable is None:
            self.compile()
        try:
            wide = _idle_scopes.pop()
        except IndexError:
            wide = x64(True)
        with wide:
            for slot in self.strays:
                sources[slot] = jax.device_put(sources[slot], devices.to_jax(self.device))
            if is_plain:
                arguments = [*sources, *map(recycling.pool.take, self.spares)] if self.spares else sources
                try:  # noqa: SIM105 (`suppress` is slow)
                    returned.extend(itertools.starmap(self._executable, (arguments,)))
                except (TypeError, ValueError):
                    pass  # an argument has another type than foreseen, as that of a resized storage has
            if not returned:
                returned.extend(itertools.starmap(self._jitted, (sources,)))
            elif self.large_results:
                recycling.pool.note(self, returned[0])
        _idle_scopes.append(wide)
        return returned[0]


class _Program:
    """The function that a plan compiles. Tracing it fills in `outputs` and `failures`."""

    def __init__(self, signature: Any, operands: Sequence[OperandSpec], targets: int, homes: Sequence[Any]) -> None:
        self.signature, self.operands, self.targets, self.homes = signature, operands, targets, homes
        self.written = len(set(homes) - {None})
        self.written_slots: list[tuple[int, Spec]] = []
        self.array_slots: list[tuple[int, Spec]] = []
        self.number_slots: list[tuple[int, type]] = []
        self.slots: list[tuple[int | None, int | None]] = []  # of each operand's value and offset
        self.outputs: list[Spec] = []
        self.failures: list[value_checks.Failure] = []
        for spec, home in zip(operands, homes, strict=True):
            value_slot, offset_slot = home, None
            if isinstance(spec, Spec):
                if home is None:
                    value_slot = self._next_slot()
                    self.array_slots.append((value_slot, spec))
                else:
                    self.written_slots.append((home, spec))
                if spec.needs_offset:
                    offset_slot = self._next_slot()
                    self.number_slots.append((offset_slot, int))
            elif spec is not None:
                value_slot = self._next_slot()
                self.number_slots.append((value_slot, spec))
            self.slots.append((value_slot, offset_slot))

    def _next_slot(self) -> int:
        return self.written + len(self.array_slots) + len(self.number_slots)

    def run(self, flat: Sequence[Any]) -> tuple[jax.Array, ...]:
        with kernel_tracing():
            offsets = [0 if slot is None else flat[slot] for _, slot in self.slots]
            values: list[Any] = [None if slot is None else flat[slot] for slot, _ in self.slots]
            for position, spec in enumerate(self.operands):
                if isinstance(spec, Spec):
                    values[position] = access.read(values[position], spec, offsets[position])
            conditions: list[value_checks.Condition] = []
            with value_checks.collecting(conditions):
                results = self._evaluate(values)
            self.failures = [condition.failure for condition in conditions]
            flag = [value_checks.to_flag(conditions)] if conditions else []

            stored = list(flat[: self.written])
            for position, result in enumerate(results[: self.targets]):
                target, home = self.operands[position], self.homes[position]
                assert isinstance(target, Spec)
                result = _fit_to_target(result, target)
                if flag and self.signature.kernel.guards_writes:
                    result = jnp.where(flag[0][0] == 0, result, values[position])
                stored[home] = access.write(stored[home], target, offsets[position], result)
            fresh = results[self.targets :]
            self.outputs = [self._output_spec(result) for result in fresh]
            return (*stored, *map(access.arrange, fresh, self.outputs), *flag)

    def _evaluate(self, values: Sequence[Any]) -> tuple[jax.Array, ...]:
        try:
            return self.signature.evaluate(values)
        except ArgumentError as error:
            raise ValueError(*error.args) from None
        except (TypeError, ValueError) as error:
            tensors = [f"{each.dtype._name}{list(each.shape)}" for each in self.operands if isinstance(each, Spec)]
            reason = str(error).splitlines()[0]
            raise RuntimeError(f"{self.signature.kernel.name} cannot take {', '.join(tensors)}: {reason}") from error

    def _output_spec(self, result: jax.Array) -> Spec:
        signature = self.signature
        type = tensor_type(result.shape, dtypes.from_numpy(result.dtype), signature.device)
        if signature.kernel.layout is None:
            return fresh_spec(type)
        number = fresh_spec(tensor_type((), type.dtype, type.device))
        specs = [each if isinstance(each, Spec) else number for each in self.operands if each is not None]
        return fresh_spec(type, signature.kernel.layout(specs, result.shape, dict(signature.options)))


def _fit_to_target(result: jax.Array, target: Spec) -> jax.Array:
    if result.shape != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(result.shape)}"
        )
    check_castable(dtypes.from_numpy(result.dtype), target.dtype)
    return cast(result, target.dtype._numpy)


def check_castable(result: dtypes.dtype, target: dtypes.dtype) -> None:
    if not promotion.can_cast(result, target):
        raise RuntimeError(f"result type {result._label} can't be cast to the desired output type {target._label}")
