"""Logical and bitwise ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.forms import Binary, binary, in_place, unary
from eagergrad._ops.pointwise.declaring import integer, integral, of_tensors

__all__ = [
    "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "logical_and", "logical_not", "logical_or", "logical_xor",
]  # fmt: skip


def _logical(name: str, doc: str, combine: Callable[[Any, Any], Any]) -> Binary:
    return of_tensors(binary(name, doc, lambda a, b: combine(a != 0, b != 0), promote=None))


logical_and = _logical("logical_and", "Whether both are nonzero.", jnp.logical_and)
logical_or = _logical("logical_or", "Whether either is nonzero.", jnp.logical_or)
logical_xor = _logical("logical_xor", "Whether exactly one is nonzero.", jnp.logical_xor)
logical_not = unary("logical_not", "Whether an element is zero.", lambda x: x == 0, promote=promotion.common)
bitwise_and = binary("bitwise_and", "`input & other`.", jnp.bitwise_and, numbers="either", promote=integral)
bitwise_or = binary("bitwise_or", "`input | other`.", jnp.bitwise_or, numbers="either", promote=integral)
bitwise_xor = binary("bitwise_xor", "`input ^ other`.", jnp.bitwise_xor, numbers="either", promote=integral)
bitwise_not = unary("bitwise_not", "`~input`.", jnp.bitwise_not, promote=integral)
bitwise_left_shift = binary(
    "bitwise_left_shift", "`input << other`.", jnp.left_shift, numbers="either", promote=integer
)
bitwise_right_shift = binary(
    "bitwise_right_shift", "`input >> other`.", jnp.right_shift, numbers="either", promote=integer
)


class Methods:
    bitwise_and, bitwise_and_ = bitwise_and, in_place(bitwise_and)
    bitwise_left_shift, bitwise_left_shift_ = bitwise_left_shift, in_place(bitwise_left_shift)
    bitwise_not, bitwise_not_ = bitwise_not, in_place(bitwise_not)
    bitwise_or, bitwise_or_ = bitwise_or, in_place(bitwise_or)
    bitwise_right_shift, bitwise_right_shift_ = bitwise_right_shift, in_place(bitwise_right_shift)
    bitwise_xor, bitwise_xor_ = bitwise_xor, in_place(bitwise_xor)
    logical_and, logical_and_ = logical_and, in_place(logical_and)
    logical_not, logical_not_ = logical_not, in_place(logical_not)
    logical_or, logical_or_ = logical_or, in_place(logical_or)
    logical_xor, logical_xor_ = logical_xor, in_place(logical_xor)
