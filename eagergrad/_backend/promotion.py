"""PyTorch's type promotion, and the policies by which an op chooses the dtype that it computes in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eagergrad._backend import dtypes, settings
from eagergrad._backend.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, dtype

NUMBER, ZERO_DIM, DIMENSIONED = range(3)


class Participant(NamedTuple):
    """An operand as promotion sees it: within a category, only the highest rank counts."""

    dtype: dtype
    rank: int


Policy = Callable[[str, Sequence[Participant], Mapping[str, Any]], dtype]


def number_dtype(kind: type) -> dtype:
    """The dtype that a Python number of this type has on its own."""
    default = settings.current.default_dtype
    return {bool: dtypes.bool_, int: dtypes.int64, float: default, complex: default.to_complex()}[kind]


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The smallest dtype that is neither smaller nor of a lower category than either."""
    low, high = sorted((type1, type2), key=lambda each: each._category)
    if low is not high and (low in dtypes.FLOAT8 or high in dtypes.FLOAT8):
        raise RuntimeError(
            f"Promotion for Float8 Types is not supported, attempted to promote {type1._label} and {type2._label}"
        )
    if low is high or low._category == BOOLEAN:
        return high
    if high._category == INTEGER:
        if any(not each.is_signed and each.itemsize > 1 for each in (low, high)):
            raise RuntimeError(f"Promotion for uint16, uint32, uint64 types is not supported: {low} and {high}")
        return dtypes.from_numpy(np.promote_types(low._numpy, high._numpy))
    if low._category == INTEGER:
        return high
    real = max(low.to_real(), high.to_real(), dtypes.float32, key=lambda each: each.itemsize)
    return real.to_complex() if high._category == COMPLEX else real


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether a result of one dtype may be written into a tensor of another."""
    return from_._category <= to._category


def result_dtype(participants: Sequence[Participant]) -> dtype:
    result: dtype | None = None
    for rank in (NUMBER, ZERO_DIM, DIMENSIONED):
        peers = [each.dtype for each in participants if each.rank == rank]
        if not peers:
            continue
        higher = functools.reduce(promote_types, peers)
        if result is None or higher._category >= result._category:
            result = higher
        elif higher._category == FLOATING:
            result = higher.to_complex()
    return settings.current.default_dtype if result is None else result


def common(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
    """Ordinary promotion, as in `add`."""
    return result_dtype(participants)


def floating(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
    """Integers and booleans become the default float, as in `sin` and `div`."""
    result = result_dtype(participants)
    return result if result._differentiable else settings.current.default_dtype


def same(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
    """All tensors must already share a dtype, as in `matmul`. Numbers are cast to it."""
    first, *others = [each.dtype for each in participants if each.rank != NUMBER]
    for other in others:
        if other is not first:
            raise RuntimeError(
                f"{name}: expected its tensors to have the same dtype, but got {first._label} and {other._label} "
                f"(expected scalar type {first._label} but found {other._label})"
            )
    return first


def same_floating(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
    """As `same`, and integers are refused, as in `softmax`."""
    result = same(name, participants, options)
    if not result._differentiable:
        raise NotImplementedError(f"\"{name}\" not implemented for '{result._label}'")
    return result


def accumulating(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
    """The `dtype` option if given; else integers and booleans become int64, as in `sum`."""
    result = result_dtype(participants)
    return options.get("dtype") or (result if result._differentiable else dtypes.int64)


def excluding(policy: Policy, *categories: int) -> Policy:
    """`policy`, for an op that is not defined on these categories of dtype."""

    def restricted(name: str, participants: Sequence[Participant], options: Mapping[str, Any]) -> dtype:
        result = policy(name, participants, options)
        if result._category in categories:
            raise NotImplementedError(f"\"{name}\" not implemented for '{result._label}'")
        return result

    return restricted


real = excluding(common, COMPLEX)
real_floating = excluding(floating, COMPLEX)
