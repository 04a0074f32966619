"""How each primitive runs on padded arrays. One that is not in the table is never given any.

A rule takes the step and its operands. It returns arrays of the step's padded shapes, whose true elements are what the
primitive gives without padding, whatever the operands' pads hold. To add one, put it in the table; the tests then
compare it with the primitive on every sample of the op table that uses it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from eagergrad._runtime.padding import moves
from eagergrad._runtime.padding.operand import NoRule, Operand, Step, masked, positions

# No element of a result depends on the pad: they work element by element, or only relabel dims.
_BLIND_TO_PADS = """
    abs acos acosh add add_any and asin asinh atan atan2 atanh bessel_i0e bessel_i1e bitcast_convert_type cbrt ceil
    clamp clz complex conj convert_element_type copy cos cosh digamma div eq erf erf_inv erfc exp exp2 expm1 floor ge gt
    imag integer_pow is_finite le lgamma log log1p logistic lt max min mul name ne neg nextafter not
    optimization_barrier or population_count pow real reduce_precision rem round rsqrt select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sinh sqrt square squeeze stack stop_gradient sub tan tanh
    transpose xor
"""


def _as_it_is(step: Step, *operands: Operand) -> Any:
    return step.bind(*(each.array for each in operands))


def _to_shape(step: Step, *operands: Operand) -> Any:
    return step.bind(*(each.array for each in operands), shape=step.shapes[0])


def _along_fixed_axis(step: Step, x: Operand) -> Any:
    if x.padded([step.params.get("axis", -1)]):
        raise NoRule
    return step.bind(x.array)


def _extreme(dtype: Any, highest: bool) -> Any:
    if dtype == np.bool_:
        return highest
    if jnp.issubdtype(dtype, np.integer):
        return jnp.iinfo(dtype).max if highest else jnp.iinfo(dtype).min
    if not jnp.issubdtype(dtype, np.floating) or dtype.itemsize == 1:  # some kinds of float8 have no infinity
        raise NoRule
    return np.inf if highest else -np.inf


def _one(dtype: Any) -> Any:
    if dtype.kind == "c":  # an infinity times 1+0j has a NaN part
        raise NoRule
    return 1


_IDENTITIES: dict[str, Callable[[Any], Any]] = {
    "reduce_sum cumsum reduce_or reduce_xor": lambda dtype: 0,
    "reduce_prod cumprod": _one,
    "reduce_and": lambda dtype: ~np.zeros((), dtype),
    # Of equal elements `argmax` takes the first, which is never in the pad.
    "reduce_max cummax argmax cumlogsumexp": functools.partial(_extreme, highest=False),
    "reduce_min cummin argmin": functools.partial(_extreme, highest=True),
}


def _reduction(identity: Callable[[Any], Any], step: Step, x: Operand) -> Any:
    axes = x.padded(step.params["axes"] if "axes" in step.params else [step.params["axis"]])
    return step.bind(masked(x, axes, identity(x.array.dtype)) if axes else x.array)


def _product(step: Step, a: Operand, b: Operand) -> Any:
    """Both sides are masked, since zero times an infinity is NaN."""
    (of_a, of_b), _ = step.params["dimension_numbers"]
    return step.bind(masked(a, of_a, 0), masked(b, of_b, 0))


def _sort(step: Step, *operands: Operand) -> Any:
    first, axis = operands[0], step.params["dimension"]
    if not first.padded([axis]):
        return _as_it_is(step, *operands)
    is_pad = positions(first.array.shape, axis) >= first.sizes[axis]
    return step.bind(is_pad, *(each.array for each in operands), num_keys=step.params["num_keys"] + 1)[1:]


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_BLIND_TO_PADS.split(), _as_it_is),
    **{name: functools.partial(_reduction, each) for names, each in _IDENTITIES.items() for name in names.split()},
    **dict.fromkeys(("scatter", "scatter-add", "scatter-max", "scatter-min", "scatter-mul"), moves.scatter),
    "broadcast_in_dim": _to_shape,
    "concatenate": moves.concatenate,
    "dot_general": _product,
    "dynamic_slice": moves.dynamic_slice,
    "dynamic_update_slice": moves.dynamic_update_slice,
    "gather": moves.gather,
    "iota": _to_shape,
    "pad": moves.pad,
    "reshape": moves.reshape,
    "rev": moves.reverse,
    "slice": moves.static_slice,
    "sort": _sort,
    "split": moves.split,
    "top_k": _along_fixed_axis,
    "unstack": _along_fixed_axis,
}
