"""Matrix products with one sparse factor, or two."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import tape_ops
from eagergrad._autograd.function import Function
from eagergrad._core import host
from eagergrad._ops.sparse.arithmetic import conjugate, on_values, transpose, weighted
from eagergrad._ops.sparse.conversion import build, coalesce, values
from eagergrad._ops.sparse.parts import PICK, parts, scattered

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _adjoint(matrix: Tensor) -> Tensor:
    return transpose(on_values(matrix, conjugate) if matrix.is_complex() else matrix)


def _product_of_stored(a: Tensor, b: Tensor) -> Tensor:
    """The product of two sparse matrices. Its work follows the pairs of stored elements, and so does its gradient."""
    a, b = coalesce(a), coalesce(b)
    (rows, inner), (sorted_inner, columns) = host.download(parts(a).indices), host.download(parts(b).indices)
    # Each element of `a` meets one row of `b`, which is a run of its sorted elements.
    starts, ends = (np.searchsorted(sorted_inner, inner, side) for side in ("left", "right"))
    counts = ends - starts
    from_a = np.repeat(np.arange(len(inner)), counts)
    from_b = np.arange(len(from_a)) + np.repeat(ends - np.cumsum(counts), counts)

    def uploaded(*lists: Any) -> Tensor:
        return host.upload(np.array(lists, np.int64), a.device)

    terms = PICK(values(a), uploaded(from_a)) * PICK(values(b), uploaded(from_b))
    return coalesce(build(uploaded(rows[from_a], columns[from_b]), terms, (a.shape[0], b.shape[1]), coalesced=False))


class SparseSparseMm(Function):
    """That product, with the gradient of a dense one: elements that are not stored get theirs too."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _product_of_stored(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (a, b), (for_a, for_b) = ctx.saved_tensors, ctx.needs_input_grad
        return matmul(grad, _adjoint(b)) if for_a else None, matmul(_adjoint(a), grad) if for_b else None


class Mm(Function):
    """A sparse matrix times a dense one. With `masked`, only the stored elements of the first get a gradient."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, masked: bool) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.masked, stored = masked, parts(a)
        terms = stored.values[:, None] * PICK(b, stored.indices[1:])
        return scattered(stored.indices[:1], terms, (a.shape[0], b.shape[1]))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (a, b), grad = ctx.saved_tensors, tape_ops.dense(grad)
        grad_a = grad_b = None
        if ctx.needs_input_grad[0] and ctx.masked:
            where = parts(coalesce(a.detach())).indices
            grad_a = build(where, (PICK(grad, where[:1]) * conjugate(PICK(b, where[1:]))).sum(1), a.shape, True)
        elif ctx.needs_input_grad[0]:
            grad_a = grad @ conjugate(b).t()
        if ctx.needs_input_grad[1]:
            grad_b = Mm.apply(_adjoint(a), grad, ctx.masked)
        return grad_a, grad_b, None


def addmm(input: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any, masked: bool = False) -> Tensor:
    """A factor of None stands for 1. With a `beta` of 0 the input is not read, so its NaNs stay out."""
    product = matmul(a, b, masked) if a.is_sparse or b.is_sparse else a.mm(b)
    input = tape_ops.dense(input).expand(product.shape)
    if beta is not None:
        input = input * beta if beta != 0 else input.clone().zero_()
    return input + weighted(product, 1 if alpha is None else alpha)


def matmul(a: Tensor, b: Tensor, masked: bool = False) -> Tensor:
    if not a.is_sparse:
        return matmul(b.t(), a.t(), masked).t()
    if a.ndim != 2 or a.dense_dim() or b.ndim not in (1, 2) or (b.is_sparse and b.sparse_dim() != 2):
        raise NotImplementedError("eagergrad lacks batched sparse products: a sparse factor must have two sparse dims.")
    if b.ndim == 1:
        return matmul(a, b[:, None], masked)[:, 0]
    if a.shape[1] != b.shape[0] or a.dtype is not b.dtype:
        raise RuntimeError(f"mm: {a.dtype} {list(a.shape)} and {b.dtype} {list(b.shape)} cannot be multiplied")
    if b.is_sparse:
        return _product_of_stored(a, b) if masked else SparseSparseMm.apply(a, b)
    return Mm.apply(a, b, masked)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = matmul(input, weight.t())
    return product if bias is None else product + bias
