"""Uniform random integers, and permutations."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._backend import dtypes
from eagergrad._backend.dtypes import BOOLEAN, FLOATING, INTEGER
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._core.random import Generator
from eagergrad._ops.creation import noise
from eagergrad._ops.creation.arguments import FactoryOptions, Request, shape_of
from eagergrad._ops.creation.samplers import Sampler
from eagergrad._ops.forms import check_tensors

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["randint", "randint_like", "randperm"]


def _between(key: Any, shape: Shape, dtype: Any, first: jax.Array, last: jax.Array) -> jax.Array:
    """Both ends are included, so that every range fits in int64."""
    count = (last - first).astype(jnp.uint64) + 1  # wraps to 0 for the whole of int64
    bits = noise.bits(key, shape)
    return first + jnp.where(count == 0, bits, lax.rem(bits, jnp.broadcast_to(count, shape))).astype(jnp.int64)


def _permutation(key: Any, shape: Shape, dtype: Any) -> jax.Array:
    return lax.sort_key_val(noise.bits(key, shape), lax.iota(jnp.int64, shape[0]), is_stable=False)[1]


BETWEEN = Sampler("random", _between, BOOLEAN, INTEGER, FLOATING, twisted="between")
# For what PyTorch draws in ways that `twisted` lacks.
ROUNDED = Sampler("random", _between, FLOATING)
LONG_PERMUTATION = Sampler("randperm", _permutation, INTEGER, FLOATING)
_LONG = (2**32 - 1) // 20
NATURAL = Sampler("random", _between, BOOLEAN, INTEGER, FLOATING, twisted="natural")
PERMUTATION = Sampler("randperm", _permutation, INTEGER, FLOATING, twisted="permutation")


def _whole_numbers_in(dtype: dtypes.dtype) -> tuple[int, int]:
    """The ends of the range of integers that `dtype` holds without a gap, within those of int64."""
    if dtype._differentiable:
        largest = 2 ** (jnp.finfo(dtype._numpy).nmant + 1)
        return -largest, largest
    if dtype is dtypes.bool_:
        return 0, 1
    limits = dtypes.iinfo(dtype)
    return limits.min, min(limits.max, 2**63 - 1)


def _ends(low: Any, high: Any, dtype: dtypes.dtype) -> tuple[int, int]:
    first, last = operator.index(low), operator.index(high) - 1
    if first > last:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={first} >= to={last + 1}")
    smallest, largest = _whole_numbers_in(dtype)
    if dtype._differentiable:
        largest = min(int(dtypes.finfo(dtype).max), 2**63 - 1)
        smallest = -largest
    for name, end in (("from", first), ("to - 1", last)):
        if not smallest <= end <= largest:
            raise RuntimeError(f"{name} is out of bounds for {dtype._name}")
    return first, last


def _sampler_between(ends: tuple[int, int], dtype: dtypes.dtype) -> Sampler:
    smallest, largest = _whole_numbers_in(dtype)
    return BETWEEN if smallest <= ends[0] and ends[1] <= largest else ROUNDED


def _low_and_high(name: str, bounds: Sequence[Any], low: Any, high: Any) -> tuple[Any, Any]:
    """From the forms `(high)` and `(low, high)`, in which either may be given by name."""
    given = [*([] if low is None else [low]), *bounds, *([] if high is None else [high])]
    if len(given) not in (1, 2) or (low is not None and len(given) == 1):
        raise TypeError(f"{name}() received an invalid combination of arguments: expected (high) or (low, high)")
    return (0, given[0]) if len(given) == 1 else (given[0], given[1])


def randint(
    *args: Any,
    low: int | None = None,
    high: int | None = None,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """`randint(low=0, high, size)`: integers from `low` up to, but not including, `high`.

    `size` is the shape, as a sequence. The dtype is int64 by default, and the other arguments are those of `randn`.

    Example:
        >>> torch.randint(1, 4, (100,)).unique()
        tensor([1, 2, 3])
    """
    if size is None and args:
        args, size = args[:-1], args[-1]
    if not isinstance(size, Sequence):
        raise TypeError(f"randint(): argument 'size' must be tuple of ints, not {type(size).__name__}")
    request = Request("randint", options, dtypes.int64)
    ends = _ends(*_low_and_high("randint", args, low, high), request.dtype)
    return _sampler_between(ends, request.dtype).create(request, shape_of("randint", (), size), generator, *ends)


def randint_like(
    input: Tensor,
    *args: Any,
    low: int | None = None,
    high: int | None = None,
    generator: Generator | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """`randint_like(input, low=0, high)`: `randint`, with the shape, dtype, device and order of dims of `input`."""
    check_tensors("randint_like", input=input)
    request = Request("randint_like", options, like=input)
    ends = _ends(*_low_and_high("randint_like", args, low, high), request.dtype)
    return _sampler_between(ends, request.dtype).create(request, tuple(input.shape), generator, *ends, like=input)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """The integers below `n` in a random order.

    Example:
        >>> torch.randperm(4).sort().values
        tensor([0, 1, 2, 3])
    """
    n, request = operator.index(n), Request("randperm", options, dtypes.int64)
    if n < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension {n}: n must be non-negative")
    if n - 1 > _whole_numbers_in(request.dtype)[1]:
        raise RuntimeError(f"n cannot be greater than {_whole_numbers_in(request.dtype)[1] + 1} for {request.dtype}")
    return (PERMUTATION if n < _LONG else LONG_PERMUTATION).create(request, (n,), generator)


def random_(input: Tensor, *args: int | None, to: int | None = None, generator: Generator | None = None) -> Tensor:
    """`random_(from=0, to=None)`: fill with integers below `to`, by default up to the most that the dtype holds."""
    has_bounds = to is not None or bool(args)
    if to is None and (not args or args[-1] is None):
        args, to = args[:-1], _whole_numbers_in(input.dtype)[1] + 1
    ends = _ends(*_low_and_high("random_", args, None, to), input.dtype)
    return (_sampler_between(ends, input.dtype) if has_bounds else NATURAL).fill(input, generator, *ends)


class Methods:
    random_ = random_
