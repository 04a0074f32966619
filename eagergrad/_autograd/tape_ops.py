"""The differentiable ops that the graph itself needs, to sum, copy and rearrange gradients.

They are recorded like any other op, and recording builds on the graph. So the graph knows only these names, and
`primitives`, which declares the ops, binds them when the package is imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

add: Callable[..., Tensor]
add_: Callable[..., Tensor]
clone: Callable[..., Tensor]
convert: Callable[..., Tensor]
copy_: Callable[..., Tensor]
relayout: Callable[..., Tensor]
splice: Callable[..., Tensor]
sum_to_shape: Callable[..., Tensor]


def dense(tensor: Tensor) -> Tensor:
    return tensor.to_dense() if tensor._spec.sparse else tensor
