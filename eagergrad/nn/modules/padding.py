"""Layers that pad the trailing dims. `padding` is one number, or before and after for each dim from the last."""

from __future__ import annotations

from collections.abc import Sequence

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe, _ntuple

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _PadNd(Module):
    _dims: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = _ntuple(2 * self._dims)(padding)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return _describe(self, "padding", "value")


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ReflectionPadNd(_PadNd):
    _mode = "reflect"


class _ReplicationPadNd(_PadNd):
    _mode = "replicate"


class _CircularPadNd(_PadNd):
    _mode = "circular"

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim - self._dims not in (1, 2):
            raise ValueError(f"expected {self._dims + 1}D or {self._dims + 2}D input (got {input.ndim}D input)")

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return super().forward(input)


class ConstantPad1d(_ConstantPadNd):
    """Pads sequences with one value."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads images with one value."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads volumes with one value."""

    _dims = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads sequences with zeros."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads images with zeros."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads volumes with zeros."""


class ReflectionPad1d(_ReflectionPadNd):
    """Pads sequences with their mirror image."""

    _dims = 1


class ReflectionPad2d(_ReflectionPadNd):
    """Pads images with their mirror image."""

    _dims = 2


class ReflectionPad3d(_ReflectionPadNd):
    """Pads volumes with their mirror image."""

    _dims = 3


class ReplicationPad1d(_ReplicationPadNd):
    """Pads sequences by repeating their edge."""

    _dims = 1


class ReplicationPad2d(_ReplicationPadNd):
    """Pads images by repeating their edge."""

    _dims = 2


class ReplicationPad3d(_ReplicationPadNd):
    """Pads volumes by repeating their edge."""

    _dims = 3


class CircularPad1d(_CircularPadNd):
    """Pads sequences by wrapping round."""

    _dims = 1


class CircularPad2d(_CircularPadNd):
    """Pads images by wrapping round."""

    _dims = 2


class CircularPad3d(_CircularPadNd):
    """Pads volumes by wrapping round."""

    _dims = 3
