"""`gather`, with a sparse gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import tape_ops
from eagergrad._autograd.function import Function
from eagergrad._core import geometry, host
from eagergrad._ops.sparse.conversion import build

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class Gather(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, index: Tensor, dim: int, dense_gather: Callable[..., Tensor]) -> Tensor:
        ctx.save_for_backward(index)
        ctx.shape, ctx.dim = input.shape, geometry.wrap_dim(dim, input.ndim)
        return dense_gather(input, index, dim=dim)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        index = ctx.saved_tensors[0]
        places = np.zeros((len(ctx.shape), index.numel()), np.int64)
        if places.size:
            places[:] = np.indices(index.shape or (1,)).reshape(len(places), -1)
        indices = host.upload(places, grad.device)
        if places.size:
            indices[ctx.dim] = index.reshape(-1)
        return build(indices, tape_ops.dense(grad).reshape(-1), ctx.shape, coalesced=False), None, None, None
