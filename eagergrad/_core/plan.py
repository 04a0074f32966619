"""What the runtime runs for a kernel and a set of operand specs: read the windows, compute, write back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._backend import devices, dtypes, promotion, settings, value_checks
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp, switch
from eagergrad._backend.scopes import kernel_tracing
from eagergrad._core import access
from eagergrad._core.signature import signature_of
from eagergrad._core.spec import Spec, fresh_spec, tensor_type
from eagergrad._runtime import queue
from eagergrad._runtime.call import Call
from eagergrad._runtime.values import ArrayType, Value

if TYPE_CHECKING:
    from eagergrad._core.kernel import Kernel

OperandSpec = Spec | type | None


class ArgumentError(ValueError):
    """The ValueError for a kernel to raise. A plain one is taken to be JAX's, and reworded."""


class Plan(Call):
    """Its arrays are the stored ones of its tensors. Its numbers are, in order, their offsets and the other operands.

    A plan that writes takes the written storages' arrays first, each once, and `written_slots` says which operands
    live in those. It returns their new arrays, then the fresh `outputs`, whose specs the first run finds.
    """

    outputs: Sequence[Spec] = ()
    route: Any = queue  # what it is submitted to: see `padding.choose_route`

    def __init__(
        self,
        kernel: Kernel,
        operands: Sequence[OperandSpec],
        options: dict[str, Any],
        *,
        targets: int = 0,
        written_slots: Sequence[int | None] = (),
        donates: bool = False,
    ) -> None:
        self.recipes: dict[Any, Any] = {}  # belongs to autograd
        self.signature = signature_of(kernel, [each.type if type(each) is Spec else each for each in operands], options)  # type: ignore[misc]
        self._operands, self._targets = operands, targets
        self._precisions = settings.current.precisions(self.signature.device.type)
        stored: list[Any] = [None] * len(set(written_slots) - {None})
        written = len(stored)
        kinds: list[Any] = []
        # For each operand: the place of its array among the arrays, and of its offset or itself among the numbers.
        self._places: list[tuple[int | None, int | None]] = []
        for position, operand in enumerate(operands):
            slot, kind = written_slots[position] if written else None, operand
            if isinstance(operand, Spec):
                if slot is None:
                    slot = len(stored)
                    stored.append(None)
                stored[slot], kind = stored[slot] or operand.stored, int if operand.needs_offset else None
            self._places.append((slot, None if kind is None else len(kinds)))
            if kind is not None:
                kinds.append(kind)
        device = self.signature.device
        if device.type == "tpu":  # it has no complex128
            kinds = [np.complex64 if kind is complex else kind for kind in kinds]
        super().__init__(
            kernel.name,
            device,
            [ArrayType(each.shape, each.dtype._numpy) for each in stored],
            kinds,
            written=written,
            donates=donates,
            moved=[slot for slot, each in enumerate(stored) if each.device is not device],
            cpu_options=kernel.cpu_options,
        )

    def function(self, *arguments: Any) -> Sequence[Any]:
        if switch.functions is not None:
            return self._compute(arguments[: len(self.arrays)], arguments[len(self.arrays) :])
        with kernel_tracing(*self._precisions):
            return self._compute(arguments[: len(self.arrays)], arguments[len(self.arrays) :])

    def _compute(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        values: list[Any] = []
        for spec, (slot, place) in zip(self._operands, self._places, strict=True):
            number = None if place is None else numbers[place]
            values.append(number if slot is None else access.read(arrays[slot], spec, 0 if place is None else number))  # type: ignore[arg-type]
        conditions: list[value_checks.Condition] = []
        with value_checks.collecting(conditions):
            results = self._evaluate(values)
        flag = []
        if conditions:
            self.failures, flag = [condition.failure for condition in conditions], [value_checks.to_flag(conditions)]

        stored = list(arrays[: self.written])
        for position in range(self._targets):
            target, (slot, place) = self._operands[position], self._places[position]
            assert isinstance(target, Spec) and slot is not None
            result = _fit_to_target(results[position], target)
            if flag and self.signature.kernel.guards_writes:
                result = jnp.where(flag[0][0] == 0, result, values[position])
            stored[slot] = access.write(stored[slot], target, 0 if place is None else numbers[place], result)
        fresh = results[self._targets :]
        if not self.outputs:
            self.outputs = [self._output_spec(result) for result in fresh]
        return (*stored, *map(access.arrange, fresh, self.outputs), *flag)

    def _evaluate(self, values: Sequence[Any]) -> tuple[jax.Array, ...]:
        try:
            return self.signature.evaluate(values)
        except ArgumentError as error:
            raise ValueError(*error.args) from None
        except (TypeError, ValueError) as error:
            tensors = [f"{each.dtype._name}{list(each.shape)}" for each in self._operands if isinstance(each, Spec)]
            reason = str(error).splitlines()[0]
            if "None" in reason and any(each is None for each in self._operands):
                raise TypeError(f"{self.signature.kernel.name}(): argument must be Tensor, not NoneType") from error
            raise RuntimeError(f"{self.signature.kernel.name} cannot take {', '.join(tensors)}: {reason}") from error

    def _output_spec(self, result: jax.Array) -> Spec:
        signature = self.signature
        type = tensor_type(result.shape, dtypes.from_numpy(result.dtype), signature.device)
        if signature.kernel.layout is None:
            return fresh_spec(type)
        number = fresh_spec(tensor_type((), type.dtype, type.device))
        specs = [each if isinstance(each, Spec) else number for each in self._operands if each is not None]
        return fresh_spec(type, signature.kernel.layout(specs, result.shape, dict(signature.options)))


class MetaPlan(Plan):
    """A plan that involves the meta device. It is only traced, and its arrays are shapes with a dtype."""

    is_compiled = False

    def __init__(self, kernel: Kernel, operands: Sequence[OperandSpec], options: dict[str, Any], **writing: Any):
        super().__init__(kernel, operands, options, **{**writing, "donates": False})
        destinations: list[Any] = [self, *operands[: self._targets]]
        if any(each.device is not devices.META for each in destinations):
            raise no_values()
        self.trace()
        self.failures, self.is_light, self.can_wait = (), False, False
        self._fresh = [jax.ShapeDtypeStruct(*each) for each in (self.results or ())[self.written :]]

    def run(
        self, operands: Sequence[Value], numbers: Sequence[Any], flags: int, will_fuse: bool = False
    ) -> Sequence[Any]:
        return self.through_jit([value.array for value in operands], numbers)

    def through_jit(self, arrays: list[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        return [*arrays[: self.written], *self._fresh]


def no_values() -> NotImplementedError:
    return NotImplementedError(
        "Cannot copy out of meta tensor; no data! Tensor.item() cannot be called on meta tensors, and neither can "
        "an op whose result's shape depends on values."
    )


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
