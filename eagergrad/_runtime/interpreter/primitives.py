"""The one table from the name of a JAX primitive to its NumPy function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from eagergrad._runtime.interpreter import elementwise, factorisations, products, reductions, shapes
from eagergrad._runtime.interpreter.meter import Unsupported

ELEMENTWISE = elementwise.ARITHMETIC | elementwise.EXACT
TABLE = ELEMENTWISE | shapes.VIEWS | shapes.COPIES | reductions.REDUCTIONS | products.PRODUCTS
TABLE |= factorisations.FACTORISATIONS

# Hints, and facts about types that the operands already show.
_NO_EFFECT = frozenset(
    """indices_are_sorted input_dtype is_stable out_sharding precision sharding unique_indices update_consts
    update_jaxpr weak_type""".split()  # noqa: SIM905
)


@functools.cache
def _parameters_of(function: Any) -> tuple[str, ...]:
    code = getattr(function, "__code__", None)  # a ufunc has none
    return () if code is None else code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]


def bind(name: str, parameters: Mapping[str, Any], first_dtype: Any) -> Callable[..., Any]:
    """The primitive as a function of its operands. A parameter that a later JAX adds makes it unsupported."""
    function = TABLE.get(name)
    if function is None:
        raise Unsupported(f"the primitive {name}")
    known = _parameters_of(function)
    for key, value in parameters.items():
        if value is not None and key not in known and key not in _NO_EFFECT:
            raise Unsupported(f"the parameter {key} of {name}")
    if known:
        function = functools.partial(function, **{key: parameters[key] for key in known if key in parameters})
    if name in elementwise.ARITHMETIC and elementwise.is_half(first_dtype):
        return elementwise.in_single_precision(function)
    return function
