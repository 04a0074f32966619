"""Read numbers, arrays and nested sequences of them into one NumPy array."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._backend import dtypes, promotion, settings
from eagergrad._backend.numbers import KINDS
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.pointwise.scalars import check_fits

Array = np.ndarray[Any, Any]


def is_sequence(data: object) -> bool:
    """Whether it has a length and items by position, as a data frame's column has without being a `Sequence`."""
    kind = type(data)
    return hasattr(kind, "__len__") and hasattr(kind, "__getitem__") and not isinstance(data, Mapping)


def items_of(sequence: Any) -> Sequence[Any]:
    """The items in order. A column is iterated, because its subscripts are labels and not positions."""
    if isinstance(sequence, list | tuple | range):
        return sequence
    if hasattr(sequence, "columns"):  # iterating would give the names of the columns
        kind = type(sequence).__name__
        raise ValueError(f"could not determine the shape of object type '{kind}'. Pass its .to_numpy() instead.")
    return list(itertools.islice(sequence, len(sequence)))


def to_array(data: Any, dtype: dtypes.dtype | None) -> Array:
    """A new C-contiguous array. Without a `dtype`, it takes the one that all elements promote to."""
    if isinstance(data, np.ndarray):  # a whole array is cast as a tensor is, without a check of its range
        own = dtypes.from_numpy(data.dtype)
        return np.array(data, (dtype or own)._numpy, order="C")
    found: set[dtypes.dtype] = set()
    try:
        nested = _gather(data, dtype, found)
    except RecursionError:  # as for a list that contains itself
        raise ValueError(f"too many dimensions '{type(data).__name__}'") from None
    if dtype is None:
        dtype = functools.reduce(promotion.promote_types, found) if found else settings.current.default_dtype
    try:
        return np.array(nested, dtype._numpy, order="C")
    except (OverflowError, ValueError):
        return _convert_with_checks(nested, dtype)


def _gather(data: Any, dtype: dtypes.dtype | None, found: set[dtypes.dtype]) -> Any:
    """Nested lists that NumPy can read, noting the dtype of every leaf."""
    if type(data) in KINDS:
        found.add(promotion.number_dtype(type(data)))
        return data
    if isinstance(data, TensorBase):
        if data.numel() != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return _typed(host.download(data).reshape(()), dtype, found)
    if isinstance(data, np.ndarray | np.generic | jax.Array) or _is_typed_column(data):
        return _typed(np.asarray(data), dtype, found)
    if isinstance(data, str | bytes):
        raise TypeError(f"new(): invalid data type '{type(data).__name__}'")
    if is_sequence(data):
        items = items_of(data)
        kinds = set(map(type, items))
        if kinds <= KINDS:
            found.update(map(promotion.number_dtype, kinds))
            return items
        return [_gather(item, dtype, found) for item in items]
    return _gather(_as_number(data, dtype), dtype, found)


def _is_typed_column(data: Any) -> bool:
    """Whether NumPy can read the sequence whole. Its elements then keep their dtype, which iterating would lose."""
    own = getattr(data, "dtype", None)
    return isinstance(own, np.dtype) and own.kind in "biufc" and is_sequence(data) and len(data) > 0


def _typed(values: Array, dtype: dtypes.dtype | None, found: set[dtypes.dtype]) -> Array:
    own = dtypes.from_numpy(values.dtype)
    found.add(own)
    # NumPy would silently turn a missing label, which is NaN, into some integer.
    if dtype is not None and dtype is not own and dtype._category == dtypes.INTEGER and values.size:
        check_fits(values.min().item(), dtype)
        check_fits(values.max().item(), dtype)
    return values


def _as_number(data: Any, dtype: dtypes.dtype | None) -> Any:
    """A subclass of a number as that number. Given a dtype, so is whatever converts to one, such as a Decimal."""
    kinds: tuple[Any, ...] = (int, float, complex)
    for kind in kinds:
        if isinstance(data, kind):
            return kind(data)
    if dtype is None:
        raise RuntimeError(f"Could not infer dtype of {type(data).__name__}")
    if hasattr(data, "__index__"):
        return operator.index(data)
    if dtype._differentiable and hasattr(data, "__float__"):
        return float(data)
    raise TypeError(f"an element of a {dtype._name} tensor must be real number, not {type(data).__name__}")


def _convert_with_checks(nested: Any, dtype: dtypes.dtype) -> Array:
    """For what NumPy refused: name the cause, or else wrap the negative numbers that an unsigned dtype takes."""
    try:
        np.shape(nested)
    except ValueError as error:
        raise ValueError(f"expected sequence of length equal to its neighbours': {error}") from None
    elements = np.array(nested, object)
    for element in elements.flat:
        if isinstance(element, int) and not -(2**63) <= element < 2**63 and not dtype._differentiable:
            raise ValueError(f"Overflow when unpacking long long: {element} does not fit in int64")
        check_fits(element, dtype)
    return elements.astype(np.int64).astype(dtype._numpy)
