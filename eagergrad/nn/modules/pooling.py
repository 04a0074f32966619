"""Layers that summarise windows of their input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe, _ntuple, _single

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]

_Sizes = int | Sequence[int]


class _MaxPoolNd(Module):
    _function: str

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input: Tensor) -> Tensor | Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        return getattr(F, self._function)(input, *window, ceil_mode=self.ceil_mode, return_indices=self.return_indices)

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding", "dilation", "ceil_mode")


class _MaxUnpoolNd(Module):
    _dims: int

    def __init__(self, kernel_size: _Sizes, stride: _Sizes | None = None, padding: _Sizes = 0) -> None:
        super().__init__()
        window = (kernel_size, kernel_size if stride is None else stride, padding)
        self.kernel_size, self.stride, self.padding = map(_ntuple(self._dims), window)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        unpool = getattr(F, f"max_unpool{self._dims}d")
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding")


class _AvgPoolNd(Module):
    _function: str

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return getattr(F, self._function)(input, *window, self.count_include_pad, self.divisor_override)

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding")


class _LPPoolNd(Module):
    _function: str

    def __init__(
        self, norm_type: float, kernel_size: _Sizes, stride: _Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return getattr(F, self._function)(input, float(self.norm_type), self.kernel_size, self.stride, self.ceil_mode)

    def extra_repr(self) -> str:
        return _describe(self, "norm_type", "kernel_size", "stride", "ceil_mode")


class _AdaptiveAvgPoolNd(Module):
    _function: str

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return getattr(F, self._function)(input, self.output_size)

    def extra_repr(self) -> str:
        return _describe(self, "output_size")


class _AdaptiveMaxPoolNd(Module):
    _function: str

    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Tensor | Any:
        return getattr(F, self._function)(input, self.output_size, self.return_indices)

    def extra_repr(self) -> str:
        return _describe(self, "output_size")


class MaxPool1d(_MaxPoolNd):
    """The largest value in each window of sequences."""

    _function = "max_pool1d"


class MaxPool2d(_MaxPoolNd):
    """The largest value in each window of images.

    Args:
        kernel_size: the window's size. Like `stride`, `padding` and `dilation`, it is an int or one for each dim.
        stride: the distance between windows; by default, `kernel_size`.
        padding: how much minus infinity to add on both sides.
        dilation: the distance between a window's elements.
        return_indices: also return where each maximum lies in its flattened image, as `MaxUnpool2d` needs.
        ceil_mode: keep a last window that reaches past the edge.

    Shapes:
        (batch, channels, height, width), where the batch is optional. Height and width shrink as in `Conv2d`.

    Example:
        >>> nn.MaxPool2d(2)(torch.arange(8.).view(1, 2, 4))
        tensor([[[5., 7.]]])
    """

    _function = "max_pool2d"


class MaxPool3d(_MaxPoolNd):
    """The largest value in each window of volumes."""

    _function = "max_pool3d"


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the maxima of sequences back at their indices, among zeros."""

    _dims = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the maxima of images back at their indices, among zeros."""

    _dims = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the maxima of volumes back at their indices, among zeros."""

    _dims = 3


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of sequences."""

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        stride = None if stride is None else _single(stride)
        super().__init__(_single(kernel_size), stride, _single(padding), ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of images.

    Args:
        kernel_size: the window's size. Like `stride` and `padding`, it is an int or one for each dim.
        stride: the distance between windows; by default, `kernel_size`.
        padding: how many zeros to add on both sides.
        ceil_mode: keep a last window that reaches past the edge.
        count_include_pad: whether those zeros count in the mean.
        divisor_override: divide each window's sum by this, in place of its count.

    Shapes:
        (batch, channels, height, width), where the batch is optional. Height and width shrink as in `Conv2d`.

    Example:
        >>> nn.AvgPool2d(2)(torch.arange(8.).view(1, 2, 4))
        tensor([[[2.5000, 4.5000]]])
    """

    _function = "avg_pool2d"


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of volumes."""

    _function = "avg_pool3d"


class LPPool1d(_LPPoolNd):
    """The p-norm of each window of sequences."""

    _function = "lp_pool1d"


class LPPool2d(_LPPoolNd):
    """The p-norm of each window of images."""

    _function = "lp_pool2d"


class LPPool3d(_LPPoolNd):
    """The p-norm of each window of volumes."""

    _function = "lp_pool3d"


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Averages sequences down to a given size."""

    _function = "adaptive_avg_pool1d"


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Averages images down to a given size.

    Args:
        output_size: an int, or (height, width), in which None keeps the input's size.

    Shapes:
        (batch, channels, height, width) -> (batch, channels, *output_size); the batch is optional.

    Example:
        >>> nn.AdaptiveAvgPool2d(1)(torch.ones(2, 8, 7, 5)).shape
        torch.Size([2, 8, 1, 1])
    """

    _function = "adaptive_avg_pool2d"


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Averages volumes down to a given size."""

    _function = "adaptive_avg_pool3d"


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Takes maxima of sequences down to a given size."""

    _function = "adaptive_max_pool1d"


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Takes maxima of images down to a given size."""

    _function = "adaptive_max_pool2d"


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Takes maxima of volumes down to a given size."""

    _function = "adaptive_max_pool3d"


class _FractionalMaxPool(Module):
    _dims: int

    def __init__(
        self,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if output_size is None and output_ratio is None:
            raise ValueError(f"{type(self).__name__} requires specifying either an output size, or a pooling ratio")
        if output_size is not None and output_ratio is not None:
            raise ValueError("only one of output_size and output_ratio may be specified")
        per_dim = _ntuple(self._dims)
        if any(size <= 0 for size in per_dim(kernel_size)):
            raise ValueError(f"kernel_size must be greater than 0, but got {kernel_size}")
        self.kernel_size, self.return_indices = per_dim(kernel_size), return_indices
        self.output_size = None if output_size is None else per_dim(output_size)
        self.output_ratio = None if output_ratio is None else per_dim(output_ratio)
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio must be between 0 and 1 (got {output_ratio})")
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Tensor | Any:
        pool = F.fractional_max_pool2d if self._dims == 2 else F.fractional_max_pool3d
        return pool(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._random_samples
        )


class FractionalMaxPool2d(_FractionalMaxPool):
    """Max pooling of images with randomly uneven steps."""

    _dims = 2


class FractionalMaxPool3d(_FractionalMaxPool):
    """Max pooling of volumes with randomly uneven steps."""

    _dims = 3
