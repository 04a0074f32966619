"""The low-level forms of layers' functions."""

from __future__ import annotations

from collections.abc import Sequence

import eagergrad
from eagergrad import Tensor, _native
from eagergrad.nn import functional as F


def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    """A convolution or a transposed one, over as many dims as the weight has after its first two."""
    if weight.ndim not in (3, 4, 5) or input.ndim != weight.ndim:
        raise RuntimeError(
            f"Expected a 3D, 4D or 5D weight and an input with as many dims, but got {weight.ndim}D and {input.ndim}D"
        )
    if transposed:
        function = getattr(F, f"conv_transpose{weight.ndim - 2}d")
        return function(input, weight, bias, stride, padding, output_padding, groups, dilation)
    return getattr(F, f"conv{weight.ndim - 2}d")(input, weight, bias, stride, padding, dilation, groups)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """`conv1d` of an input laid out as (time, batch, channels), with a weight of (width, in, out)."""
    return F.conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad).permute(2, 0, 1).contiguous()


def affine_grid_generator(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """`nn.functional.affine_grid`."""
    return F.affine_grid(theta, size, align_corners)


def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` of a batch of images."""
    return eagergrad.grid_sampler(_with_dims(input, 4), grid, interpolation_mode, padding_mode, align_corners)


def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` of a batch of volumes."""
    return eagergrad.grid_sampler(_with_dims(input, 5), grid, interpolation_mode, padding_mode, align_corners)


def _with_dims(input: Tensor, ndim: int) -> Tensor:
    if input.ndim != ndim:
        raise RuntimeError(f"grid_sampler(): expected {ndim}D input, but got input with sizes {list(input.shape)}")
    return input


def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, with the means and the reciprocal standard deviations, which have no gradients."""
    output = F.layer_norm(input, normalized_shape, weight, bias, eps)
    variance, mean = eagergrad.var_mean(input.detach(), range(-len(normalized_shape), 0), correction=0, keepdim=True)
    return output, mean, (variance + eps).rsqrt()


def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The norm of each slice along `dim`, shaped to broadcast against `v`. A `dim` of -1 means one norm of it all."""
    if dim == -1:
        return v.norm(pow)
    slices = v.transpose(0, dim)
    return slices.reshape(len(slices), -1).norm(pow, 1).view(-1, *[1] * (v.ndim - 1)).transpose(0, dim)


_native.publish(globals())
