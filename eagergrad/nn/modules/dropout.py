"""Layers that drop values at random in training, and change nothing in evaluation."""

from __future__ import annotations

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Module):
    _function: str

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return getattr(F, self._function)(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return _describe(self, "p", "inplace")


class Dropout(_DropoutNd):
    """Zeroes each element with probability `p`, and scales the rest to keep the mean.

    After `eval()` it returns its input. Any shape will do.

    Args:
        p: the share to drop. The rest are multiplied by `1 / (1 - p)`.
        inplace: write the result into the input.

    Example:
        >>> dropout = nn.Dropout(0.5)
        >>> dropout(torch.ones(100)).unique()
        tensor([0., 2.])
        >>> dropout.eval()(torch.ones(3))
        tensor([1., 1., 1.])
    """

    _function = "dropout"


class Dropout1d(_DropoutNd):
    """Zeroes whole channels of sequences."""

    _function = "dropout1d"


class Dropout2d(_DropoutNd):
    """Zeroes whole channels of images."""

    _function = "dropout2d"


class Dropout3d(_DropoutNd):
    """Zeroes whole channels of volumes."""

    _function = "dropout3d"


class AlphaDropout(_DropoutNd):
    """Dropout that keeps zero mean and unit variance, for use with SELU."""

    _function = "alpha_dropout"


class FeatureAlphaDropout(_DropoutNd):
    """Alpha dropout of whole channels."""

    _function = "feature_alpha_dropout"
