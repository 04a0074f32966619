"""Samples of conversions to and from sparse tensors."""

from collections.abc import Callable
from typing import Any

from eagergrad._samples.rows import Row, call, normal


def _densely(torch: Any, function: Callable[..., Any], *args: Any) -> Any:
    return function(*args).to_dense()


ROWS = [
    Row(
        "Tensor.sparse_mask",
        call(normal(2, 3), normal(2, 3, grad=False)),
        via=lambda torch, sparse_mask, x, mask: sparse_mask(x.to_sparse(), mask.relu().to_sparse()).to_dense(),
        traceable=False,
    ),
    Row("Tensor.to_sparse", call(normal(2, 3)), via=_densely, traceable=False),
]
