"""Matrix products and convolutions."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import jax
import numpy as np

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import meter, products
from eagergrad._runtime.interpreter.arrays import HostArray, computed
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define, refuse
from eagergrad._runtime.interpreter.functions.types import as_dtype, convert, in_common, strong
from eagergrad._runtime.interpreter.meter import Unsupported
from eagergrad._runtime.interpreter.shapes import Shape


def _count_product(elements: int, inner: int, operands: int = 0) -> None:
    """Before the work, since a product that turns out too large would be costly to throw away."""
    meter.running.count(elements)
    meter.running.multiplications += max(elements * inner, operands * policy.MULTIPLICATIONS_OF_A_READ)
    if elements * inner * policy.MULTIPLICATION > policy.COMPILATION:
        raise Unsupported("the product is large")


@define("jnp.matmul")
def _matmul(a: Any, b: Any, *, preferred_element_type: Any = None) -> HostArray:
    a, b = in_common((a, b))
    if a.ndim > 2 and b.ndim == 2:  # NumPy would multiply each matrix of the batch on its own
        rows = HostArray(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]))
        return _matmul(rows, b, preferred_element_type=preferred_element_type).reshape(*a.shape[:-1], b.shape[1])
    batch = max(math.prod(a.shape[:-2]), math.prod(b.shape[:-2]))
    _count_product(batch * math.prod(a.shape[-2:-1]) * (b.shape[-1] if b.ndim > 1 else 1), a.shape[-1], a.size + b.size)
    return HostArray(products.matmul(a, b, as_dtype(preferred_element_type or a.dtype)))


@define("lax.dot_general")
def _dot_general(a: Any, b: Any, dims: Any, *, preferred_element_type: Any = None) -> HostArray:
    a, b = strong(a), strong(b)
    if a.dtype != b.dtype:
        raise Unsupported("a product of two dtypes")
    inner, batch = (math.prod([a.shape[dim] for dim in axes[0]]) for axes in dims)
    _count_product(a.size * b.size // max(inner * inner * batch, 1), inner, a.size + b.size)
    return HostArray(products.dot_general(a, b, dimension_numbers=dims, preferred_element_type=preferred_element_type))


@define("jnp.dot")
def _dot(a: HostArray, b: HostArray) -> HostArray:
    return _matmul(a, b) if 1 <= b.ndim <= 2 else refuse("a dot that is no matrix product")


FUNCTIONS["jnp.outer"] = lambda a, b: a.reshape(-1, 1) * b.reshape(1, -1)
FUNCTIONS["jnp.trace"] = lambda x, dtype=None: x.diagonal().sum(-1, dtype)
FUNCTIONS["jnp.insert"] = lambda x, place, value, axis=None: computed(
    np.insert(strong(x), operator.index(place), convert(value, x.dtype).values.reshape(()), axis)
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


@define("jnp.einsum")
def _einsum(subscripts: str, *operands: Any, preferred_element_type: Any = None) -> HostArray:
    arrays = in_common(operands)
    dims, order = _contraction(subscripts, tuple([each.ndim for each in arrays]))
    if len(arrays) == 2:
        arrays = [_dot_general(arrays[0], arrays[1], dims, preferred_element_type=preferred_element_type).values]
    return HostArray(arrays[0].transpose(order))


@define("lax.conv_general_dilated")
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
        strong(image),
        strong(filters),
        window_strides=strides,
        padding=padding,
        lhs_dilation=lhs_dilation,
        rhs_dilation=rhs_dilation,
        dimension_numbers=dims,
        feature_group_count=feature_group_count,
        batch_group_count=batch_group_count,
    )
    return HostArray(result)
