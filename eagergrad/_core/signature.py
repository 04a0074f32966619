"""A call to a kernel without its values, and the pure function that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from eagergrad._backend import devices, dtypes, promotion
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry
from eagergrad._core.spec import TensorType

if TYPE_CHECKING:
    from eagergrad._core.kernel import Kernel

# A tensor's type, a number's Python type, or None for an optional operand that is absent.
OperandType = TensorType | type | None
# By a kernel's name: whether it takes float8, given its operands. Any other kernel refuses.
float8_rules: dict[str, Callable[[Sequence[OperandType]], bool]] = {}


class Signature(NamedTuple):
    kernel: Kernel
    operands: tuple[OperandType, ...]
    options: tuple[tuple[str, Any], ...]
    promoted: dtypes.dtype | None
    device: devices.device

    @property
    def widened(self) -> bool:
        """Whether operands of lower precision are computed in float32, and the results rounded once."""
        return (self.kernel.widen and self.promoted in dtypes.HALVES) or self.promoted in dtypes.FLOAT8

    def promote(self, position: int, value: Any) -> Any:
        """An operand as the forward and backward kernels receive it."""
        if value is None or self.promoted is None or self.kernel.operand_name(position) in self.kernel.exact:
            return value
        type = self.operands[position]
        # A lone factor keeps its precision, as a number does: a loss scale of 65536 is infinite in float16.
        if isinstance(type, TensorType) and not (self.widened and self.kernel.pointwise and type.numel == 1):
            value = cast(value, self.promoted._numpy)
        return cast(value, jnp.float32 if self.widened else self.promoted._numpy)

    def forward(self, promoted: Sequence[Any]) -> tuple[jax.Array, ...]:
        """The outputs, then the residuals, in the precision that they are computed in."""
        results = self.kernel.forward(*promoted, **dict(self.options))
        return tuple(map(jnp.asarray, results if isinstance(results, tuple | list) else (results,)))

    def evaluate(self, values: Sequence[Any]) -> tuple[jax.Array, ...]:
        """From the operands' values to the outputs, then the residuals."""
        results = self.forward([self.promote(position, value) for position, value in enumerate(values)])
        visible = len(results) - len(self.kernel.residuals)
        rounded = self.promoted._numpy if self.promoted and self.widened else jnp.float32
        return tuple(
            cast(result, rounded if index < visible and result.dtype == jnp.float32 else result.dtype)
            for index, result in enumerate(results)
        )


def signature_of(kernel: Kernel, operands: Sequence[OperandType], options: dict[str, Any]) -> Signature:
    """Check devices and broadcasting, and choose the dtype to compute in."""
    tensors = [each for each in operands if isinstance(each, TensorType)]
    if kernel.pointwise:
        geometry.broadcast_shapes(*(each.shape for each in tensors))
    promoted = None
    if kernel.promote is not None:
        participants = [
            participant(each)
            for position, each in enumerate(operands)
            if each is not None and kernel.operand_name(position) not in kernel.exact
        ]
        promoted = kernel.promote(kernel.name, participants, options)
    for dtype in (promoted, options.get("dtype")) if promoted else (*(t.dtype for t in tensors), options.get("dtype")):
        if dtype in dtypes.FLOAT8 and not _takes_float8(kernel, operands):
            raise NotImplementedError(f"\"{kernel.name}\" not implemented for '{dtype._label}'")
    device = options.get("device") or _common_device(kernel, operands)
    return Signature(kernel, tuple(operands), tuple(options.items()), promoted, device)


def _takes_float8(kernel: Kernel, operands: Sequence[OperandType]) -> bool:
    return kernel.follows_others or (kernel.name in float8_rules and float8_rules[kernel.name](operands))


def participant(operand: TensorType | type) -> promotion.Participant:
    if isinstance(operand, TensorType):
        return promotion.Participant(operand.dtype, promotion.DIMENSIONED if operand.shape else promotion.ZERO_DIM)
    return promotion.Participant(promotion.number_dtype(operand), promotion.NUMBER)


def _common_device(kernel: Kernel, operands: Sequence[OperandType]) -> devices.device:
    """As in PyTorch, a 0-dim CPU tensor may join tensors on any device."""
    found = devices.CPU
    placed = [
        each.device for each in operands if isinstance(each, TensorType) and (each.shape or each.device is not found)
    ]
    for device in placed:
        if device is not placed[0]:
            raise RuntimeError(
                f"{kernel.name}: Expected all tensors to be on the same device, "
                f"but found at least two devices, {placed[0]} and {device}!"
            )
    return placed[0] if placed else found
