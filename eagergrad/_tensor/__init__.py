"""The public, typed `Tensor`."""

from eagergrad._tensor.tensor import Tensor

__all__ = ["Tensor"]
