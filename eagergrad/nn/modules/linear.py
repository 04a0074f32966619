"""Affine layers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from eagergrad import Tensor, _lazy
from eagergrad.nn import functional as F
from eagergrad.nn import init
from eagergrad.nn.modules._weights import add_parameter, reset_by_fan_in
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe

__all__ = ["Bilinear", "Identity", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer.

    Example:
        >>> nn.Identity(64, bias=False)(torch.tensor([1., 2.]))
        tensor([1., 2.])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """An affine map of the last dim: `input @ weight.T + bias`.

    Args:
        in_features, out_features: the size of the last dim, before and after.
        bias: whether to learn an offset.
        device, dtype: of the parameters.

    Shapes:
        (..., in_features) -> (..., out_features). `weight` is (out_features, in_features) and `bias` (out_features,).
        Both start uniform within `1 / sqrt(in_features)` of zero.

    Example:
        >>> nn.Linear(4, 2)(torch.ones(8, 4)).shape
        torch.Size([8, 2])
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        add_parameter(self, "weight", (out_features, in_features), device, dtype)
        add_parameter(self, "bias", (out_features,) if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{_describe(self, 'in_features', 'out_features')}, bias={self.bias is not None}"


class NonDynamicallyQuantizableLinear(Linear):
    """The class that PyTorch gives attention's output projection."""


class Bilinear(Module):
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature k."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if in1_features <= 0:
            raise ValueError(f"in1_features must be > 0, but got {in1_features}")
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        add_parameter(self, "weight", (out_features, in1_features, in2_features), device, dtype)
        add_parameter(self, "bias", (out_features,) if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.in1_features)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{_describe(self, 'in1_features', 'in2_features', 'out_features')}, bias={self.bias is not None}"


if TYPE_CHECKING:
    from eagergrad.nn.modules import lazy as _layers

    LazyLinear = _layers.LazyLinear

_lazy.attach(globals(), dict.fromkeys(["LazyLinear"], "eagergrad.nn.modules.lazy"))
