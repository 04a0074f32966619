"""Out-of-place ops with a sparse operand."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import primitives
from eagergrad._autograd.function import Function
from eagergrad._backend.numbers import Number
from eagergrad._core import geometry
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.shaping.joining import CAT
from eagergrad._ops.sparse.conversion import build, coalesce, values, values_at
from eagergrad._ops.sparse.parts import ADD_AT, assemble, parts

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def is_sparse(value: Any) -> bool:
    return isinstance(value, TensorBase) and value.is_sparse


def is_scalar(value: Any) -> bool:
    return not isinstance(value, TensorBase) or (value.ndim == 0 and not value.is_sparse)


def _fitted(grad: Tensor, type: Any) -> Tensor:
    return primitives.convert(grad, type.dtype, type.device)


class Linear(Function):
    """Apply a linear map, which leaves a dense tensor's shape alone, to the values. Nothing need be coalesced."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, function: Callable[[Any], Any], adjoint: Callable[[Any], Any]) -> Tensor:
        ctx.adjoint, ctx.type = adjoint, input._spec.type
        stored = parts(input)
        mapped = function(stored.values)
        return assemble(stored.indices.to(mapped.device), mapped, input.shape, stored.coalesced)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _fitted(ctx.adjoint(grad), ctx.type), None, None


def clone(input: Tensor, *, strides: Any = None) -> Tensor:
    return Linear.apply(input, primitives.clone, lambda grad: grad)


def convert(input: Tensor, *, dtype: Any, device: Any, strides: Any = None) -> Tensor:
    return Linear.apply(input, lambda each: each.to(device, dtype, copy=True), lambda grad: grad)


def conjugate(factor: Any) -> Any:
    return factor.conj() if isinstance(factor, TensorBase) else factor.conjugate()  # type: ignore[attr-defined]


def _scaled(input: Tensor, factor: Any) -> Tensor:
    if getattr(factor, "requires_grad", False):
        return on_values(input, lambda each: each * factor)
    factor = factor.clone() if isinstance(factor, TensorBase) else factor  # type: ignore[attr-defined]
    return Linear.apply(input, lambda each: each * factor, lambda grad: grad * conjugate(factor))


