"""Writes that involve a sparse tensor, and the table by which dense ops hand over to sparse ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, inplace, primitives, rebinding, tape_ops
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._autograd.op import sparse_rules
from eagergrad._backend import dtypes
from eagergrad._core.plan import check_castable
from eagergrad._core.tensor import make, new_counter
from eagergrad._ops.creation.constants import zeros
from eagergrad._ops.sparse import arithmetic, products
from eagergrad._ops.sparse.conversion import raw_values
from eagergrad._ops.sparse.parts import ADD_AT, assemble, parts
from eagergrad._ops.views import permuting

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_REBUILD = "set_indices_and_values_unsafe"


def _is_tracked(*operands: Any) -> bool:
    return is_recording() and any(map(requires_grad, operands))


def _rebuild(target: Any, call: str, change: str, compute: Callable[..., Any], *others: Any) -> Tensor:
    """Give a sparse tensor the indices and values of `compute(target, *others)`."""
    if target._is_alias:  # in both modes: the tensor that it came from could not follow
        raise rebinding.alias_error(change, call, lenient_accepts=False)
    tracked = _is_tracked(target, *others)
    inplace.check_writable(target, tracked)
    # The old parts stay as they are, so whatever saves them must not be tied to the target's version.
    before = history.attach(make(target._storage, target._spec, 0, new_counter()), history.gradient_edge(target))
    result = compute(before, *(before if other is target else other for other in others))
    if not result.is_sparse:
        raise RuntimeError(f"{call}: the result is dense, so it cannot be written to a sparse tensor")
    check_castable(result.dtype, target.dtype)
    result = primitives.convert(result, target.dtype, target.device)
    rebinding.rebind(target, result._storage, result._spec, 0)
    inplace.bump_version(target, call)
    if tracked:
        history.set_history(target, result.grad_fn, result.output_nr)
    return target


def _write(name: str, compute: Callable[..., Any], target: Any, *others: Any) -> Tensor:
    tracked = _is_tracked(target, *others)
    if target.is_sparse and name in ("mul", "div") and arithmetic.is_scalar(others[0]) and not tracked:
        getattr(raw_values(target), f"{name}_")(others[0])  # the indices stay, so an alias may do this
        return target
    if target.is_sparse:
        return _rebuild(target, f"{name}_", "resize_and_clear_" if name == "zero" else _REBUILD, compute, *others)
    if name in ("add", "sub") and not tracked:  # touches only the rows that the sparse operand has
        other, alpha = (*others, 1)[:2]
        arithmetic.check_same_shape(name, target, other)
        terms = arithmetic.weighted(parts(other).values, alpha if name == "add" else -alpha)
        return ADD_AT(target, parts(other).indices, terms, out=IN_PLACE)
    return target.copy_(tape_ops.dense(compute(target.clone(), *others)))


def _rule(name: str, compute: Callable[..., Any]) -> Callable[..., Any]:
    def rule(*operands: Any, out: Any = None, **options: Any) -> Any:
        if out is IN_PLACE:
            return _write(name, compute, *operands)
        return inplace.deliver(compute(*operands, **options), out, name)

    return rule


def empty_like(input: Tensor, like: Tensor | None = None) -> Tensor:
    """A sparse tensor with no values, and the shape of `like`."""
    like = input if like is None else like
    indices = zeros(like.sparse_dim(), 0, dtype=dtypes.int64, device=input.device)
    return assemble(indices, input.new_zeros(0, *like.shape[like.sparse_dim() :]), like.shape, coalesced=True)


def _copied(target: Tensor, source: Any) -> Tensor:
    if not (target.is_sparse and arithmetic.is_sparse(source)):
        raise RuntimeError("copy_() between dense and sparse Tensors is not implemented")
    return source.to(target.device, target.dtype, copy=True)


def _transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return _rebuild(input, "transpose_", "raw_resize_", lambda before: arithmetic.transpose(before, dim0, dim1))


def _resize_as_(input: Tensor, other: Tensor) -> Tensor:
    """Give a sparse tensor the shape of another."""

    def resized(before: Tensor) -> Tensor:
        stored = parts(before)
        if not before._nnz():
            return empty_like(before, other)
        grows = before.ndim == other.ndim and all(
            new >= old for new, old in zip(other.shape, before.shape, strict=True)
        )
        if not grows or other.shape[other.sparse_dim() :] != stored.values.shape[1:]:
            raise RuntimeError("A non-empty sparse tensor can be resized only by growing its sparse dims")
        return assemble(stored.indices, stored.values, other.shape, stored.coalesced)

    if requires_grad(input):
        raise RuntimeError("cannot resize variables that require grad")
    return _rebuild(input, "resize_as_", "resize_", resized)


def _elementwise(name: str) -> Callable[[Tensor], Tensor]:
    return lambda input: arithmetic.on_values(input, lambda values: getattr(values, name)())


_KEEP_ZERO = (
    "abs", "asin", "atan", "ceil", "erf", "expm1", "floor", "isinf", "isnan", "log1p", "relu", "sign", "sin", "sinh",
    "sqrt", "square", "tan", "tanh", "trunc",
)  # fmt: skip
_COMPUTE: dict[str, Callable[..., Any]] = {
    "add": arithmetic.add,
    "addmm": products.addmm,
    "clone": arithmetic.clone,
    "copy": _copied,
    "div": arithmetic.div,
    "linear": products.linear,
    "matmul": products.matmul,
    "mul": arithmetic.mul,
    "neg": lambda input: arithmetic.mul(input, -1),
    "pow": arithmetic.power,
    "sub": arithmetic.sub,
    "sum": arithmetic.total,
    "to": arithmetic.convert,
    "zero": empty_like,
    **{name: _elementwise(name) for name in _KEEP_ZERO},
}
sparse_rules.update({name: _rule(name, compute) for name, compute in _COMPUTE.items()})
permuting.TRANSPOSE.sparse_rule = permuting.T.sparse_rule = arithmetic.transpose


class Methods:
    _sparse_resize_as_ = resize_as_sparse_ = _resize_as_
    _sparse_transpose_ = _transpose_
