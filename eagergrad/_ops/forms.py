"""The public forms of an op, written once: function, in-place method, `out=` and named results."""

from __future__ import annotations

import collections
import functools
import operator
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, cast, overload

import numpy as np

from eagergrad._autograd import primitives
from eagergrad._autograd.inplace import IN_PLACE, check_writable
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Rule
from eagergrad._backend import promotion
from eagergrad._backend.callers import caller_level
from eagergrad._backend.numbers import Number
from eagergrad._backend.warn_once import warn_once
from eagergrad._core.plan import check_castable
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


class Unary(Protocol):
    """A function of one tensor, which also binds as a method."""

    def __call__(self, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
    @overload
    def __get__(self, instance: None, owner: Any) -> Unary: ...
    @overload
    def __get__(self, instance: object, owner: Any) -> Callable[[], Tensor]: ...


class _BoundBinary(Protocol):
    def __call__(self, other: Tensor | Number) -> Tensor: ...


class Binary(Protocol):
    """A function of two operands that broadcast, which also binds as a method."""

    def __call__(self, input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor: ...
    @overload
    def __get__(self, instance: None, owner: Any) -> Binary: ...
    @overload
    def __get__(self, instance: object, owner: Any) -> _BoundBinary: ...


def unary(name: str, doc: str, forward: Callable[[Any], Any], rule: Rule | None = None, **declaration: Any) -> Unary:
    """Declare an elementwise op of `x`. Integers become floats unless `promote` says otherwise."""
    declaration.setdefault("promote", promotion.floating)
    op = Op(name, lambda x: forward(x), grads=rule and {"x": rule}, pointwise=True, **declaration)

    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(input, TensorBase):
            check_tensors(name, input=input)
        return op(input, out=out)

    return cast(Unary, _named(function, name, doc))


def binary(
    name: str,
    doc: str,
    forward: Callable[[Any, Any], Any],
    a: Rule | None = None,
    b: Rule | None = None,
    *,
    numbers: Literal["other", "either", "both"] = "other",
    **declaration: Any,
) -> Binary:
    """Declare an elementwise op of `a` and `b`, with a rule for each. `numbers` says which need not be tensors."""
    declaration.setdefault("promote", promotion.common)
    grads = {operand: rule for operand, rule in (("a", a), ("b", b)) if rule is not None}
    op = Op(name, lambda a, b: forward(a, b), grads=grads, pointwise=True, **declaration)

    def function(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(input, TensorBase) and numbers != "both":
            check_tensors(name, **({"input": input} if numbers == "other" else {"other": other}))
        return op(input, other, out=out)

    return cast(Binary, _named(function, name, doc))


def _named(function: F, name: str, doc: str | None) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = doc, "eagergrad"
    return function


def in_place(function: F) -> F:
    """The `op_` form of a function that hands its `out` to one op, whose first operand is its own first argument."""

    @functools.wraps(function)
    def write(input: Any, *args: Any, **kwargs: Any) -> Any:
        return function(input, *args, out=IN_PLACE, **kwargs)

    return cast(F, _named(write, f"{function.__name__}_", f"`{function.__name__}`, in place."))


def by_copy(function: F) -> F:
    """The `op_` form of any other function: compute the result, then copy it in."""

    @functools.wraps(function)
    def write(input: Any, *args: Any, **kwargs: Any) -> Any:
        tracked = is_recording() and any(map(requires_grad, (input, *args, *kwargs.values())))
        check_writable(input, tracked)
        # The function may save its input, which the copy is about to overwrite.
        result = function(primitives.clone(input) if tracked else input, *args, **kwargs)
        if result.shape != input.shape:
            raise RuntimeError(
                f"output with shape {list(input.shape)} doesn't match the broadcast shape {list(result.shape)}"
            )
        check_castable(result.dtype, input.dtype)
        primitives.COPY(input, result, out=IN_PLACE)
        if input._counter is not None:
            input._counter.writer = write.__name__
        return input

    return cast(F, _named(write, f"{function.__name__}_", f"`{function.__name__}`, in place."))


def with_leading_factors(function: Callable[..., Any], arguments: Sequence[Any], out: Any, **factors: Any) -> Any:
    """Honour the older order, in which numbers precede the tensors that they scale, as in `x.add_(alpha, other)`.

    `factors` are the function's keyword arguments in that order, which the caller must have left alone.
    """
    name, count = function.__name__, function.__code__.co_argcount
    given = list(arguments)
    if not isinstance(given[0], TensorBase):  # `addmm(beta, input, alpha, mat1, mat2)`
        given[:2] = given[1], given[0]
    numbers, tensors = given[1 : 1 - count], [given[0], *given[1 - count :]]
    fits = len(numbers) <= len(factors) and all(type(value) is int and value == 1 for value in factors.values())
    if not (
        fits
        and all(isinstance(each, TensorBase) for each in tensors)
        and not any(getattr(n, "ndim", 0) for n in numbers)
    ):
        raise TypeError(f"{name}() takes {count} positional arguments but {len(given)} were given")
    keywords = " and ".join(factors)
    warnings.warn(f"This overload of {name} is deprecated: pass {keywords} by name.", stacklevel=caller_level())
    return function(*tensors, **dict(zip(factors, numbers, strict=False)), out=out)


def warn_deprecated(old: str, new: str) -> None:
    warn_once(f"torch.{old} is deprecated in favor of torch.{new}.", caller_level())


result_types: dict[str, Any] = {}


def named_result(name: str, *fields: str) -> Any:
    """The tuple class that an op with several results returns, as `return_types.max` is."""

    def show(result: Any) -> str:
        body = ",\n".join(f"{field}={value!r}" for field, value in zip(fields, result, strict=True))
        return f"torch.return_types.{name}(\n{body})"

    def create(cls: Any, *items: Any) -> Any:
        """From the items one by one, as a named tuple is, or from one sequence, as PyTorch's results are."""
        if len(items) == 2 and type(items[1]) is dict and type(items[0]) is tuple:  # as PyTorch pickles them
            items = items[:1]
        result = tuple.__new__(cls, items[0] if len(items) == 1 else items)
        if len(result) != len(fields):
            raise TypeError(f"return_types.{name}() takes a {len(fields)}-sequence ({len(result)}-sequence given)")
        return result

    members = {"__new__": create, "__slots__": (), "__repr__": show, "__module__": "eagergrad.return_types"}
    cls = type(name, (collections.namedtuple(name, fields),), members)
    return result_types.setdefault(name, cls)


def check_tensors(name: str, /, **arguments: object) -> None:
    for argument, value in arguments.items():
        if not isinstance(value, TensorBase):
            raise TypeError(f"{name}(): argument '{argument}' must be Tensor, not {type(value).__name__}")


def check_flags(name: str, /, **arguments: object) -> None:
    """A number is refused, since `x.sum(0, 1)` was surely meant to name two dims."""
    for argument, value in arguments.items():
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name}(): argument '{argument}' must be bool, not {type(value).__name__}")


def integers(values: Sequence[Any]) -> tuple[int, ...]:
    """Sizes or dims, given one by one or as one sequence, as in `x.view(2, 3)` and `x.view((2, 3))`."""
    if len(values) == 1 and isinstance(values[0], Iterable) and getattr(values[0], "ndim", None) != 0:
        values = values[0]  # type: ignore[assignment]
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        kinds = ", ".join(type(value).__name__ for value in values)
        raise TypeError(f"argument 'size' must be tuple of ints, but got ({kinds})") from None
