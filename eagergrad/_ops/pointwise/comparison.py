"""Comparisons, and tests for special values."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.forms import binary, check_tensors, in_place, unary
from eagergrad._ops.pointwise.declaring import into_booleans, is_inexact, refusing_complex

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "allclose", "eq", "equal", "ge", "greater", "greater_equal", "gt", "is_nonzero", "is_same_size", "isclose",
    "isfinite", "isinf", "isnan", "isneginf", "isposinf", "isreal", "le", "less", "less_equal", "lt", "ne", "not_equal",
]  # fmt: skip

eq = binary("eq", "`input == other`.", jnp.equal, widen=False)
not_equal = ne = binary("ne", "`input != other`.", jnp.not_equal, widen=False)
greater_equal = ge = binary("ge", "`input >= other`.", jnp.greater_equal, promote=promotion.real, widen=False)
greater = gt = binary("gt", "`input > other`.", jnp.greater, promote=promotion.real, widen=False)
less_equal = le = binary("le", "`input <= other`.", jnp.less_equal, promote=promotion.real, widen=False)
less = lt = binary("lt", "`input < other`.", jnp.less, promote=promotion.real, widen=False)

_SIGNED = refusing_complex("{} does not support complex inputs.")
isfinite = unary("isfinite", "Whether an element is neither infinite nor NaN.", jnp.isfinite, promote=promotion.common)
isinf = unary("isinf", "Whether an element is infinite.", jnp.isinf, promote=promotion.common)
isnan = unary("isnan", "Whether an element is NaN.", jnp.isnan, promote=promotion.common)
isneginf = into_booleans(unary("isneginf", "Whether an element is -inf.", jnp.isneginf, promote=_SIGNED))
isposinf = into_booleans(unary("isposinf", "Whether an element is +inf.", jnp.isposinf, promote=_SIGNED))
isreal = unary("isreal", "Whether the imaginary part is zero.", jnp.isreal, promote=promotion.common)


def _isclose(a: jax.Array, b: jax.Array, rtol: jax.Array, atol: jax.Array, *, equal_nan: bool) -> jax.Array:
    close = (a == b) | (jnp.isnan(a) & jnp.isnan(b) & equal_nan)
    if not is_inexact(a):
        a, b = a.astype(jnp.float32), b.astype(jnp.float32)
    error = jnp.abs(a - b)
    allowed = atol.astype(error.dtype) + rtol.astype(error.dtype) * jnp.abs(b)
    return close | (jnp.isfinite(error) & (error <= allowed))


ISCLOSE = Op("isclose", _isclose, promote=promotion.common, exact=("rtol", "atol"), pointwise=True)
ALL_TRUE = Op("all", lambda x: jnp.all(x))
EQUAL = Op("equal", lambda a, b: jnp.all(a == b), promote=promotion.common, widen=False)


def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Whether `abs(input - other) <= atol + rtol * abs(other)`."""
    check_tensors("isclose", input=input, other=other)
    if input.dtype is not other.dtype:
        raise RuntimeError(f"{input.dtype._label} did not match {other.dtype._label}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not tolerance >= 0:
            raise RuntimeError(f"{name} must be greater than or equal to zero, but got {tolerance}")
    return ISCLOSE(input, other, float(rtol), float(atol), equal_nan=bool(equal_nan))


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `abs(input - other) <= atol + rtol * abs(other)` everywhere. With `equal_nan`, NaN is close to NaN.

    Example:
        >>> torch.allclose(torch.tensor([1.0]), torch.tensor([1.001]), rtol=0.01)
        True
    """
    return bool(ALL_TRUE(isclose(input, other, rtol, atol, equal_nan)))


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    check_tensors("equal", input=input, other=other)
    return input.shape == other.shape and bool(EQUAL(input, other))


def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    check_tensors("is_nonzero", input=input)
    return bool(input)


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape."""
    check_tensors("is_same_size", input=input, other=other)
    return input.shape == other.shape


class Methods:
    eq, eq_ = eq, in_place(eq)
    ge, ge_ = greater_equal, greater_equal_ = ge, in_place(ge)
    gt, gt_ = greater, greater_ = gt, in_place(gt)
    le, le_ = less_equal, less_equal_ = le, in_place(le)
    lt, lt_ = less, less_ = lt, in_place(lt)
    ne, ne_ = not_equal, not_equal_ = ne, in_place(ne)
    allclose = allclose
    equal = equal
    is_nonzero = is_nonzero
    is_same_size = is_same_size
    isclose = isclose
    isfinite = isfinite
    isinf = isinf
    isnan = isnan
    isneginf = isneginf
    isposinf = isposinf
    isreal = isreal
