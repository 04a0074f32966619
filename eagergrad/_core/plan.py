"""One jitted program per kernel and set of operand specs: read the windows, compute, write back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from eagergrad._backend import compiler, devices, dtypes, heap, numbers, promotion, value_checks
from eagergrad._backend.arrays import cast
from eagergrad._backend.scopes import kernel_tracing, x64
from eagergrad._core import access
from eagergrad._core.signature import signature_of
from eagergrad._core.spec import Spec, fresh_spec, tensor_type

if TYPE_CHECKING:
    from eagergrad._core.kernel import Kernel

OperandSpec = Spec | type | None


class ArgumentError(ValueError):
    """The ValueError for a kernel to raise. A plain one is taken to be JAX's, and reworded."""


class Plan:
    """A compiled call.

    Its arguments are, operand by operand: the stored array and, if the spec needs it, the offset; or
    the number. A plan that writes takes the `written` storages' arrays first, each once, and `homes`
    says which operands live in those. It returns the new arrays of the written storages, the fresh
    outputs, and last the flag, if the kernel checks values.
    """

    __slots__ = (
        "__weakref__", "failures", "jitted", "number_slots", "outputs", "recipes", "signature", "strays", "used",
    )  # fmt: skip

    def __init__(
        self,
        kernel: Kernel,
        operands: Sequence[OperandSpec],
        options: dict[str, Any],
        arguments: Sequence[Any],
        *,
        targets: int = 0,
        homes: Sequence[int | None] | None = None,
        donate: bool = False,
    ) -> None:
        self.used = False
        self.recipes: dict[Any, Any] = {}  # belongs to autograd
        types = [each.type if isinstance(each, Spec) else each for each in operands]
        self.signature = signature_of(kernel, types, options)
        program = _Program(self.signature, operands, targets, homes or [None] * len(operands))
        device = self.signature.device
        self.number_slots = [(slot, numbers.on_device(device, kind).get) for slot, kind in program.number_slots]
        self.strays = [slot for slot, spec in program.array_slots if spec.device is not device]

        settings: dict[str, Any] = {"donate_argnums": range(program.written)} if donate else {}
        if not program.array_slots and not targets and devices.placement(device) is not None:
            settings["out_shardings"] = jax.sharding.make_single_device_sharding(devices.placement(device))

        # A fresh closure, held by this plan alone: JAX frees the executable only when the function dies.
        def run(*flat: Any) -> tuple[jax.Array, ...]:
            return program.run(flat)

        run.__name__ = kernel.name
        self.jitted = compiler.jit(run, kernel.cpu_options, device, **settings)
        with x64(True):
            self.jitted.eval_shape(*self.prepare(list(arguments)))
        self.outputs, self.failures = program.outputs, program.failures
        if device.type == "cpu" and any(spec.numel * spec.dtype.itemsize >= heap.LARGE for spec in self.outputs):
            heap.retain_freed_memory()

    def prepare(self, arguments: list[Any]) -> list[Any]:
        """Put every argument on the kernel's device. Call inside the 64-bit scope."""
        for slot, on_device in self.number_slots:
            arguments[slot] = on_device(arguments[slot])
        for slot in self.strays:
            arguments[slot] = jax.device_put(arguments[slot], devices.to_jax(self.signature.device))
        return arguments


class _Program:
    """The function that a plan compiles. Tracing it fills in `outputs` and `failures`."""

    def __init__(self, signature: Any, operands: Sequence[OperandSpec], targets: int, homes: Sequence[Any]) -> None:
        self.signature, self.operands, self.targets, self.homes = signature, operands, targets, homes
        self.written = len(set(homes) - {None})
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
