"""Python's operators on tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.primitives import ADD
from eagergrad._backend import numbers
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.pointwise import arithmetic, comparison

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_OPERANDS = (TensorBase, float, int, complex)


def operator(function: Callable[..., Any], out: Any = None) -> Callable[[Any, Any], Tensor]:
    """Bind a function of two operands. Anything but a tensor, a number or a NumPy array is left to its own type."""

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            if isinstance(other, np.ndarray):
                other = host.upload(other.copy(), self.device)
            elif numbers.normalize(other) is None:
                return NotImplemented
        return function(self, other) if out is None else function(self, other, out=out)

    return method


def reflected(function: Callable[..., Any]) -> Callable[[Any, Any], Tensor]:
    return operator(lambda self, other: function(other, self))


class Methods:
    __add__ = __radd__ = operator(ADD)
    __iadd__ = operator(ADD, IN_PLACE)
    __sub__ = operator(arithmetic.SUB)
    __rsub__ = operator(arithmetic.rsub)
    __isub__ = operator(arithmetic.SUB, IN_PLACE)
    __mul__ = __rmul__ = operator(arithmetic.MUL)
    __imul__ = operator(arithmetic.MUL, IN_PLACE)
    __truediv__ = operator(arithmetic.DIV)
    __rtruediv__ = reflected(arithmetic.DIV)
    __itruediv__ = operator(arithmetic.DIV, IN_PLACE)
    __pow__ = operator(arithmetic.pow)
    __rpow__ = reflected(arithmetic.pow)
    __ipow__ = operator(arithmetic.pow, IN_PLACE)
    __neg__ = arithmetic.neg
    __eq__ = operator(comparison.eq)  # type: ignore[assignment]
    __ne__ = operator(comparison.ne)  # type: ignore[assignment]
    __ge__ = operator(comparison.ge)
    __gt__ = operator(comparison.gt)
    __le__ = operator(comparison.le)
    __lt__ = operator(comparison.lt)
    __hash__ = object.__hash__
