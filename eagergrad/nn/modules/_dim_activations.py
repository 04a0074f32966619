"""Activations that act along a dim, and not on each element alone."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe


class _AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim: Any = dim

    def extra_repr(self) -> str:
        return _describe(self, "dim")


class GLU(_AlongDim):
    """The first half of a dim, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim)

    def forward(self, input: Tensor) -> Tensor:
        return F.glu(input, self.dim)


class Softmax(_AlongDim):
    """Exponentials that sum to one along a dim.

    Args:
        dim: the dim of the classes. Without it, one is guessed, with a warning.

    Example:
        >>> nn.Softmax(dim=-1)(torch.tensor([[0., 0.], [0., 1.]]))
        tensor([[0.5000, 0.5000],
                [0.2689, 0.7311]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class Softmin(_AlongDim):
    """The softmax of `-x`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.softmin(input, self.dim)


class LogSoftmax(_AlongDim):
    """The logarithm of the softmax, computed without underflow. It is the input that `NLLLoss` expects.

    Args:
        dim: the dim of the classes. Without it, one is guessed, with a warning.

    Example:
        >>> nn.LogSoftmax(dim=-1)(torch.tensor([0., 1.]))
        tensor([-1.3133, -0.3133])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


class Softmax2d(Module):
    """The softmax over the channels of each pixel."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ValueError(f"Softmax2d: expected input to be 3D or 4D, got {input.ndim}D instead")
        return F.softmax(input, -3)
