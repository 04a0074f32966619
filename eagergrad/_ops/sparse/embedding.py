"""A lookup whose gradient is sparse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import tape_ops
from eagergrad._autograd.function import Function
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.value_checks import require
from eagergrad._ops.sparse.conversion import build

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _rows(weight: jax.Array, indices: jax.Array) -> jax.Array:
    message = f"index out of range in self: {{}} is not a row of an embedding with {len(weight)}"
    require((indices >= 0) & (indices < len(weight)), IndexError, message, indices)
    return weight[indices]


_ROWS = Op("embedding_rows", _rows)


class Embedding(Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
        ctx.save_for_backward(indices)
        ctx.shape, ctx.padding_idx = weight.shape, padding_idx
        return _ROWS(weight, indices)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        rows = ctx.saved_tensors[0].reshape(-1).to(dtypes.int64, copy=True)
        grad = tape_ops.dense(grad).reshape(len(rows), *ctx.shape[1:])
        if ctx.padding_idx is not None:
            kept = rows != ctx.padding_idx % ctx.shape[0]
            rows, grad = rows[kept], grad[kept]
        return build(rows[None], grad, ctx.shape, coalesced=False), None, None


def sparse_embedding(weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
    return Embedding.apply(weight, indices, padding_idx)
