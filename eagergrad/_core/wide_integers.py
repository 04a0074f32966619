"""Python integers that int64 cannot hold. PyTorch takes those that fit uint64, and refuses the rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._backend import dtypes, numbers
from eagergrad._core.signature import signature_of
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._core.kernel import Kernel


class WideIntegerError(OverflowError):
    """A kernel was given such an integer. An op catches this, and calls again with `narrowed` operands."""

    def __init__(self, kernel_name: str, value: int) -> None:
        super().__init__(f"{kernel_name}(): int too big to convert: {value} does not fit in int64")


def narrowed(kernel: Kernel, operands: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """The operands, with each wide integer as a float, or wrapped around if the kernel computes in integers."""
    values = [each if each is None or isinstance(each, TensorBase) else numbers.normalize(each) for each in operands]
    types = [each._spec.type if isinstance(each, TensorBase) else each and each[0] for each in values]
    present = [each.dtype for each in operands if isinstance(each, TensorBase)]
    computed = signature_of(kernel, types, options).promoted or options.get("dtype")
    is_inexact = computed._differentiable if computed else any(each._differentiable for each in present)

    def narrow(operand: Any) -> Any:
        kind, value = numbers.normalize(operand) or (None, None)
        if kind is not int or type(value) is not int or -(2**63) <= value < 2**63:
            return operand
        if not 0 <= value < 2**64:
            raise OverflowError(f"{kernel.name}(): int too big to convert: {value}. Pass it as a float.") from None
        if is_inexact:
            return float(value)
        if any(each._category == dtypes.INTEGER for each in (*present, options.get("dtype", dtypes.bool_))):
            return value - 2**64
        raise RuntimeError(f"value cannot be converted to type int64_t without overflow: {value}") from None

    return list(map(narrow, operands))
