"""The differentiable ops that the graph itself needs, to sum, copy and rearrange gradients.

They are recorded like any other op, and recording builds on the graph. So the graph knows only these names, and
`primitives`, which declares the ops, binds them when the package is imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

add: Callable[..., Any]
add_: Callable[..., Any]
clone: Callable[..., Any]
convert: Callable[..., Any]
copy_: Callable[..., Any]
relayout: Callable[..., Any]
splice: Callable[..., Any]
sum_to_shape: Callable[..., Any]


def dense(tensor: Any) -> Any:
    return tensor.to_dense() if tensor._spec.sparse else tensor
