"""Norms that treat each sample by itself, the same way in training and in evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules._weights import add_parameter, reset_to_identity
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe, _single

__all__ = ["GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"]


class LayerNorm(Module):
    """Standardises over the trailing dims, then scales and shifts each element.

    Args:
        normalized_shape: the sizes of those dims. An int stands for the last dim alone.
        eps: added to the variance, which is the biased one.
        elementwise_affine: whether to learn `weight` and `bias`, of shape `normalized_shape`.
        bias: False leaves out `bias` alone.
        device, dtype: of the parameters.

    Shapes:
        (..., *normalized_shape) -> the same.

    Example:
        >>> nn.LayerNorm(3)(torch.tensor([[10., 20., 60.]])).detach()
        tensor([[-0.9258, -0.4629,  1.3887]])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _single(normalized_shape), eps, elementwise_affine
        shape = self.normalized_shape if elementwise_affine else None
        add_parameter(self, "weight", shape, device, dtype)
        add_parameter(self, "bias", shape if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_to_identity(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {_describe(self, 'eps', 'elementwise_affine')}, bias={self.bias is not None}"


class RMSNorm(Module):
    """Divides by the root mean square over the trailing dims, then scales each element.

    Args:
        normalized_shape: the sizes of those dims. An int stands for the last dim alone.
        eps: added to the mean square; by default, the machine epsilon.
        elementwise_affine: whether to learn `weight`, of shape `normalized_shape`.
        device, dtype: of `weight`.

    Shapes:
        (..., *normalized_shape) -> the same.

    Example:
        >>> nn.RMSNorm(2)(torch.tensor([1., 7.])).detach()
        tensor([0.2000, 1.4000])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _single(normalized_shape), eps, elementwise_affine
        add_parameter(self, "weight", self.normalized_shape if elementwise_affine else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_to_identity(self.weight, None)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {_describe(self, 'eps', 'elementwise_affine')}"


class GroupNorm(Module):
    """Standardises each group of channels, then scales and shifts each channel.

    Args:
        num_groups: how many groups each sample has. It must divide `num_channels`.
        num_channels: the size of dim 1.
        eps: added to the variance, which is the biased one.
        affine: whether to learn `weight` and `bias`, of shape (num_channels,).
        bias: False leaves out `bias` alone.
        device, dtype: of the parameters.

    Shapes:
        (batch, num_channels, ...) -> the same.

    Example:
        >>> nn.GroupNorm(2, 4)(torch.tensor([[0., 2., 10., 30.]])).detach().round()
        tensor([[-1.,  1., -1.,  1.]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_channels % num_groups:
            raise ValueError(f"num_channels ({num_channels}) must be divisible by num_groups ({num_groups})")
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        add_parameter(self, "weight", (num_channels,) if affine else None, device, dtype)
        add_parameter(self, "bias", (num_channels,) if affine and bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_to_identity(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        settings = _describe(self, "eps", "affine")
        return f"{self.num_groups}, {self.num_channels}, {settings}, bias={self.bias is not None}"


class LocalResponseNorm(Module):
    """Divides each value by a power of the mean square of its `size` neighbouring channels."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, {_describe(self, 'alpha', 'beta', 'k')}"
