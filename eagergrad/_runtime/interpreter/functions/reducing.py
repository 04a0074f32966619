"""Reductions, running totals and sorts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import elementwise, meter, reductions
from eagergrad._runtime.interpreter.arrays import HostArray, computed, host
from eagergrad._runtime.interpreter.elementwise import is_half
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define
from eagergrad._runtime.interpreter.functions.types import as_dtype, convert, strong
from eagergrad._runtime.interpreter.meter import Unsupported
from eagergrad._runtime.interpreter.shapes import Shape


def _summed_type(dtype: Any) -> Any:
    return np.uint64 if dtype.kind == "u" else np.int64 if dtype.kind in "bi" else dtype


def _reduction(
    name: str, default_type: Callable[[Any], Any], combine: np.ufunc | None = None
) -> Callable[..., HostArray]:
    primitive = reductions.REDUCTIONS[name]

    def reduce(x: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, initial: Any = None) -> HostArray:
        values = host(x).values if name in ("reduce_or", "reduce_and") else strong(x)
        values = elementwise.convert_element_type(values, new_dtype=as_dtype(dtype or default_type(values.dtype)))
        axes = tuple(range(values.ndim)) if axis is None else normalize_axis_tuple(axis, values.ndim)
        if combine is not None and initial is None and not values.size:
            raise Unsupported("the extreme of no elements")
        meter.running.count(values.size)
        result = primitive(values, axes=axes)
        if initial is not None:
            result = combine(result, values.dtype.type(initial))  # type: ignore[misc]
        if keepdims:
            result = result.reshape([1 if dim in axes else size for dim, size in enumerate(values.shape)])
        return HostArray(result)

    return reduce


_sum = FUNCTIONS["jnp.sum"] = _reduction("reduce_sum", _summed_type)
FUNCTIONS["jnp.prod"] = _reduction("reduce_prod", _summed_type)
FUNCTIONS["jnp.max"] = _reduction("reduce_max", lambda dtype: dtype, np.maximum)
FUNCTIONS["jnp.min"] = _reduction("reduce_min", lambda dtype: dtype, np.minimum)
FUNCTIONS["jnp.any"] = _reduction("reduce_or", lambda dtype: bool)
FUNCTIONS["jnp.all"] = _reduction("reduce_and", lambda dtype: bool)


@define("jnp.mean")
def _mean(x: HostArray, axis: Any = None, keepdims: bool = False) -> HostArray:
    if is_half(x.dtype):
        return convert(_mean(convert(x, np.float32), axis, keepdims), x.dtype)
    if x.dtype.kind not in "fc" or not x.size:
        raise Unsupported("the mean of integers, or of nothing")
    total = _sum(x, axis, keepdims=keepdims)
    return computed(total.values / (x.size // total.size))


def _running(name: str) -> Callable[..., HostArray]:
    def accumulate(x: Any, axis: int = 0, reverse: bool = False) -> HostArray:
        values = strong(x)
        meter.running.elements += values.size * policy.SLOW_PRIMITIVES[name]
        axis = normalize_axis_index(axis, values.ndim)
        return computed(reductions.REDUCTIONS[name](values, axis=axis, reverse=reverse))

    return accumulate


def _running_total(name: str) -> Callable[..., HostArray]:
    def accumulate(x: Any, axis: int | None = None, dtype: Any = None) -> HostArray:
        x = convert(x, dtype or (np.int64 if x.dtype.kind == "b" else x.dtype))
        return FUNCTIONS[f"lax.{name}"](x.ravel() if axis is None else x, axis or 0)

    return accumulate


def _search(name: str) -> Callable[..., HostArray]:
    def search(x: HostArray, axis: int, dtype: Any) -> HostArray:
        meter.running.count(x.size)
        return HostArray(reductions.REDUCTIONS[name](x.values, axes=(axis,), index_dtype=as_dtype(dtype)))

    return search


FUNCTIONS.update({f"lax.{name}": _running(name) for name in ("cummax", "cummin", "cumprod", "cumsum")})
FUNCTIONS.update({f"jnp.{name}": _running_total(name) for name in ("cumprod", "cumsum")})
FUNCTIONS.update({f"lax.{name}": _search(name) for name in ("argmax", "argmin")})


@define("lax.sort_key_val")
def _sort_key_val(keys: Any, values: Any, dimension: int = -1, is_stable: bool = True) -> list[HostArray]:
    meter.running.elements += keys.size * policy.SLOW_PRIMITIVES["sort"]
    return list(map(computed, reductions.sort(strong(keys), strong(values), dimension=dimension, num_keys=1)))


@define("lax.top_k")
def _top_k(x: HostArray, k: int) -> list[HostArray]:
    meter.running.count(x.size)
    meter.running.elements += x.size * policy.SLOW_PRIMITIVES["top_k"]
    return list(map(HostArray, reductions.top_k(strong(x), k=k)))


FUNCTIONS["jnp.sort"] = lambda x, axis=-1: _sort_key_val(x, x, axis)[0]


@define("lax.reduce_window")
def _reduce_window(x: Any, start: Any, combine: Any, sizes: Shape, strides: Shape, padding: str) -> HostArray:
    if combine is not jax.lax.add or start or padding != "VALID":
        raise Unsupported("a window other than a plain sum")
    meter.running.count(x.size * 2)
    ones = (1,) * x.ndim
    layout = {"padding": [(0, 0)] * x.ndim, "base_dilation": ones, "window_dilation": ones}
    total = reductions.REDUCTIONS["reduce_window_sum"]
    return HostArray(total(strong(x), window_dimensions=sizes, window_strides=strides, **layout))
