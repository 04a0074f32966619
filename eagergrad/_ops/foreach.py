"""The `_foreach_*` functions: one op on each tensor of a list. The queue fuses the calls, as it does any loop's."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from eagergrad._autograd import inplace
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import by_copy
from eagergrad._ops.linalg.vector_norms import vector_norm
from eagergrad._ops.pointwise.functions import maximum, minimum, pow
from eagergrad._overrides.functions import overridable

# The forms in which an argument may come.
_LIST, _NUMBERS, _NUMBER = "a list of tensors", "a list of numbers", "a number"
_SCALAR_TENSOR, _PACKED = "a 0-dim tensor", "a 1-dim tensor of numbers"


class _Argument(NamedTuple):
    """An argument that may differ from tensor to tensor. PyTorch has a keyword for each of its forms."""

    keywords: tuple[str, ...]
    forms: tuple[str, ...]
    default: Any = None


class _Row(NamedTuple):
    """`compute` and `write` take a tensor, its share of the `arguments`, and the `options`, which all tensors share."""

    compute: Callable[..., Any] | None
    write: Callable[..., Any] | None
    arguments: tuple[_Argument, ...] = ()
    options: tuple[str, ...] = ()


def _method(name: str) -> Callable[..., Any]:
    return lambda tensor, *args, **options: getattr(tensor, name)(*args, **options)


def _methods(name: str, *arguments: _Argument, options: tuple[str, ...] = ()) -> _Row:
    return _Row(_method(name), _method(f"{name}_"), arguments, options)


def _scaled_by_value(name: str) -> _Row:
    def calling(method: str) -> Callable[..., Any]:
        return lambda tensor, first, second, value: getattr(tensor, method)(first, second, value=value)

    value = _Argument(("value", "scalars"), (_NUMBER, _NUMBERS, _PACKED), default=1)
    return _Row(calling(name), calling(f"{name}_"), (_tensors("tensor1"), _tensors("tensor2"), value))


def _extremum(function: Callable[..., Any], clamp: str) -> _Row:
    """A clamp gives the same values, and takes numbers, but does not share the gradient of a tie."""

    def shared(tensor: Any, other: Any) -> Any:
        return function(tensor, other if isinstance(other, TensorBase) else tensor.new_full((), other))

    def either(tracked: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: (tracked if _is_tracked(operands) else plain)(*operands)

    return _Row(either(shared, _method(clamp)), either(by_copy(shared), _method(f"{clamp}_")), (_OTHER,))


def _tensors(keyword: str) -> _Argument:
    return _Argument((keyword,), (_LIST,))


def _norm(tensor: Any, ord: Any = 2, dtype: Any = None) -> Any:
    return vector_norm(tensor, ord, dtype=dtype)


def _powsum(tensor: Any, ord: Any = 2, dtype: Any = None) -> Any:
    return (tensor if dtype is None else tensor.to(dtype)).abs().pow(ord).sum()


_OTHER = _Argument(("other", "scalar", "scalars"), (_LIST, _NUMBERS, _NUMBER))
_OTHER_OR_TENSOR = _OTHER._replace(forms=(*_OTHER.forms, _SCALAR_TENSOR))
_UNARY = """abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 neg reciprocal
    round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"""
_TABLE = {
    **{name: _methods(name) for name in _UNARY.split()},
    "add": _methods("add", _OTHER_OR_TENSOR, options=("alpha",)),
    "addcdiv": _scaled_by_value("addcdiv"),
    "addcmul": _scaled_by_value("addcmul"),
    "clamp_max": _methods("clamp_max", _OTHER),
    "clamp_min": _methods("clamp_min", _OTHER),
    "clone": _Row(_method("clone"), None, options=("memory_format",)),
    "copy": _Row(None, _method("copy_"), (_tensors("src"),), ("non_blocking",)),
    "div": _methods("div", _OTHER_OR_TENSOR),
    "lerp": _methods("lerp", _tensors("tensors1"), _Argument(("weight", "weights"), _OTHER.forms)),
    "max": _Row(_method("max"), None),
    "maximum": _extremum(maximum, "clamp_min"),
    "minimum": _extremum(minimum, "clamp_max"),
    "mm": _Row(_method("mm"), None, (_tensors("mat2"),)),
    "mul": _methods("mul", _OTHER_OR_TENSOR),
    "norm": _Row(_norm, None, options=("ord", "dtype")),
    "pow": _Row(pow, _method("pow_"), (_Argument(("exponent",), _OTHER.forms),)),
    "powsum": _Row(_powsum, None, options=("ord", "dtype")),
    "sub": _methods("sub", _OTHER, options=("alpha",)),
    "zero": _Row(None, _method("zero_")),
}
_KEYWORD_ONLY = ("alpha", "memory_format")


def _is_tracked(operands: Sequence[Any]) -> bool:
    return is_recording() and any(map(requires_grad, operands))


def _is_number(value: Any) -> bool:
    """A 0-dim tensor will do, unless it expects a gradient."""
    if isinstance(value, TensorBase):
        return value.ndim == 0 and not requires_grad(value)
    return isinstance(value, int | float | complex) or getattr(value, "ndim", None) == 0


def _is_tensor_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, TensorBase) for each in value)


def _shares(name: str, argument: _Argument, value: Any, count: int) -> Sequence[Any]:
    """The argument's value for each of `count` tensors."""
    forms = argument.forms
    if isinstance(value, TensorBase) and _SCALAR_TENSOR in forms:
        if value.ndim:
            raise RuntimeError(f"scalar tensor expected to be 0 dim but it has {value.ndim} dimensions")
        return [value] * count
    if isinstance(value, TensorBase) and _PACKED in forms and value.ndim:
        if value.ndim != 1:
            raise RuntimeError(f"Expected packed scalar Tensor to be of dimension 1. Got {value.ndim} instead.")
        value = value.detach().unbind()  # type: ignore[attr-defined]
    if _LIST in forms and _is_tensor_list(value):
        if len(value) != count:
            raise RuntimeError(f"Tensor lists must have the same number of tensors, got {count} and {len(value)}")
        return value
    if _NUMBERS in forms and isinstance(value, list | tuple) and all(map(_is_number, value)):
        if len(value) != count:
            raise RuntimeError("Tensor list must have same number of elements as scalar list.")
        return value
    if _NUMBER in forms and _is_number(value):
        return [value] * count
    raise TypeError(
        f"{name}() received an invalid combination of arguments: '{argument.keywords[0]}' must be "
        f"{' or '.join(forms)}, but got {type(value).__name__}"
    )