def on_values(input: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply an elementwise function that keeps zero at zero."""
    input = coalesce(input)
    return build(parts(input).indices, function(values(input)), input.shape, coalesced=True)


def check_same_shape(name: str, a: Any, b: Any) -> None:
    if not (isinstance(a, TensorBase) and isinstance(b, TensorBase)) or a.shape != b.shape:
        shapes = " and ".join(str(list(getattr(each, "shape", ()))) for each in (a, b))
        raise RuntimeError(
            f"{name}: expected 'self' and 'other' to have same size when one is sparse, but got {shapes}"
        )


class Add(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.types = a._spec.type, b._spec.type
        if not (a.is_sparse and b.is_sparse):
            dense, sparse = (b, a) if a.is_sparse else (a, b)
            return ADD_AT(dense, parts(sparse).indices, parts(sparse).values)
        first, second = parts(a), parts(b)
        if first.indices.shape[0] != second.indices.shape[0]:
            raise RuntimeError("add: expected 'self' and 'other' to have same density, but their sparse_dim differs")
        indices, summands = CAT(first.indices, second.indices, dim=1), CAT(first.values, second.values, dim=0)
        joined = assemble(indices, summands, a.shape, coalesced=False)
        # A running sum, such as a momentum buffer, must not grow without bound.
        return coalesce(joined) if summands.numel() > a.numel() or (first.coalesced and second.coalesced) else joined

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return tuple(
            _fitted(grad, type) if wanted else None
            for type, wanted in zip(ctx.types, ctx.needs_input_grad, strict=True)
        )


def weighted(other: Any, alpha: Number) -> Any:
    return other if type(alpha) is int and alpha == 1 else other * alpha


def add(a: Tensor, b: Tensor, alpha: Number = 1) -> Tensor:
    check_same_shape("add", a, b)
    return Add.apply(a, weighted(b, alpha))


def sub(a: Tensor, b: Tensor, alpha: Number = 1) -> Tensor:
    return add(a, b, -alpha)


class Mul(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        stored = parts(a)
        other = b if b.is_sparse else b.expand(a.shape)
        return assemble(stored.indices, stored.values * values_at(other, stored.indices), a.shape, stored.coalesced)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        def gradient(own: Tensor, other: Tensor) -> Tensor:
            if other.is_complex():
                other = on_values(other, conjugate) if other.is_sparse else conjugate(other)
            product = grad * other
            if product.shape != own.shape:
                product = primitives.SUM_TO_SHAPE(product.to_dense(), shape=tuple(own.shape))
            return _fitted(product, own._spec.type)

        a, b = ctx.saved_tensors
        return gradient(a, b) if ctx.needs_input_grad[0] else None, gradient(b, a) if ctx.needs_input_grad[1] else None


def mul(a: Any, b: Any) -> Tensor:
    a, b = (a, b) if is_sparse(a) else (b, a)
    if is_scalar(b):
        return _scaled(a, b)
    if b.is_sparse or not geometry.is_expandable(b.shape, a.shape):
        check_same_shape("mul", a, b)
    return Mul.apply(a, b)


def div(a: Any, b: Any) -> Tensor:
    if not is_scalar(b):
        raise RuntimeError("Sparse division requires a scalar or zero-dim dense tensor divisor")
    if isinstance(b, TensorBase):
        return on_values(a, lambda each: each / b)
    return Linear.apply(a, lambda each: each / b, lambda grad: grad / conjugate(b))


def power(a: Any, exponent: Any) -> Tensor:
    if not is_scalar(exponent) or exponent <= 0:
        raise RuntimeError("pow: a sparse tensor can be raised only to a positive number; the result would be dense")
    return on_values(a, lambda each: each**exponent)


def total(input: Tensor, *, dim: Any, keepdim: bool, dtype: Any) -> Tensor:
    """Sparse, unless no sparse dim is left."""
    input = coalesce(input)
    dims = range(input.ndim) if dim is None or dim in ((), []) else geometry.wrap_dims(dim, input.ndim)
    sparse_dim = input.sparse_dim()
    kept = [each for each in range(sparse_dim) if each not in dims]
    shape = [1 if each in dims else size for each, size in enumerate(input.shape) if keepdim or each not in dims]
    of_values = [each - sparse_dim + 1 for each in dims if each >= sparse_dim]
    if not kept:
        return values(input).sum([0, *of_values], dtype=dtype).reshape(shape)
    sums = values(input)[..., None].sum([*of_values, -1], keepdim, dtype=dtype)
    indices = parts(input).indices
    if keepdim:
        sums, indices = sums[..., 0], indices * indices.new_tensor([[each in kept] for each in range(sparse_dim)])
    return coalesce(build(indices if keepdim else indices[kept], sums, shape, coalesced=False))


class Transpose(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, dim0: int, dim1: int) -> Tensor:
        ctx.dims, stored = (dim0, dim1), parts(input)
        order = [{dim0: dim1, dim1: dim0}.get(dim, dim) for dim in range(input.ndim)]
        indices = stored.indices[order[: stored.indices.shape[0]]]
        return assemble(indices, stored.values.clone(), [input.shape[dim] for dim in order], coalesced=False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad.transpose(*ctx.dims), None, None


def transpose(input: Tensor, dim0: int = 0, dim1: int = -1) -> Tensor:
    dims = [geometry.wrap_dim(dim, input.ndim) for dim in (dim0, dim1)]
    if max(dims) >= input.sparse_dim():
        raise RuntimeError(f"sparse transpose: transposed dimensions must be sparse, but got {dim0} and {dim1}")
    return Transpose.apply(input, *dims)
