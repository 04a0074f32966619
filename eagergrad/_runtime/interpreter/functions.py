"""The `jnp` and `lax` functions that kernels may call on the direct route, by the names that the switch looks up.

This table need not be complete, nor lenient: any exception sends the call to the traced route, which also words the
errors. But what it does return must have JAX's shape, dtype and weak type.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import elementwise, meter, products, reductions, shapes
from eagergrad._runtime.interpreter.arrays import HostArray, computed, host
from eagergrad._runtime.interpreter.elementwise import is_half
from eagergrad._runtime.interpreter.lifting import asking_jax, lifted
from eagergrad._runtime.interpreter.meter import Unsupported
from eagergrad._runtime.interpreter.shapes import Shape

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _define(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


# Elementwise functions

_JNP_ELEMENTWISE = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil conj copysign cos cosh divide equal exp exp2 expm1 floor floor_divide fmod greater greater_equal hypot imag
    isfinite isinf isnan isneginf isposinf isreal left_shift less less_equal log log10 log1p log2 logaddexp logaddexp2
    logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive real
    reciprocal remainder right_shift rint round sign signbit sin sinc sinh sqrt square subtract tan tanh trunc where"""
_LAX_ELEMENTWISE = "complex digamma div erf erf_inv erfc lgamma logistic rem rsqrt select select_n"
for _prefix, _module, _names in (("jnp", jnp, _JNP_ELEMENTWISE), ("lax", jax.lax, _LAX_ELEMENTWISE)):
    FUNCTIONS.update({f"{_prefix}.{name}": lifted(getattr(_module, name)) for name in _names.split()})
_variable_power, _clamped = lifted(jnp.power), lifted(jnp.clip)
_constant_power = functools.cache(lambda exponent: lifted(lambda x: x**exponent))


def _refuse(what: str) -> Any:
    raise Unsupported(what)


@_define("jnp.power")
def _power(x: Any, exponent: Any) -> HostArray:
    is_constant = isinstance(exponent, int | np.integer)  # JAX then multiplies
    return _constant_power(int(exponent))(x) if is_constant else _variable_power(x, exponent)


@_define("jnp.clip")
def _clip(x: Any, min: Any = None, max: Any = None) -> HostArray:
    if min is None:
        return host(x) if max is None else FUNCTIONS["jnp.minimum"](max, x)
    return FUNCTIONS["jnp.maximum"](min, x) if max is None else _clamped(x, min, max)


# Types


@functools.cache
def _promoted(*types: tuple[Any, bool]) -> tuple[Any, bool]:
    examples = [dtype.type(0).item() if is_weak and dtype.itemsize >= 8 else dtype for dtype, is_weak in types]
    if any(is_weak and dtype.itemsize < 8 for dtype, is_weak in types):
        raise Unsupported("a narrow weak type")
    with asking_jax():
        return jax.dtypes.result_type(*examples, return_weak_type_flag=True)


def _type_of(value: Any) -> tuple[Any, bool]:
    if isinstance(value, type | np.dtype | jax.ShapeDtypeStruct):
        return np.dtype(getattr(value, "dtype", value)), False
    array = host(value)
    return array.dtype, array.weak_type


def _in_common(operands: Sequence[Any]) -> list[Any]:
    """The operands' values in the dtype that they promote to."""
    arrays = list(map(host, operands))
    dtype, is_weak = _promoted(*dict.fromkeys([(each.values.dtype, each.weak_type) for each in arrays]))
    if is_weak:
        raise Unsupported("only weak operands")
    return [each.values.astype(dtype, copy=False) for each in arrays]


def _strong(value: Any) -> Any:
    array = host(value)
    return _refuse("a weak operand") if array.weak_type else array.values


FUNCTIONS["jnp.result_type"] = lambda *values: _promoted(*map(_type_of, values))[0]
FUNCTIONS["jnp.promote_types"] = FUNCTIONS["jnp.result_type"]
FUNCTIONS["jnp.issubdtype"] = functools.cache(jnp.issubdtype)
FUNCTIONS["jnp.iscomplexobj"] = lambda x: x is not None and _type_of(x)[0].kind == "c"
FUNCTIONS["jnp.broadcast_shapes"] = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)
FUNCTIONS["jnp.shape"] = lambda x: host(x).shape
FUNCTIONS["jnp.ndim"] = lambda x: host(x).ndim
FUNCTIONS["jnp.size"] = lambda x: host(x).size
FUNCTIONS["lax.stop_gradient"] = FUNCTIONS["lax.optimization_barrier"] = lambda x: x
FUNCTIONS["jnp.copy"] = host
_dtype = functools.cache(np.dtype)


