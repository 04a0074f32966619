"""Python's operators on tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._autograd.primitives import ADD
from eagergrad._backend import dtypes, numbers, promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.pointwise import arithmetic, comparison, division, logic, powers, signs
from eagergrad._overrides.methods import unknown_operand

if TYPE_CHECKING:
    import jax

    from eagergrad._tensor import Tensor

Operand: TypeAlias = "TensorBase | numbers.Number | np.ndarray[Any, Any] | np.generic | jax.Array"
_OPERANDS = (TensorBase, float, int, complex)


def operator(
    function: Callable[..., Any], ufunc: np.ufunc | None = None, out: Any = None
) -> Callable[[Any, Operand], Tensor]:
    """Bind a function of two operands. Anything but a tensor, a number or a NumPy array is left to its own type.

    PyTorch leaves arithmetic with an array to NumPy, so there `ufunc` chooses the dtype, and nothing is in place.
    """

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            if isinstance(other, np.ndarray):
                return _with_array(function, ufunc, self, other)
            if numbers.normalize(other) is None:
                return unknown_operand(method, self, other)
        return function(self, other) if out is None else function(self, other, out=out)

    return method


def reflected(function: Callable[..., Any], ufunc: np.ufunc) -> Callable[[Any, Operand], Tensor]:
    return operator(lambda self, other: function(other, self), ufunc)


def _with_array(function: Callable[..., Any], ufunc: np.ufunc | None, x: Tensor, array: np.ndarray[Any, Any]) -> Any:
    own = dtypes.from_numpy(array.dtype)
    if ufunc is None or dtypes.bfloat16 in (x.dtype, own):  # NumPy has no rules for bfloat16
        return function(x, host.upload(np.array(array, order="C"), x.device))
    common = ufunc.resolve_dtypes((x.dtype._numpy, array.dtype, None))[-1]
    result = function(x.to(dtypes.from_numpy(common)), host.upload(np.array(array, common, order="C"), x.device))
    return result.to(dtypes.uint8) if result.dtype is dtypes.bool_ else result  # as `Tensor.__array_wrap__` does


def _divide_into(self: Tensor, numerator: Any) -> Tensor:
    """As in PyTorch, `2 / x` saves neither `x` nor the result, so both may be written to afterwards."""
    return arithmetic.MUL(division.reciprocal(self), numerator)


_CONTAINS = Op("contains", lambda x, element: jnp.any(x == element), promote=promotion.common, widen=False)


class Methods:
    __add__ = __radd__ = operator(ADD, np.add)
    __iadd__ = operator(ADD, np.add, IN_PLACE)
    __sub__ = operator(arithmetic.SUB, np.subtract)
    __rsub__ = operator(arithmetic.RSUB, np.subtract)
    __isub__ = operator(arithmetic.SUB, np.subtract, IN_PLACE)
    __mul__ = __rmul__ = operator(arithmetic.MUL, np.multiply)
    __imul__ = operator(arithmetic.MUL, np.multiply, IN_PLACE)
    __truediv__ = __div__ = operator(arithmetic.DIV, np.divide)
    __rtruediv__ = __rdiv__ = operator(_divide_into, np.divide)
    __itruediv__ = __idiv__ = operator(arithmetic.DIV, np.divide, IN_PLACE)
    __floordiv__ = operator(division.floor_divide, np.floor_divide)
    __rfloordiv__ = reflected(division.floor_divide, np.floor_divide)
    __ifloordiv__ = operator(division.floor_divide, np.floor_divide, IN_PLACE)
    __mod__ = operator(division.remainder, np.remainder)
    __rmod__ = reflected(division.remainder, np.remainder)
    __imod__ = operator(division.remainder, np.remainder, IN_PLACE)
    __pow__ = operator(powers.pow, np.power)
    __rpow__ = reflected(powers.pow, np.power)
    __ipow__ = operator(powers.pow, np.power, IN_PLACE)
    __lshift__ = operator(logic.bitwise_left_shift, np.left_shift)
    __rlshift__ = reflected(logic.bitwise_left_shift, np.left_shift)
    __ilshift__ = operator(logic.bitwise_left_shift, np.left_shift, IN_PLACE)
    __rshift__ = operator(logic.bitwise_right_shift, np.right_shift)
    __rrshift__ = reflected(logic.bitwise_right_shift, np.right_shift)
    __irshift__ = operator(logic.bitwise_right_shift, np.right_shift, IN_PLACE)
    __xor__ = operator(logic.bitwise_xor, np.bitwise_xor)
    __rxor__ = reflected(logic.bitwise_xor, np.bitwise_xor)
    __ixor__ = operator(logic.bitwise_xor, np.bitwise_xor, IN_PLACE)
    __and__ = operator(logic.bitwise_and, np.bitwise_and)
    __rand__ = reflected(logic.bitwise_and, np.bitwise_and)
    __iand__ = operator(logic.bitwise_and, np.bitwise_and, IN_PLACE)
    __or__ = operator(logic.bitwise_or, np.bitwise_or)
    __ror__ = reflected(logic.bitwise_or, np.bitwise_or)
    __ior__ = operator(logic.bitwise_or, np.bitwise_or, IN_PLACE)
    __abs__ = signs.abs
    __invert__ = logic.bitwise_not
    __pos__ = arithmetic.positive
    __neg__ = arithmetic.neg
    __eq__ = cast("Callable[[Any, object], Tensor]", operator(comparison.eq))  # type: ignore[assignment]
    __ne__ = cast("Callable[[Any, object], Tensor]", operator(comparison.ne))  # type: ignore[assignment]
    __ge__ = operator(comparison.ge)
    __gt__ = operator(comparison.gt)
    __le__ = operator(comparison.le)
    __lt__ = operator(comparison.lt)
    __hash__ = object.__hash__

    def __contains__(self, element: Any) -> bool:
        if not isinstance(element, TensorBase) and numbers.normalize(element) is None:
            raise RuntimeError(f"Tensor.__contains__ only supports Tensor or scalar, but got {type(element).__name__}")
        return bool(_CONTAINS(self, element))
