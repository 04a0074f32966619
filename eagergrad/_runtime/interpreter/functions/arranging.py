"""New arrays, and the functions that move elements about."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import meter, shapes
from eagergrad._runtime.interpreter.arrays import HostArray, computed, host
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define, refuse
from eagergrad._runtime.interpreter.functions.types import as_dtype, convert, in_common, strong, type_of
from eagergrad._runtime.interpreter.meter import Unsupported
from eagergrad._runtime.interpreter.shapes import Shape


@define("jnp.broadcast_to")
def broadcast_to(x: Any, shape: Any) -> HostArray:
    x = host(x)
    if x.values.shape == shape:
        return x
    values = np.broadcast_to(x.values, shape)
    return refuse("the arrays are large") if values.size > policy.MOST_UNTRACED_ELEMENTS else x.viewing(values)


@define("jnp.full")
def _full(shape: Any, value: Any, dtype: Any = None) -> HostArray:
    return broadcast_to(FUNCTIONS["jnp.asarray"](value, dtype), shape)


@define("jnp.full_like")
def _full_like(x: Any, value: Any, dtype: Any = None, shape: Any = None) -> HostArray:
    own, is_weak = type_of(x)
    filled = _full(np.shape(x) if shape is None else shape, value, dtype or own)
    return HostArray(filled.values, is_weak and dtype is None)


FUNCTIONS["jnp.zeros"] = lambda shape, dtype=float: _full(shape, 0, dtype)
FUNCTIONS["jnp.ones"] = lambda shape, dtype=float: _full(shape, 1, dtype)
FUNCTIONS["jnp.zeros_like"] = lambda x, dtype=None, shape=None: _full_like(x, 0, dtype, shape)
FUNCTIONS["jnp.ones_like"] = lambda x, dtype=None, shape=None: _full_like(x, 1, dtype, shape)
FUNCTIONS["jnp.eye"] = lambda rows, columns=None, k=0, dtype=float: computed(np.eye(rows, columns, k, as_dtype(dtype)))
FUNCTIONS["jnp.tri"] = lambda rows, columns=None, k=0, dtype=float: computed(np.tri(rows, columns, k, as_dtype(dtype)))


@define("lax.broadcasted_iota")
def _iota(dtype: Any, shape: Shape, dimension: int) -> HostArray:
    meter.running.count(math.prod(shape))
    return HostArray(shapes.iota(dtype=as_dtype(dtype), shape=tuple(shape), dimension=dimension))


FUNCTIONS["lax.iota"] = lambda dtype, size: _iota(dtype, (size,), 0)


@define("jnp.arange")
def _arange(*bounds: int, dtype: Any = int) -> HostArray:
    counted = range(*bounds)
    meter.running.count(len(counted))
    return HostArray(np.arange(counted.start, counted.stop, counted.step).astype(as_dtype(dtype), copy=False))


def _view(function: Callable[..., Any]) -> Callable[..., HostArray]:
    """For a NumPy function that has JAX's arguments."""

    def view(x: Any, *arguments: Any, **options: Any) -> HostArray:
        x = host(x)
        return x.viewing(function(x.values, *arguments, **options))

    return view


def _copy(function: Callable[..., Any]) -> Callable[..., HostArray]:
    return lambda x, *arguments, **options: computed(function(strong(x), *arguments, **options))


_VIEWS = "atleast_1d atleast_2d diagonal expand_dims flip moveaxis ravel reshape rot90 squeeze swapaxes transpose"
FUNCTIONS.update({f"jnp.{name}": _view(getattr(np, name)) for name in _VIEWS.split()})
FUNCTIONS.update({f"jnp.{name}": _copy(getattr(np, name)) for name in ("repeat", "roll", "tile", "tril", "triu")})


@define("jnp.broadcast_arrays")
def _broadcast_arrays(*operands: Any) -> list[HostArray]:
    shape = FUNCTIONS["jnp.broadcast_shapes"](*[host(each).shape for each in operands])
    return [broadcast_to(each, shape) for each in operands]


@define("lax.broadcast_in_dim")
def _broadcast_in_dim(x: HostArray, shape: Shape, dims: Shape) -> HostArray:
    return x.viewing(shapes.broadcast_in_dim(x.values, shape=tuple(shape), broadcast_dimensions=dims))


