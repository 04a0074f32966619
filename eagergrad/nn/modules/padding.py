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


class _ZeroPadNd(_PadNd):
    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding)
        self.value = 0.0  # on the instance, where PyTorch looks after unpickling


class ConstantPad1d(_ConstantPadNd):
    """Pads sequences with one value."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads images with one value."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads volumes with one value."""

    _dims = 3


class ZeroPad1d(_ZeroPadNd):
    """Pads sequences with zeros."""

    _dims = 1


class ZeroPad2d(_ZeroPadNd):
    """Pads images with zeros."""

    _dims = 2


class ZeroPad3d(_ZeroPadNd):
    """Pads volumes with zeros."""

    _dims = 3


class ReflectionPad1d(_PadNd):
    """Pads sequences with their mirror image."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pads images with their mirror image."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pads volumes with their mirror image."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pads sequences by repeating their edge."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pads images by repeating their edge."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pads volumes by repeating their edge."""

    _dims, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pads sequences by wrapping round."""

    _dims, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pads images by wrapping round."""

    _dims, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pads volumes by wrapping round."""

    _dims, _mode = 3, "circular"
