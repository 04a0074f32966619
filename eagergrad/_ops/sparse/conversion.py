"""Make sparse tensors, take them apart, and convert between layouts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd import leaves, rebinding, tape_ops
from eagergrad._autograd.function import Function
from eagergrad._backend import devices, dtypes
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core import host, layouts
from eagergrad._core.kernel import Kernel
from eagergrad._core.tensor import shallow_copy
from eagergrad._ops.creation.constants import zeros
from eagergrad._ops.creation.from_data import as_tensor
from eagergrad._ops.sparse.parts import PICK, SparseStorage, assemble, distinct, parts, scattered

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["sparse_coo_tensor"]


def values_at(source: Tensor, indices: Tensor) -> Tensor:
    """The elements of a dense or sparse tensor at these indices."""
    if not source.is_sparse:
        return PICK(source, indices)
    source = coalesce(source)
    if parts(source).indices.shape[0] != indices.shape[0]:
        return PICK(to_dense(source), indices)
    union, (own, wanted) = distinct(parts(source).indices, indices)
    known = values(source)
    return PICK(scattered(own, known, (union.shape[1], *known.shape[1:])), wanted)


class SparseCooTensor(Function):
    @staticmethod
    def forward(ctx: Any, indices: Tensor, values: Tensor, shape: Sequence[int], coalesced: bool) -> Tensor:
        ctx.save_for_backward(indices)
        result = assemble(indices, shallow_copy(values), shape, coalesced)
        result._counter = values._counter  # they share memory, so the tape must notice a write to either
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return None, values_at(grad, ctx.saved_tensors[0]), None, None


def build(indices: Tensor, values: Tensor, shape: Sequence[int], coalesced: bool) -> Tensor:
    """A sparse tensor that is differentiable in its values."""
    return SparseCooTensor.apply(indices, values, tuple(shape), coalesced)


class Coalesce(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        stored = parts(input)
        indices, (places,) = distinct(stored.indices)
        sums = scattered(places, stored.values, (indices.shape[1], *stored.values.shape[1:]))
        return assemble(indices, sums, input.shape, coalesced=True)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


class Values(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        ctx.indices, ctx.shape = parts(input).indices, input.shape
        return raw_values(input)[...]  # a view, so the tape refuses a write that would bypass this node

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return build(ctx.indices, tape_ops.dense(grad), ctx.shape, coalesced=True)


class ToDense(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, masked_grad: bool) -> Tensor:
        ctx.save_for_backward(input if masked_grad else None)
        return scattered(parts(input).indices, parts(input).values, input.shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (mask,) = ctx.saved_tensors
        return (grad if mask is None else sparse_mask(grad, coalesce(mask.detach()))), None


class ToSparse(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, sparse_dim: int) -> Tensor:
        occupied = (host.download(input) != 0).any(axis=tuple(range(sparse_dim, input.ndim)))
        indices = host.upload(np.array(np.argwhere(occupied).T, np.int64, order="C"), input.device)
        return assemble(indices, PICK(input, indices), input.shape, coalesced=True)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return to_dense(grad), None


def _checked_indices(indices: jax.Array, *, shape: tuple[int, ...]) -> jax.Array:
    for dim, index in enumerate(indices):
        message = f"size is inconsistent with indices: for dim {dim}, size is {shape[dim]} but found index {{}}"
        require((index >= 0) & (index < shape[dim]), RuntimeError, message, index)
    return jnp.asarray(indices, jnp.int64)


_CHECKED_INDICES = Kernel("sparse_coo_tensor", _checked_indices)


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: devices.DeviceLike | None = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A sparse tensor with `values[k]` at `indices[:, k]`; repeats add up. The indices' range is always checked."""
    if values is None:
        size = indices if size is None else size
        indices, values = zeros(len(size), 0), zeros(0, dtype=dtype, device=device)
    values = as_tensor(values, dtype, device)
    indices = as_tensor(indices, dtypes.int64, values.device)
    values = values if values.ndim else values.unsqueeze(0)
    if indices.ndim != 2:
        raise RuntimeError(f"indices must be sparse_dim x nnz, but got: {list(indices.shape)}")
    sparse_dim, count = indices.shape
    if count != values.shape[0]:
        raise RuntimeError(f"indices and values must have same nnz, but got {count} and {values.shape[0]}")
    if size is None:
        size = (*(host.download(indices).max(axis=1, initial=-1) + 1).tolist(), *values.shape[1:])
    if len(size) != sparse_dim + values.ndim - 1:
        raise RuntimeError(
            f"number of dimensions must be sparse_dim ({sparse_dim}) + dense_dim ({values.ndim - 1}), "
            f"but got {len(size)}"
        )
    if tuple(size[sparse_dim:]) != values.shape[1:]:
        raise RuntimeError(
            f"values has incorrect size, expected {[count, *size[sparse_dim:]]}, got {list(values.shape)}"
        )
    (indices,) = _CHECKED_INDICES.run((indices,), {"shape": tuple(size)})[1]
    if is_coalesced and check_invariants and distinct(indices)[0].tolist() != indices.tolist():
        raise RuntimeError("cannot set is_coalesced to true if indices correspond to uncoalesced COO tensor")
    result = build(indices, values, size, bool(is_coalesced) or count < 2)
    return result.requires_grad_() if requires_grad else result