def _bind(name: str, row: _Row, tensors: Any, args: Sequence[Any], options: dict[str, Any]) -> list[tuple[Any, ...]]:
    """The operands of each call. It leaves only the row's options in `options`."""
    if name == "_foreach_pow" and _is_number(tensors):  # one base, and a list of exponents
        exponents = args[0] if args else options.get("exponent")
        tensors = [tensors] * len(exponents) if _is_tensor_list(exponents) else None  # type: ignore[arg-type]
    elif not _is_tensor_list(tensors):
        tensors = None
    if tensors is None:
        raise TypeError(f"{name}(): argument 'self' must be tuple of Tensors")
    if not tensors:
        raise RuntimeError("Tensor list must have at least one tensor.")
    given, columns = list(args), [tensors]
    for argument in row.arguments:
        keyword = next((each for each in argument.keywords if each in options), "")
        value = given.pop(0) if given else options.pop(keyword, argument.default)
        columns.append(_shares(name, argument, value, len(tensors)))
    for option in row.options:
        if given and option not in _KEYWORD_ONLY and option not in options:
            options[option] = given.pop(0)
    unknown = [*map(repr, options.keys() - row.options), *(type(each).__name__ for each in given)]
    if unknown:
        raise TypeError(f"{name}() received an invalid combination of arguments: it has no use for {unknown[0]}")
    return list(zip(*columns, strict=True))


def _kind(operand: Any) -> Any:
    """All that a refusal can depend on. Every floating dtype holds a small float, so its value does not count."""
    if isinstance(operand, TensorBase):
        return operand._spec, operand._counter is None, requires_grad(operand)
    if isinstance(operand, int | float | complex) and not (isinstance(operand, float) and abs(operand) < 6e4):
        return type(operand), operand
    return type(operand)


@functools.lru_cache(maxsize=4096)
def _rehearsals(write: Callable[..., Any], *kinds: Any) -> list[bool]:
    """Empty until a write to operands of these kinds has been seen to succeed."""
    return []


def _check_write(write: Callable[..., Any], operands: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Raise what the write would. The op's own checks are run by trying it on a copy, once for each kind of call."""
    target, *sources = operands
    tracked = target._spec.dtype._differentiable and _is_tracked(operands)
    inplace.check_writable(target, tracked)
    if write is not _TABLE["zero"].write:  # which may fill a tensor that overlaps itself
        if (tracked or 0 in target._spec.strides) and inplace.overlaps_itself(target._spec):
            raise inplace.overlapping_write()
        inplace.check_disjoint(target, sources, allow_same=True)
    passed = _rehearsals(write, tracked, *map(_kind, itertools.chain(operands, options.values())))
    if not passed:
        write(target.clone(), *sources, **options)
        passed.append(True)


def _function(name: str, row: _Row, writes: bool) -> Callable[..., Any]:
    apply: Any = row.write if writes else row.compute

    def function(self: Any, *args: Any, **options: Any) -> Any:
        calls = _bind(name, row, self, args, options)
        if writes:
            for operands in calls[1:]:  # the first is refused before anything has changed
                _check_write(apply, operands, options)
        results = tuple([apply(*operands, **options) for operands in calls])
        return self if writes else results

    function.__doc__ = f"`{name.removeprefix('_foreach_')}` of each tensor in a list."
    return overridable(function, "eagergrad", name)


_FUNCTIONS = {
    name: _function(name, row, writes)
    for op, row in _TABLE.items()
    for name, writes in ((f"_foreach_{op}", False), (f"_foreach_{op}_", True))
    if (row.write if writes else row.compute)
}
globals().update(_FUNCTIONS)
__all__ = list(_FUNCTIONS)
