"""Normalisation within each sample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._backend import dtypes, promotion
from eagergrad._core.geometry import Shape
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import like_image
from eagergrad._ops.nn.standardizing import Split, normalization
from eagergrad._ops.pointwise.scalars import integer

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["group_norm", "layer_norm", "rms_norm"]


def _trailing(x: Any, weight: Any, bias: Any, over: Shape) -> Split:
    if not over:
        raise RuntimeError("Expected normalized_shape to be at least 1-dimensional, but got normalized_shape = []")
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is not None and parameter.shape != over:
            raise RuntimeError(
                f"Expected {name} to be of same shape as normalized_shape, "
                f"but got {name} of shape {list(parameter.shape)} and normalized_shape = {list(over)}"
            )
    if x.shape[-len(over) :] != over:
        raise RuntimeError(
            f"Given normalized_shape={list(over)}, expected input with shape [*, {', '.join(map(str, over))}], "
            f"but got input of size{list(x.shape)}"
        )
    width = math.prod(over)
    return Split((math.prod(x.shape[: -len(over)]), width), (1,), (1, width))


def _groups(x: Any, weight: Any, bias: Any, groups: int) -> Split:
    if x.ndim < 2:
        raise RuntimeError(f"Expected at least 2 dimensions for input tensor but received {x.ndim}")
    if groups <= 0:
        raise RuntimeError(f"Expected num groups to be greater than 0, got {groups}")
    batch, channels, *spatial = x.shape
    if channels % groups:
        raise RuntimeError(
            "Expected number of channels in input to be divisible by num_groups, "
            f"but got input of shape {list(x.shape)} and num_groups={groups}"
        )
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is not None and parameter.shape != (channels,):
            raise RuntimeError(
                f"Expected {name} to be a vector of size equal to the number of channels in input, "
                f"but got {name} of shape {list(parameter.shape)} and input of shape {list(x.shape)}"
            )
    members = channels // groups
    return Split((batch, groups, members, math.prod(spatial)), (2, 3), (1, groups, members, 1))


LAYER_NORM = normalization("layer_norm", _trailing, node="NativeLayerNormBackward0")
RMS_NORM = normalization("rms_norm", lambda *arguments: _trailing(*arguments)._replace(centered=False))
GROUP_NORM = normalization("group_norm", _groups, node="NativeGroupNormBackward0", layout=like_image)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise over the last dims, then scale and shift each element.

    Args:
        normalized_shape: the sizes of those dims, as a sequence.
        weight, bias: the scale and the shift, of that shape.
        eps: added to the variance, which is the biased one.

    Example:
        >>> F.layer_norm(torch.tensor([[10., 20., 60.]]), (3,))
        tensor([[-0.9258, -0.4629,  1.3887]])
    """
    if not isinstance(input, TensorBase):
        check_tensors("layer_norm", input=input)
    return LAYER_NORM(input, weight, bias, over=tuple(normalized_shape), eps=eps)


def _complex_rms_norm(input: Tensor, over: Shape, weight: Tensor | None, eps: float) -> Tensor:
    """As in PyTorch, the mean is of the squares themselves, not of their magnitudes."""
    _trailing(input, weight, None, over)
    unit = input * ((input * input).mean(tuple(range(-len(over), 0)), keepdim=True) + eps).rsqrt()
    return unit if weight is None else (unit * weight).to(input.dtype)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide by the root mean square over the last dims, then scale each element."""
    check_tensors("rms_norm", input=input)
    if eps is None:
        eps = 2.0**-52 if input.dtype in (dtypes.float64, dtypes.complex128) else 2.0**-23
    if input.dtype.is_complex:
        return _complex_rms_norm(input, tuple(normalized_shape), weight, eps)
    if isinstance(weight, TensorBase) and weight.dtype is not input.dtype and not weight.dtype.is_complex:
        weight = weight.to(promotion.promote_types(input.dtype, dtypes.float32))
    if input.ndim < len(normalized_shape) and (weight is None or weight.shape == tuple(normalized_shape)):
        raise ValueError(f"Input tensor must have at least {len(normalized_shape)} dimensions, but got {input.ndim}")
    return RMS_NORM(input, weight, None, over=tuple(normalized_shape), eps=eps)


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each sample's groups of channels, then scale and shift each channel."""
    check_tensors("group_norm", input=input)
    num_groups = integer(num_groups, "group_norm", "num_groups")
    spec = input._spec
    if spec.numel == num_groups and spec.shape[:2] == (1, num_groups):
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {list(spec.shape)}")
    return GROUP_NORM(input, weight, bias, over=num_groups, eps=eps)
