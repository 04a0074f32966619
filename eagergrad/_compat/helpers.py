"""The answers that compute something: PyTorch's small private functions, which libraries call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad._backend import dtypes


class _SparseType(type):
    """The old constructors of sparse tensors, such as `sparse.FloatTensor`."""

    dtype: dtypes.dtype

    def __call__(cls, indices: Any, values: Any, size: Any = None) -> Any:
        if values.dtype is not cls.dtype:
            raise TypeError(f"expected values of dtype {cls.dtype}, but got {values.dtype}")
        return eagergrad.sparse_coo_tensor(indices, values, size)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, eagergrad.Tensor) and instance.is_sparse and instance.dtype is cls.dtype


SparseHalf, SparseFloat, SparseDouble, SparseLong = (
    _SparseType(f"{dtype._label}Tensor", (), {"dtype": dtype, "__module__": "eagergrad.sparse"})
    for dtype in (dtypes.float16, dtypes.float32, dtypes.float64, dtypes.int64)
)


def assert_true(condition: Any, message: str) -> None:
    """`assert`, as a function."""
    if not condition:
        raise AssertionError(message)


def check_with(error_type: type[Exception], cond: bool, message: Callable[[], object] | None = None) -> None:
    """Raise unless the condition holds. The message is made only then."""
    if not isinstance(cond, bool):
        raise TypeError(f"cond must be a bool, but got {type(cond)}")
    if not cond:
        raise error_type("Expected cond to be True, but got False." if message is None else str(message()))


def check(cond: bool, message: Callable[[], object] | None = None) -> None:
    """`check_with`, for a RuntimeError."""
    check_with(RuntimeError, cond, message)


def check_all_with(error_type: type[Exception], cond: Any, message: Callable[[], object] | None = None) -> None:
    """`check_with`, for every element of a tensor."""
    if not isinstance(cond, eagergrad.Tensor) or cond.dtype is not dtypes.bool_:
        raise TypeError(f"cond must be a tensor of dtype torch.bool, but got {getattr(cond, 'dtype', type(cond))}")
    check_with(error_type, cond.is_meta or bool(cond.all()), message)


def check_all(cond: Any, message: Callable[[], object] | None = None) -> None:
    """`check_all_with`, for a RuntimeError."""
    check_all_with(RuntimeError, cond, message)


def check_is_size(size: int, message: Callable[[], object] | None = None, *, max: int | None = None) -> None:
    """`check` that a number can be a size."""
    check(size >= 0 and (max is None or size <= max), message)


def assert_async(input: Any, assert_msg: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    """`check`, for a tensor of one element."""
    check(input.is_meta or bool(input), lambda: assert_msg)


def shape_as_tensor(input: Any) -> Any:
    """A tensor's sizes."""
    return eagergrad.tensor(input.shape, dtype=dtypes.int64, device="cpu")


def element_size(dtype: dtypes.dtype) -> int:
    """In bytes."""
    return dtype.itemsize


def softmax_gradient(grad_output: Any, output: Any, dim: int, input_dtype: dtypes.dtype) -> Any:
    """The gradient of `softmax`, from its result."""
    return (output * (grad_output - (grad_output * output).sum(dim, keepdim=True))).to(input_dtype)