@define("lax.collapse")
def _collapse(x: HostArray, start: int, stop: int) -> HostArray:
    return x.viewing(x.values.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


@define("lax.slice")
def _slice(x: HostArray, starts: Shape, limits: Shape, strides: Shape | None = None) -> HostArray:
    if not all(0 <= start <= limit <= size for start, limit, size in zip(starts, limits, x.shape, strict=True)):
        raise Unsupported("a slice out of range")
    return x.viewing(shapes.strided_slice(x.values, start_indices=starts, limit_indices=limits, strides=strides))


@define("lax.slice_in_dim")
def _slice_in_dim(x: HostArray, start: int, limit: int, stride: int = 1, axis: int = 0) -> HostArray:
    return x[(*[slice(None)] * (axis % x.ndim), slice(start, limit, stride))]


@define("lax.dynamic_slice_in_dim")
def _dynamic_slice_in_dim(x: HostArray, start: Any, size: int, axis: int = 0) -> HostArray:
    first = int(host(start).values)
    return _slice_in_dim(x, first, first + size, 1, axis) if 0 <= first <= x.shape[axis] - size else refuse("a clamp")


def _starts(starts: Sequence[Any], allow_negative_indices: bool) -> list[Any]:
    return refuse("negative starts") if allow_negative_indices else [host(each).values for each in starts]


@define("lax.dynamic_slice")
def _dynamic_slice(x: HostArray, starts: Any, sizes: Shape, *, allow_negative_indices: bool = True) -> HostArray:
    return x.viewing(shapes.dynamic_slice(x.values, *_starts(starts, allow_negative_indices), slice_sizes=sizes))


@define("lax.dynamic_update_slice")
def _dynamic_update(x: HostArray, update: HostArray, starts: Any, *, allow_negative_indices: bool = True) -> HostArray:
    meter.running.count(x.size)
    return HostArray(shapes.dynamic_update_slice(strong(x), update.values, *_starts(starts, allow_negative_indices)))


@define("jnp.concatenate")
def _concatenate(arrays: Sequence[Any], axis: int = 0) -> HostArray:
    meter.running.steps += len(arrays) // 4
    return computed(np.concatenate(in_common(arrays), axis))


@define("jnp.stack")
def _stack(arrays: Sequence[Any], axis: int = 0) -> HostArray:
    meter.running.steps += len(arrays) // 4
    return computed(np.stack(in_common(arrays), axis))


FUNCTIONS["jnp.split"] = lambda x, sections, axis=0: list(map(x.viewing, np.split(x.values, sections, axis)))
FUNCTIONS["jnp.unstack"] = lambda x, *, axis=0: tuple(map(x.viewing, np.moveaxis(x.values, axis, 0)))
FUNCTIONS["lax.pad"] = lambda x, value, margins: computed(
    shapes.pad(strong(x), host(value).values, padding_config=margins)
)


@define("jnp.pad")
def _pad(x: Any, widths: Any, mode: str = "constant", constant_values: Any = 0) -> HostArray:
    values = strong(x)
    margins = np.broadcast_to(widths, (values.ndim, 2)).tolist()
    if mode != "constant" or min(map(min, margins)) < 0:
        return computed(np.pad(values, widths, mode))  # type: ignore[call-overload]
    filling = convert(constant_values, values.dtype).values.reshape(())
    return computed(shapes.pad(values, filling, padding_config=[(low, high, 0) for low, high in margins]))


@define("jnp.take")
def _take(x: Any, indices: Any, axis: int | None = None, mode: Any = None, fill_value: Any = None) -> HostArray:
    indices, values = host(indices).values, strong(x)
    if mode == "clip" or axis is None:
        return computed(np.take(values, indices, axis, mode="clip" if mode == "clip" else "raise"))
    return HostArray(values).at[(*[slice(None)] * (axis % values.ndim), indices)].get("fill", fill_value)


@define("jnp.take_along_axis")
def _take_along_axis(x: Any, indices: Any, axis: int, mode: Any = None) -> HostArray:
    return computed(np.take_along_axis(strong(x), host(indices).values, axis))
