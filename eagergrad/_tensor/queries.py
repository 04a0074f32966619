"""Questions about a tensor, as functions."""

from __future__ import annotations

from typing import Any, TypeGuard

from eagergrad._backend import dtypes, numbers, promotion
from eagergrad._core.signature import participant
from eagergrad._ops.forms import F
from eagergrad._overrides.methods import body_of
from eagergrad._tensor.tensor import Tensor

__all__ = [
    "detach",
    "detach_",
    "get_device",
    "is_complex",
    "is_floating_point",
    "is_inference",
    "is_signed",
    "is_tensor",
    "numel",
    "result_type",
]


def _body(method: F) -> F:
    return body_of(method.__name__)


detach, detach_, numel = _body(Tensor.detach), _body(Tensor.detach_), _body(Tensor.numel)
is_complex, is_floating_point = _body(Tensor.is_complex), _body(Tensor.is_floating_point)
get_device, is_inference, is_signed = _body(Tensor.get_device), _body(Tensor.is_inference), _body(Tensor.is_signed)


def is_tensor(obj: object, /) -> TypeGuard[Tensor]:
    """Whether the object is a tensor."""
    return isinstance(obj, Tensor)


def result_type(tensor1: Tensor | numbers.Number, tensor2: Tensor | numbers.Number) -> dtypes.dtype:
    """The dtype of an arithmetic op on these operands."""
    types: list[Any] = [each._spec.type if isinstance(each, Tensor) else type(each) for each in (tensor1, tensor2)]
    return promotion.result_dtype([participant(each) for each in types])
