"""Promotion and conversion."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._runtime.interpreter import elementwise, shapes
from eagergrad._runtime.interpreter.arrays import HostArray, computed, host
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define, refuse
from eagergrad._runtime.interpreter.lifting import asking_jax
from eagergrad._runtime.interpreter.meter import Unsupported

_TYPES = (np.dtype, type, jax.ShapeDtypeStruct)


@functools.cache
def _promoted(*types: tuple[Any, bool]) -> tuple[Any, bool]:
    examples = [dtype.type(0).item() if is_weak and dtype.itemsize >= 8 else dtype for dtype, is_weak in types]
    if any(is_weak and dtype.itemsize < 8 for dtype, is_weak in types):
        raise Unsupported("a narrow weak type")
    with asking_jax():
        return jax.dtypes.result_type(*examples, return_weak_type_flag=True)


def type_of(value: Any) -> tuple[Any, bool]:
    if type(value) is not HostArray:
        if isinstance(value, _TYPES):
            return np.dtype(getattr(value, "dtype", value)), False
        value = host(value)
    return value.values.dtype, value.weak_type


def in_common(operands: Sequence[Any]) -> list[Any]:
    """The operands' values in the dtype that they promote to."""
    arrays = list(map(host, operands))
    dtype, is_weak = _promoted(*dict.fromkeys([(each.values.dtype, each.weak_type) for each in arrays]))
    if is_weak:
        raise Unsupported("only weak operands")
    return [each.values.astype(dtype, copy=False) for each in arrays]


def strong(value: Any) -> Any:
    array = host(value)
    return refuse("a weak operand") if array.weak_type else array.values


FUNCTIONS["jnp.result_type"] = lambda *values: _promoted(*map(type_of, values))[0]
FUNCTIONS["jnp.promote_types"] = FUNCTIONS["jnp.result_type"]
FUNCTIONS["jnp.issubdtype"] = functools.cache(jnp.issubdtype)
FUNCTIONS["jnp.iscomplexobj"] = lambda x: x is not None and type_of(x)[0].kind == "c"
FUNCTIONS["jnp.broadcast_shapes"] = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)
FUNCTIONS["jnp.shape"] = lambda x: host(x).shape
FUNCTIONS["jnp.ndim"] = lambda x: host(x).ndim
FUNCTIONS["jnp.size"] = lambda x: host(x).size
FUNCTIONS["lax.stop_gradient"] = FUNCTIONS["lax.optimization_barrier"] = lambda x: x
FUNCTIONS["jnp.copy"] = host
as_dtype = functools.cache(np.dtype)


@define("lax.convert_element_type")
def convert(x: Any, dtype: Any) -> HostArray:
    x, dtype = host(x), as_dtype(dtype)
    if x.values.dtype == dtype:
        return HostArray(x.values) if x.weak_type else x
    return computed(elementwise.convert_element_type(x.values, new_dtype=dtype))


@define("jnp.asarray", "jnp.array")
def _asarray(x: Any, dtype: Any = None) -> HostArray:
    x = np.array(x, dtype) if type(x) in (list, tuple) else x
    return host(x) if dtype is None else convert(x, dtype)


@define("lax.bitcast_convert_type")
def _bitcast(x: Any, dtype: Any) -> HostArray:
    return HostArray(shapes.bitcast_convert_type(host(x).values, new_dtype=as_dtype(dtype)))