@_define("lax.convert_element_type")
def _convert(x: Any, dtype: Any) -> HostArray:
    x, dtype = host(x), _dtype(dtype)
    if x.values.dtype == dtype:
        return HostArray(x.values) if x.weak_type else x
    return computed(elementwise.convert_element_type(x.values, new_dtype=dtype))


@_define("jnp.asarray", "jnp.array")
def _asarray(x: Any, dtype: Any = None) -> HostArray:
    x = np.array(x, dtype) if type(x) in (list, tuple) else x
    return host(x) if dtype is None else _convert(x, dtype)


@_define("lax.bitcast_convert_type")
def _bitcast(x: Any, dtype: Any) -> HostArray:
    return HostArray(shapes.bitcast_convert_type(host(x).values, new_dtype=_dtype(dtype)))


# New arrays


@_define("jnp.full")
def _full(shape: Any, value: Any, dtype: Any = None) -> HostArray:
    return _broadcast_to(_asarray(value, dtype), shape)


@_define("jnp.full_like")
def _full_like(x: Any, value: Any, dtype: Any = None, shape: Any = None) -> HostArray:
    own, is_weak = _type_of(x)
    filled = _full(np.shape(x) if shape is None else shape, value, dtype or own)
    return HostArray(filled.values, is_weak and dtype is None)


FUNCTIONS["jnp.zeros"] = lambda shape, dtype=float: _full(shape, 0, dtype)
FUNCTIONS["jnp.ones"] = lambda shape, dtype=float: _full(shape, 1, dtype)
FUNCTIONS["jnp.zeros_like"] = lambda x, dtype=None, shape=None: _full_like(x, 0, dtype, shape)
FUNCTIONS["jnp.ones_like"] = lambda x, dtype=None, shape=None: _full_like(x, 1, dtype, shape)
FUNCTIONS["jnp.eye"] = lambda rows, columns=None, k=0, dtype=float: computed(np.eye(rows, columns, k, _dtype(dtype)))
FUNCTIONS["jnp.tri"] = lambda rows, columns=None, k=0, dtype=float: computed(np.tri(rows, columns, k, _dtype(dtype)))


@_define("lax.broadcasted_iota")
def _iota(dtype: Any, shape: Shape, dimension: int) -> HostArray:
    meter.running.count(math.prod(shape))
    return HostArray(shapes.iota(dtype=_dtype(dtype), shape=tuple(shape), dimension=dimension))


FUNCTIONS["lax.iota"] = lambda dtype, size: _iota(dtype, (size,), 0)


@_define("jnp.arange")
def _arange(*bounds: int, dtype: Any = int) -> HostArray:
    counted = range(*bounds)
    meter.running.count(len(counted))
    return HostArray(np.arange(counted.start, counted.stop, counted.step).astype(_dtype(dtype), copy=False))


# Shapes, where NumPy's function has JAX's arguments


def _view(function: Callable[..., Any]) -> Callable[..., HostArray]:
    def view(x: Any, *arguments: Any, **options: Any) -> HostArray:
        x = host(x)
        return x.viewing(function(x.values, *arguments, **options))

    return view


def _copy(function: Callable[..., Any]) -> Callable[..., HostArray]:
    return lambda x, *arguments, **options: computed(function(_strong(x), *arguments, **options))


_VIEWS = "atleast_1d atleast_2d diagonal expand_dims flip moveaxis ravel reshape rot90 squeeze swapaxes transpose"
FUNCTIONS.update({f"jnp.{name}": _view(getattr(np, name)) for name in _VIEWS.split()})
FUNCTIONS.update({f"jnp.{name}": _copy(getattr(np, name)) for name in ("repeat", "roll", "tile", "tril", "triu")})


@_define("jnp.broadcast_to")
def _broadcast_to(x: Any, shape: Any) -> HostArray:
    x = host(x)
    if x.values.shape == shape:
        return x
    values = np.broadcast_to(x.values, shape)
    return _refuse("the arrays are large") if values.size > policy.MOST_UNTRACED_ELEMENTS else x.viewing(values)


