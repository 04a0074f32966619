"""What all losses share: a reduction, and for some a weight."""

from __future__ import annotations

import warnings

from eagergrad import Tensor
from eagergrad.nn.modules.module import Module

_Legacy = bool | None  # `size_average` and `reduce`, the older way to choose a reduction


class _Loss(Module):
    def __init__(self, size_average: _Legacy = None, reduce: _Legacy = None, reduction: str = "mean") -> None:
        super().__init__()
        if size_average is not None or reduce is not None:
            reduction = "none" if reduce not in (None, True) else "mean" if size_average in (None, True) else "sum"
            warnings.warn(
                f"size_average and reduce args will be deprecated, please use reduction='{reduction}' instead.",
                stacklevel=2,
            )
        self.reduction = reduction


class _WeightedLoss(_Loss):
    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: _Legacy = None,
        reduce: _Legacy = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)
