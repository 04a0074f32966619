"""Convolutions and transposed convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad import Tensor, _lazy
from eagergrad.nn import functional as F
from eagergrad.nn.modules._weights import add_parameter, reset_by_fan_in
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe, _ntuple, _reverse_repeat_tuple

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_Sizes = int | Sequence[int]
_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The settings and parameters of any convolution. Sizes are tuples here, with one entry per spatial dim."""

    _dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.padding_mode, self.output_padding = padding, padding_mode, output_padding
        self.transposed = transposed
        self._check_settings()
        self._reversed_padding_repeated_twice = self._explicit_padding()
        first, second = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        add_parameter(self, "weight", (first, second // groups, *kernel_size), device, dtype)
        add_parameter(self, "bias", (out_channels,) if bias else None, device, dtype)
        self.reset_parameters()

    def _check_settings(self) -> None:
        if self.groups <= 0:
            raise ValueError("groups must be a positive integer")
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise ValueError(f"{name} must be divisible by groups")
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError(f"Invalid padding string {self.padding!r}, should be one of 'same' and 'valid'")
        if self.padding == "same" and any(step != 1 for step in self.stride):
            raise ValueError("padding='same' is not supported for strided convolutions")
        if self.padding_mode not in _PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {_PADDING_MODES}, but got '{self.padding_mode}'")

    def _explicit_padding(self) -> Sequence[int]:
        """The padding as `F.pad` takes it: before and after, from the last dim."""
        if not isinstance(self.padding, str):
            return _reverse_repeat_tuple(self.padding, 2)
        spans = [gap * (size - 1) for gap, size in zip(self.dilation, self.kernel_size, strict=True)]
        totals = spans if self.padding == "same" else [0] * len(spans)
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def reset_parameters(self) -> None:
        reset_by_fan_in(self.weight, self.bias)

    def extra_repr(self) -> str:
        unusual = {
            "padding": isinstance(self.padding, str) or any(self.padding),
            "dilation": any(gap != 1 for gap in self.dilation),
            "output_padding": any(self.output_padding),
            "groups": self.groups != 1,
        }
        settings = _describe(self, "kernel_size", "stride", *(name for name, shown in unusual.items() if shown))
        bias = ", bias=False" if self.bias is None else ""
        mode = "" if self.padding_mode == "zeros" else f", padding_mode={self.padding_mode}"
        return f"{self.in_channels}, {self.out_channels}, {settings}{bias}{mode}"


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: str | _Sizes = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        per_dim = _ntuple(self._dims)
        padding = padding if isinstance(padding, str) else per_dim(padding)
        geometry = (per_dim(kernel_size), per_dim(stride), padding, per_dim(dilation), False, per_dim(0))
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        convolve = getattr(F, f"conv{self._dims}d")
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class _ConvTransposeNd(_ConvNd):
    def _check_settings(self) -> None:
        if self.padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {type(self).__name__}')
        super()._check_settings()

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """The output padding that gives `output_size`, or the layer's own without one."""
        if output_size is None:
            return self.output_padding
        dims = num_spatial_dims
        if len(output_size) not in (dims, input.ndim):
            raise ValueError(
                f"ConvTranspose{dims}D: for {input.ndim}D input, output_size must have {dims} or {input.ndim} elements "
                f"(got {len(output_size)})"
            )
        windows = zip(input.shape[-dims:], stride, padding, dilation or (1,) * dims, kernel_size, strict=True)
        least = [(size - 1) * step - 2 * pad + gap * (width - 1) + 1 for size, step, pad, gap, width in windows]
        most = [size + step - 1 for size, step in zip(least, stride, strict=True)]
        wanted = list(output_size[-dims:])
        if not all(low <= size <= high for low, size, high in zip(least, wanted, most, strict=True)):
            raise ValueError(f"requested an output size of {wanted}, but valid sizes range from {least} to {most}")
        return [size - low for size, low in zip(wanted, least, strict=True)]


class _ConvTranspose(_ConvTransposeNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        per_dim = _ntuple(self._dims)
        window = (per_dim(kernel_size), per_dim(stride), per_dim(padding), per_dim(dilation))
        rest: Any = (per_dim(output_padding), groups, bias, padding_mode, device, dtype)
        super().__init__(in_channels, out_channels, *window, True, *rest)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """A stride maps several sizes to one, so `output_size` may say which of them to return to."""
        if self.padding_mode != "zeros":
            raise ValueError(f"Only `zeros` padding mode is supported for ConvTranspose{self._dims}d")
        window = self.stride, self.padding, self.kernel_size, self._dims, self.dilation
        extra = self._output_padding(input, output_size, *window)
        convolve = getattr(F, f"conv_transpose{self._dims}d")
        return convolve(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)


class Conv1d(_Conv):
    """Cross-correlation over sequences of shape (batch, channels, length).

    The arguments are those of `Conv2d`, with one spatial dim.

    Example:
        >>> nn.Conv1d(3, 8, kernel_size=5, padding="same")(torch.ones(2, 3, 20)).shape
        torch.Size([2, 8, 20])
    """

    _dims = 1


class Conv2d(_Conv):
    """Cross-correlation over images of shape (batch, channels, height, width).

    Args:
        in_channels, out_channels: the channels before and after.
        kernel_size: the filter's size. Like `stride`, `padding` and `dilation`, it is an int or one for each dim.
        stride: the distance between two places of the filter.
        padding: how much to add on both sides; or "valid" for none; or "same" to keep the size, at a stride of 1.
        dilation: the distance between the filter's elements.
        groups: split the channels into this many groups, and convolve each by itself.
        bias: whether to learn an offset for each output channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        device, dtype: of the parameters.

    Shapes:
        (batch, in_channels, height, width) -> (batch, out_channels, new height, new width); the batch is optional.
        A size becomes `(size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`.
        `weight` is (out_channels, in_channels // groups, *kernel_size).

    Example:
        >>> nn.Conv2d(3, 8, kernel_size=3, stride=2, padding=1)(torch.ones(2, 3, 16, 16)).shape
        torch.Size([2, 8, 8, 8])
    """

    _dims = 2


class Conv3d(_Conv):
    """Cross-correlation over volumes of shape (batch, channels, depth, height, width).

    The arguments are those of `Conv2d`, with three spatial dims.

    Example:
        >>> nn.Conv3d(1, 4, kernel_size=(1, 3, 3))(torch.ones(2, 1, 5, 8, 8)).shape
        torch.Size([2, 4, 5, 6, 6])
    """

    _dims = 3


class ConvTranspose1d(_ConvTranspose):
    """The adjoint of `Conv1d`."""

    _dims = 1


class ConvTranspose2d(_ConvTranspose):
    """The adjoint of `Conv2d`, which enlarges images where that shrinks them.

    Args:
        kernel_size, stride, padding, dilation, groups: those of the `Conv2d` that leads back from output to input.
        output_padding: rows and columns to add at the far side, since a stride maps several sizes to one.

    Shapes:
        (batch, in_channels, height, width) -> (batch, out_channels, new height, new width); the batch is optional.
        A size becomes `(size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1`.
        `weight` is (in_channels, out_channels // groups, *kernel_size).

    Example:
        >>> nn.ConvTranspose2d(8, 3, kernel_size=4, stride=2, padding=1)(torch.ones(2, 8, 5, 5)).shape
        torch.Size([2, 3, 10, 10])
    """

    _dims = 2


class ConvTranspose3d(_ConvTranspose):
    """The adjoint of `Conv3d`."""

    _dims = 3


if TYPE_CHECKING:
    from eagergrad.nn.modules import lazy as _layers

    LazyConv1d = _layers.LazyConv1d
    LazyConv2d = _layers.LazyConv2d
    LazyConv3d = _layers.LazyConv3d
    LazyConvTranspose1d = _layers.LazyConvTranspose1d
    LazyConvTranspose2d = _layers.LazyConvTranspose2d
    LazyConvTranspose3d = _layers.LazyConvTranspose3d

_lazy.attach(
    globals(), dict.fromkeys(["_LazyConvXdMixin", *(f"Lazy{name}" for name in __all__)], "eagergrad.nn.modules.lazy")
)
