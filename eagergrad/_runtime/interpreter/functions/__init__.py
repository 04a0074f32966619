"""The `jnp` and `lax` functions that kernels may call on the direct route, by the names that the switch looks up.

This table need not be complete, nor lenient: any exception sends the call to the traced route, which also words the
errors. But what it does return must have JAX's shape, dtype and weak type.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad._runtime.interpreter.arrays import HostArray
from eagergrad._runtime.interpreter.functions import arranging, control, multiplying, pointwise, reducing
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS
from eagergrad._runtime.interpreter.functions.types import convert


def _reflected(function: Callable[[Any, Any], HostArray]) -> Callable[[Any, Any], HostArray]:
    return lambda self, other: function(other, self)


def _add_methods() -> None:
    """Give `HostArray` its operators, and the methods that stand for a function."""
    binary = """add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:power
        and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift rshift:right_shift matmul:matmul"""
    others = """eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal neg:negative pos:positive
        abs:abs invert:bitwise_not"""
    members: dict[str, Any] = {}
    for pair in (*binary.split(), *others.split()):
        symbol, name = pair.split(":")
        members[f"__{symbol}__"] = FUNCTIONS[f"jnp.{name}"]
        if pair in binary:
            members[f"__r{symbol}__"] = _reflected(FUNCTIONS[f"jnp.{name}"])
    methods = (
        "all any clip conj cumprod cumsum diagonal dot max mean min prod ravel repeat round squeeze sum swapaxes take"
    )
    members.update({name: FUNCTIONS[f"jnp.{name}"] for name in methods.split()})
    members.update(
        astype=convert,
        flatten=FUNCTIONS["jnp.ravel"],
        reshape=lambda self, *shape: self.viewing(self.values.reshape(*shape)),
        transpose=lambda self, *order: self.viewing(self.values.transpose(*order)),
        real=property(FUNCTIONS["jnp.real"]),
        imag=property(FUNCTIONS["jnp.imag"]),
        T=property(lambda self: self.viewing(self.values.T)),
        mT=property(lambda self: self.viewing(self.values.mT)),
    )
    for name, member in members.items():
        setattr(HostArray, name, member)


_add_methods()