@_define("jnp.broadcast_arrays")
def _broadcast_arrays(*operands: Any) -> list[HostArray]:
    shape = FUNCTIONS["jnp.broadcast_shapes"](*[host(each).shape for each in operands])
    return [_broadcast_to(each, shape) for each in operands]


@_define("lax.broadcast_in_dim")
def _broadcast_in_dim(x: HostArray, shape: Shape, dims: Shape) -> HostArray:
    return x.viewing(shapes.broadcast_in_dim(x.values, shape=tuple(shape), broadcast_dimensions=dims))


@_define("lax.collapse")
def _collapse(x: HostArray, start: int, stop: int) -> HostArray:
    return x.viewing(x.values.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


@_define("lax.slice")
def _slice(x: HostArray, starts: Shape, limits: Shape, strides: Shape | None = None) -> HostArray:
    if not all(0 <= start <= limit <= size for start, limit, size in zip(starts, limits, x.shape, strict=True)):
        raise Unsupported("a slice out of range")
    return x.viewing(shapes.strided_slice(x.values, start_indices=starts, limit_indices=limits, strides=strides))


@_define("lax.slice_in_dim")
def _slice_in_dim(x: HostArray, start: int, limit: int, stride: int = 1, axis: int = 0) -> HostArray:
    return x[(*[slice(None)] * (axis % x.ndim), slice(start, limit, stride))]


@_define("lax.dynamic_slice_in_dim")
def _dynamic_slice_in_dim(x: HostArray, start: Any, size: int, axis: int = 0) -> HostArray:
    first = int(host(start).values)
    return _slice_in_dim(x, first, first + size, 1, axis) if 0 <= first <= x.shape[axis] - size else _refuse("a clamp")


def _starts(starts: Sequence[Any], allow_negative_indices: bool) -> list[Any]:
    return _refuse("negative starts") if allow_negative_indices else [host(each).values for each in starts]


@_define("lax.dynamic_slice")
def _dynamic_slice(x: HostArray, starts: Any, sizes: Shape, *, allow_negative_indices: bool = True) -> HostArray:
    return x.viewing(shapes.dynamic_slice(x.values, *_starts(starts, allow_negative_indices), slice_sizes=sizes))


@_define("lax.dynamic_update_slice")
def _dynamic_update(x: HostArray, update: HostArray, starts: Any, *, allow_negative_indices: bool = True) -> HostArray:
    meter.running.count(x.size)
    return HostArray(shapes.dynamic_update_slice(_strong(x), update.values, *_starts(starts, allow_negative_indices)))


@_define("jnp.concatenate")
def _concatenate(arrays: Sequence[Any], axis: int = 0) -> HostArray:
    meter.running.steps += len(arrays) // 4
    return computed(np.concatenate(_in_common(arrays), axis))


@_define("jnp.stack")
def _stack(arrays: Sequence[Any], axis: int = 0) -> HostArray:
    meter.running.steps += len(arrays) // 4
    return computed(np.stack(_in_common(arrays), axis))


FUNCTIONS["jnp.split"] = lambda x, sections, axis=0: list(map(x.viewing, np.split(x.values, sections, axis)))
FUNCTIONS["jnp.unstack"] = lambda x, *, axis=0: tuple(map(x.viewing, np.moveaxis(x.values, axis, 0)))
FUNCTIONS["lax.pad"] = lambda x, value, margins: computed(
    shapes.pad(_strong(x), host(value).values, padding_config=margins)
)


@_define("jnp.pad")
def _pad(x: Any, widths: Any, mode: str = "constant", constant_values: Any = 0) -> HostArray:
    values = _strong(x)
    margins = np.broadcast_to(widths, (values.ndim, 2)).tolist()
    if mode != "constant" or min(map(min, margins)) < 0:
        return computed(np.pad(values, widths, mode))  # type: ignore[call-overload]
    filling = _convert(constant_values, values.dtype).values.reshape(())
    return computed(shapes.pad(values, filling, padding_config=[(low, high, 0) for low, high in margins]))


@_define("jnp.take")
def _take(x: Any, indices: Any, axis: int | None = None, mode: Any = None, fill_value: Any = None) -> HostArray:
    indices, values = host(indices).values, _strong(x)
    if mode == "clip" or axis is None:
        return computed(np.take(values, indices, axis, mode="clip" if mode == "clip" else "raise"))
    return HostArray(values).at[(*[slice(None)] * (axis % values.ndim), indices)].get("fill", fill_value)


@_define("jnp.take_along_axis")
def _take_along_axis(x: Any, indices: Any, axis: int, mode: Any = None) -> HostArray:
    return computed(np.take_along_axis(_strong(x), host(indices).values, axis))


# Reductions


def _summed_type(dtype: Any) -> Any:
    return np.uint64 if dtype.kind == "u" else np.int64 if dtype.kind in "bi" else dtype


def _reduction(
    name: str, default_type: Callable[[Any], Any], combine: np.ufunc | None = None
) -> Callable[..., HostArray]:
    primitive = reductions.REDUCTIONS[name]

    def reduce(x: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, initial: Any = None) -> HostArray:
        values = host(x).values if name in ("reduce_or", "reduce_and") else _strong(x)
        values = elementwise.convert_element_type(values, new_dtype=_dtype(dtype or default_type(values.dtype)))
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


@_define("jnp.mean")
def _mean(x: HostArray, axis: Any = None, keepdims: bool = False) -> HostArray:
    if is_half(x.dtype):
        return _convert(_mean(_convert(x, np.float32), axis, keepdims), x.dtype)
    if x.dtype.kind not in "fc" or not x.size:
        raise Unsupported("the mean of integers, or of nothing")
    total = _sum(x, axis, keepdims=keepdims)
    return computed(total.values / (x.size // total.size))


def _running(name: str) -> Callable[..., HostArray]:
    def accumulate(x: Any, axis: int = 0, reverse: bool = False) -> HostArray:
        values = _strong(x)
        meter.running.elements += values.size * policy.SLOW_PRIMITIVES[name]
        axis = normalize_axis_index(axis, values.ndim)
        return computed(reductions.REDUCTIONS[name](values, axis=axis, reverse=reverse))

    return accumulate


def _running_total(name: str) -> Callable[..., HostArray]:
    def accumulate(x: Any, axis: int | None = None, dtype: Any = None) -> HostArray:
        x = _convert(x, dtype or (np.int64 if x.dtype.kind == "b" else x.dtype))
        return FUNCTIONS[f"lax.{name}"](x.ravel() if axis is None else x, axis or 0)

    return accumulate


def _search(name: str) -> Callable[..., HostArray]:
    def search(x: HostArray, axis: int, dtype: Any) -> HostArray:
        meter.running.count(x.size)
        return HostArray(reductions.REDUCTIONS[name](x.values, axes=(axis,), index_dtype=_dtype(dtype)))

    return search


FUNCTIONS.update({f"lax.{name}": _running(name) for name in ("cummax", "cummin", "cumprod", "cumsum")})
FUNCTIONS.update({f"jnp.{name}": _running_total(name) for name in ("cumprod", "cumsum")})
FUNCTIONS.update({f"lax.{name}": _search(name) for name in ("argmax", "argmin")})


@_define("lax.sort_key_val")
def _sort_key_val(keys: Any, values: Any, dimension: int = -1, is_stable: bool = True) -> list[HostArray]:
    meter.running.elements += keys.size * policy.SLOW_PRIMITIVES["sort"]
    return list(map(computed, reductions.sort(_strong(keys), _strong(values), dimension=dimension, num_keys=1)))


@_define("lax.top_k")
def _top_k(x: HostArray, k: int) -> list[HostArray]:
    meter.running.count(x.size)
    meter.running.elements += x.size * policy.SLOW_PRIMITIVES["top_k"]
    return list(map(HostArray, reductions.top_k(_strong(x), k=k)))


FUNCTIONS["jnp.sort"] = lambda x, axis=-1: _sort_key_val(x, x, axis)[0]


@_define("lax.reduce_window")
def _reduce_window(x: Any, start: Any, combine: Any, sizes: Shape, strides: Shape, padding: str) -> HostArray:
    if combine is not jax.lax.add or start or padding != "VALID":
        raise Unsupported("a window other than a plain sum")
    meter.running.count(x.size * 2)
    ones = (1,) * x.ndim
    layout = {"padding": [(0, 0)] * x.ndim, "base_dilation": ones, "window_dilation": ones}
    total = reductions.REDUCTIONS["reduce_window_sum"]
    return HostArray(total(_strong(x), window_dimensions=sizes, window_strides=strides, **layout))


# Products


def _count_product(elements: int, inner: int) -> None:
    """Before the work, since a product that turns out too large would be costly to throw away."""
    meter.running.count(elements)
    meter.running.multiplications += elements * inner
    if elements * inner * policy.MULTIPLICATION > policy.COMPILATION:
        raise Unsupported("the product is large")


@_define("jnp.matmul")
def _matmul(a: Any, b: Any, *, preferred_element_type: Any = None) -> HostArray:
    a, b = _in_common((a, b))
    if a.ndim > 2 and b.ndim == 2:  # NumPy would multiply each matrix of the batch on its own
        rows = HostArray(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]))
        return _matmul(rows, b, preferred_element_type=preferred_element_type).reshape(*a.shape[:-1], b.shape[1])  # type: ignore[attr-defined]
    batch = max(math.prod(a.shape[:-2]), math.prod(b.shape[:-2]))
    _count_product(batch * math.prod(a.shape[-2:-1]) * (b.shape[-1] if b.ndim > 1 else 1), a.shape[-1])
    return HostArray(products.matmul(a, b, _dtype(preferred_element_type or a.dtype)))


@_define("lax.dot_general")
def _dot_general(a: Any, b: Any, dims: Any, *, preferred_element_type: Any = None) -> HostArray:
    a, b = _strong(a), _strong(b)
    if a.dtype != b.dtype:
        raise Unsupported("a product of two dtypes")
    inner, batch = (math.prod([a.shape[dim] for dim in axes[0]]) for axes in dims)
    _count_product(a.size * b.size // max(inner * inner * batch, 1), inner)
    return HostArray(products.dot_general(a, b, dimension_numbers=dims, preferred_element_type=preferred_element_type))


@_define("jnp.dot")
def _dot(a: HostArray, b: HostArray) -> HostArray:
    return _matmul(a, b) if 1 <= b.ndim <= 2 else _refuse("a dot that is no matrix product")


FUNCTIONS["jnp.outer"] = lambda a, b: a.reshape(-1, 1) * b.reshape(1, -1)
FUNCTIONS["jnp.trace"] = lambda x, dtype=None: _sum(x.diagonal(), -1, dtype)
FUNCTIONS["jnp.insert"] = lambda x, place, value, axis=None: computed(
    np.insert(_strong(x), operator.index(place), _convert(value, x.dtype).values.reshape(()), axis)
)


@functools.lru_cache(maxsize=256)
def _contraction(subscripts: str, ranks: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """For an einsum that is one product or only transposes: the product's dims, and the order of its result's."""
    operands, result = subscripts.split("->")
    labels, leading = [], ""
    for term, rank in zip(operands.split(","), ranks, strict=True):
        digits = "0123456789"[10 - (rank - len(term) + 3) :] if "..." in term else ""
        labels.append(term.replace("...", digits))
        leading = max(leading, digits, key=len)
    result, (left, right) = result.replace("...", leading), [*labels, ""] if len(labels) == 1 else labels
    shared = [label for label in left if label in right]
    inner, batch = [each for each in shared if each not in result], [each for each in shared if each in result]
    produced = batch + [label for label in left + right if label not in shared]
    if sorted(produced) != sorted(result) or any(len(set(each)) != len(each) for each in labels):
        raise Unsupported("an einsum with a diagonal or a plain sum")
    dims = [(tuple(map(left.index, each)), tuple(map(right.index, each))) for each in (inner, batch)]
    return dims, tuple(map(produced.index, result))


@_define("jnp.einsum")
def _einsum(subscripts: str, *operands: Any, preferred_element_type: Any = None) -> HostArray:
    arrays = _in_common(operands)
    dims, order = _contraction(subscripts, tuple([each.ndim for each in arrays]))
    if len(arrays) == 2:
        arrays = [_dot_general(arrays[0], arrays[1], dims, preferred_element_type=preferred_element_type).values]
    return HostArray(arrays[0].transpose(order))


@_define("lax.conv_general_dilated")
def _convolve(
    image: HostArray,
    filters: HostArray,
    strides: Shape,
    padding: Any,
    lhs_dilation: Shape | None = None,
    rhs_dilation: Shape | None = None,
    *,
    dimension_numbers: Any,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
) -> HostArray:
    dims, ones = jax.lax.conv_dimension_numbers(image.shape, filters.shape, dimension_numbers), (1,) * len(strides)
    lhs_dilation, rhs_dilation = lhs_dilation or ones, rhs_dilation or ones
    rows, outputs = image.shape[dims.lhs_spec[0]] // batch_group_count, filters.shape[dims.rhs_spec[0]]
    for side, tap, stride, margins, spread, gap in zip(
        dims.lhs_spec[2:], dims.rhs_spec[2:], strides, padding, lhs_dilation, rhs_dilation, strict=True
    ):
        rows *= ((image.shape[side] - 1) * spread + sum(margins) - (filters.shape[tap] - 1) * gap) // stride + 1
    patch = filters.size // outputs
    _count_product(rows * outputs, patch)
    meter.running.elements += rows * patch * feature_group_count * batch_group_count * 2
    meter.running.steps += 8
    result = products.conv_general_dilated(
        _strong(image),
        _strong(filters),
        window_strides=strides,
        padding=padding,
        lhs_dilation=lhs_dilation,
        rhs_dilation=rhs_dilation,
        dimension_numbers=dims,
        feature_group_count=feature_group_count,
        batch_group_count=batch_group_count,
    )
    return HostArray(result)


# Control flow


def _repeating(body: Callable[..., Any]) -> Callable[..., Any]:
    """A loop's body, whose steps count towards the size of the compiled program only once."""
    has_run = False

    def advance(*arguments: Any) -> Any:
        nonlocal has_run
        running = meter.running
        before = running.steps - running.repeated_steps
        result = body(*arguments)
        if has_run:
            running.repeated_steps = running.steps - before
        has_run = True
        return result

    return advance


def _as_state(state: Any) -> Any:
    """JAX would trace the body again to settle the dtype of a weak state."""
    return jax.tree.map(lambda leaf: HostArray(_strong(leaf)), state)


@_define("lax.while_loop")
def _while_loop(holds: Callable[[Any], HostArray], advance: Callable[[Any], Any], state: Any) -> Any:
    holds, advance, state = _repeating(holds), _repeating(advance), _as_state(state)
    while holds(state).values:
        state = advance(state)
    return state


@_define("lax.scan")
def _scan(advance: Callable[[Any, Any], Any], state: Any, xs: Any, *, reverse: bool = False) -> Any:
    advance, state, (columns, layout) = _repeating(advance), _as_state(state), jax.tree.flatten(xs)
    rows, outputs = list(zip(*map(host, columns), strict=True)), []
    for row in reversed(rows) if reverse else rows:
        state, output = advance(state, layout.unflatten(row))
        outputs.append(output)
    outputs = outputs[::-1] if reverse else outputs
    return state, jax.tree.map(lambda *leaves: computed(np.array(list(map(_strong, leaves)))), *outputs)


FUNCTIONS["lax.switch"] = lambda index, branches, *operands: branches[
    min(max(int(index.values), 0), len(branches) - 1)
](*operands)
FUNCTIONS["lax.cond"] = lambda holds, if_so, if_not, *operands: (if_so if holds.values else if_not)(*operands)
FUNCTIONS["lax.platform_dependent"] = lambda *operands, cpu, default: cpu(*operands)


# The methods and operators of `HostArray`


def _reflected(function: Callable[[Any, Any], HostArray]) -> Callable[[Any, Any], HostArray]:
    return lambda self, other: function(other, self)


def _add_methods() -> None:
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
        astype=_convert,
        flatten=FUNCTIONS["jnp.ravel"],
        reshape=lambda self, *shape: self.viewing(self.values.reshape(*shape)),
        transpose=lambda self, *order: self.viewing(self.values.transpose(*order)),
        real=property(FUNCTIONS["jnp.real"]),
        imag=property(FUNCTIONS["jnp.imag"]),
        T=property(_view(operator.attrgetter("T"))),
        mT=property(_view(operator.attrgetter("mT"))),
    )
    for name, member in members.items():
        setattr(HostArray, name, member)


_add_methods()