def coalesce(input: Tensor) -> Tensor:
    """The same sparse tensor with sorted, distinct indices."""
    return input if parts(input).coalesced else Coalesce.apply(input)


def is_coalesced(input: Tensor) -> bool:
    """Whether the indices are known to be sorted and distinct."""
    return parts(input).coalesced


def set_coalesced(input: Tensor, coalesced: bool) -> Tensor:
    stored = parts(input)
    rebinding.check_rebindable(input, "set_coalesced", "_coalesced_")
    rebinding.rebind(input, SparseStorage(stored.indices, stored.values, coalesced), input._spec, 0)
    return input


def raw_indices(input: Tensor) -> Tensor:
    return leaves.DETACH(parts(input).indices, shares_version=True)


def raw_values(input: Tensor) -> Tensor:
    alias = leaves.DETACH(parts(input).values, shares_version=True)
    alias._counter = input._counter  # a write to the values is a write to the sparse tensor
    return alias


def _check_coalesced(input: Tensor, what: str) -> None:
    if not parts(input).coalesced:
        raise RuntimeError(f"Cannot get {what} on an uncoalesced tensor, please call .coalesce() first")


def indices(input: Tensor) -> Tensor:
    """The indices of a coalesced sparse tensor, one column per value."""
    _check_coalesced(input, "indices")
    return raw_indices(input)


def values(input: Tensor) -> Tensor:
    """The values of a coalesced sparse tensor."""
    _check_coalesced(input, "values")
    return Values.apply(input)


def to_dense(input: Tensor, dtype: dtypes.dtype | None = None, *, masked_grad: bool = True) -> Tensor:
    """The tensor with its zeros written out. With `masked_grad`, only stored elements get a gradient."""
    dense = ToDense.apply(input, masked_grad) if input.is_sparse else input
    return dense if dtype is None else dense.to(dtype)


def to_sparse(
    input: Tensor, sparse_dim: int | None = None, *, layout: layouts.layout | None = None, dense_dim: int | None = None
) -> Tensor:
    """The tensor without its zeros. The first `sparse_dim` dims, by default all, are indexed."""
    if layout not in (None, layouts.layout.sparse_coo):
        raise RuntimeError(f"to_sparse: the only sparse layout is torch.sparse_coo, but got {layout}")
    if input.is_sparse:
        if sparse_dim not in (None, count_sparse_dims(input)):
            raise RuntimeError("to_sparse: conversion from Sparse to Sparse with another sparse_dim is not supported")
        return input
    sparse_dim = input.ndim - (dense_dim or 0) if sparse_dim is None else sparse_dim
    if not bool(input.ndim) <= sparse_dim <= input.ndim:
        raise RuntimeError(f"to_sparse: sparse_dim argument must be in [1, {input.ndim}], but {sparse_dim} is given")
    return ToSparse.apply(input, sparse_dim)


def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """A sparse tensor with this tensor's elements at the indices of `mask`."""
    if input.shape != mask.shape:
        raise RuntimeError(
            f"sparse_mask(): operands have incompatible sizes {list(input.shape)} and {list(mask.shape)}"
        )
    stored = parts(mask)
    return build(stored.indices, values_at(input, stored.indices), mask.shape, stored.coalesced)


def count_sparse_dims(input: Tensor) -> int:
    """How many leading dims the indices cover."""
    return parts(input).indices.shape[0] if input.is_sparse else 0


def count_dense_dims(input: Tensor) -> int:
    """How many trailing dims each value has."""
    return input.ndim - count_sparse_dims(input)


def count_values(input: Tensor) -> int:
    return parts(input).indices.shape[1]


class Methods:
    _coalesced_ = set_coalesced
    _indices = raw_indices
    _nnz = count_values
    _values = raw_values
    coalesce = coalesce
    dense_dim = count_dense_dims
    indices = indices
    is_coalesced = is_coalesced
    sparse_dim = count_sparse_dims
    sparse_mask = sparse_mask
    to_dense = to_dense
    to_sparse = to_sparse_coo = to_sparse
    values = values
