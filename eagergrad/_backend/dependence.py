"""Which inputs of a traced program its value checks depend on."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from jax.extend.core import Jaxpr, Var


def integers_checked(jaxpr: Jaxpr) -> list[int] | None:
    """The numbers of the inputs that the last output, the flag, depends on; None unless all are integer or boolean.

    Such a flag, as for labels or indices, can be computed ahead of the program, without waiting for any float.
    """
    if jaxpr.effects:
        return None
    is_read = _reads(jaxpr, [False] * (len(jaxpr.outvars) - 1) + [True])
    read = list(itertools.compress(range(len(is_read)), is_read))
    return None if any(jnp.issubdtype(jaxpr.invars[n].aval.dtype, jnp.inexact) for n in read) else read  # type: ignore[attr-defined]


def _reads(jaxpr: Jaxpr, wanted: Sequence[bool]) -> list[bool]:
    """For each input, whether a wanted output may depend on it."""
    live = {var for var in itertools.compress(jaxpr.outvars, wanted) if isinstance(var, Var)}
    for equation in reversed(jaxpr.eqns):
        used = [var in live for var in equation.outvars]
        if any(used):
            sources = equation.invars
            if equation.primitive.name == "jit":
                sources = list(itertools.compress(sources, _reads(equation.params["jaxpr"].jaxpr, used)))
            live.update(var for var in sources if isinstance(var, Var))
    return [var in live for var in jaxpr.invars]
