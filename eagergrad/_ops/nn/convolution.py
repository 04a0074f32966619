"""Convolutions and their transposes. Each is the other's gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.scopes import convolution_precision
from eagergrad._core.geometry import Shape
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import Sizes, along, label, like_image_or_filter, named, per_dim
from eagergrad._ops.nn.unrolled import Unrolled
from eagergrad._ops.nn.windows import Windows, pad_last
from eagergrad._runtime.options import FOR_CONVOLUTIONS

if TYPE_CHECKING:
    from eagergrad._ops.nn import signatures
    from eagergrad._tensor import Tensor

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

Margins = list[tuple[int, int]]


class Slide(NamedTuple):
    """How a filter moves over the wide side: the input of a convolution, or the output of its transpose."""

    stride: Shape
    padding: Shape | str
    dilation: Shape
    groups: int
    is_on_cpu: bool

    def spans(self, filter: Shape) -> list[int]:
        return [(size - 1) * step + 1 for size, step in zip(filter, self.dilation, strict=True)]

    def before(self, filter: Shape) -> list[int]:
        return [(span - 1) // 2 for span in self.spans(filter)] if self.padding == "same" else list(self.padding)  # type: ignore[arg-type]

    def margins(self, wide: Shape, narrow: Shape, filter: Shape) -> Margins:
        """The padding with which the last window ends at the very end. It is negative where elements go unused."""
        sizes = zip(wide, narrow, self.stride, self.spans(filter), self.before(filter), strict=True)
        return [(low, (count - 1) * stride + span - size - low) for size, count, stride, span, low in sizes]


def _convolve(image: jax.Array, filters: jax.Array, *arguments: Any, **options: Any) -> jax.Array:
    """Filters (O, I, ...) over an image (N, C, ...), computed channels-last, which is what XLA is fast at."""
    spatial = "DHW"[: image.ndim - 2]
    formats = (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C")
    image, filters = jnp.moveaxis(image, 1, -1), jnp.moveaxis(filters, (0, 1), (-1, -2))
    options["dimension_numbers"] = formats
    return jnp.moveaxis(lax.conv_general_dilated(image, filters, *arguments, **options), -1, 1)


def _unrolled(wide: Shape, weight: Shape, margins: Margins, slide: Slide) -> Unrolled | None:
    """The faster form of this convolution, if it has one."""
    if not slide.is_on_cpu:
        return None
    padded = (*wide[:2], *(size + low + high for size, (low, high) in zip(wide[2:], margins, strict=True)))
    windows = Windows(weight[2:], slide.stride, (0,) * len(margins), slide.dilation)
    unrolled = Unrolled(windows, slide.groups, padded, weight)
    return unrolled if unrolled.pays else None


def _padded(image: jax.Array, margins: Margins, sign: int = 1) -> jax.Array:
    return pad_last(image, 0, [(sign * low, sign * high, 0) for low, high in margins])


@convolution_precision()
def _gathered(wide: jax.Array, weight: jax.Array, narrow: Shape, slide: Slide) -> jax.Array:
    if not wide.size:
        return jnp.zeros((wide.shape[0], weight.shape[0], *narrow), wide.dtype)
    margins = slide.margins(wide.shape[2:], narrow, weight.shape[2:])
    if unrolled := _unrolled(wide.shape, weight.shape, margins, slide):
        return unrolled.output(_padded(wide, margins), weight)
    return _convolve(wide, weight, slide.stride, margins, rhs_dilation=slide.dilation, feature_group_count=slide.groups)


@convolution_precision()
def _spread(narrow: jax.Array, weight: jax.Array, wide: Shape, slide: Slide) -> jax.Array:
    outputs, inputs, *sizes = weight.shape
    filter, groups = tuple(sizes), slide.groups
    if not narrow.size:
        return jnp.zeros((narrow.shape[0], inputs * groups, *wide), narrow.dtype)
    margins = slide.margins(wide, narrow.shape[2:], filter)
    if unrolled := _unrolled((len(narrow), inputs * groups, *wide), weight.shape, margins, slide):
        return _padded(unrolled.input_grad(narrow, weight), margins, -1)
    swapped = weight.reshape(groups, outputs // groups, inputs, *filter).swapaxes(1, 2)
    flipped = jnp.flip(swapped.reshape(groups * inputs, outputs // groups, *filter), range(2, weight.ndim))
    pairs = zip(slide.spans(filter), margins, strict=True)
    margins = [(span - 1 - low, span - 1 - high) for span, (low, high) in pairs]
    ones = (1,) * len(filter)
    return _convolve(narrow, flipped, ones, margins, slide.stride, slide.dilation, feature_group_count=groups)


@convolution_precision()
def _weight_grad(wide: jax.Array, narrow: jax.Array, weight_like: Any, slide: Slide) -> jax.Array:
    if not wide.size or not narrow.size:
        return jnp.zeros(weight_like.shape, wide.dtype)
    margins = slide.margins(wide.shape[2:], narrow.shape[2:], weight_like.shape[2:])
    if unrolled := _unrolled(wide.shape, weight_like.shape, margins, slide):
        return unrolled.weight_grad(_padded(wide, margins), narrow)
    # With the batch as the channels, the narrow side is a filter whose taps are a stride apart.
    image, filters = wide.swapaxes(0, 1), narrow.swapaxes(0, 1)
    options = {"rhs_dilation": slide.stride, "batch_group_count": slide.groups}
    return _convolve(image, filters, slide.dilation, margins, **options).swapaxes(0, 1)


def _batched(x: jax.Array, slide: Slide) -> jax.Array:
    return x if x.ndim == len(slide.stride) + 2 else x[None]


def _check(x: jax.Array, weight: jax.Array, bias: jax.Array | None, slide: Slide, transposed: bool) -> None:
    rank, groups = len(slide.stride), slide.groups
    if x.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to "
            f"conv{'_transpose' * transposed}{rank}d, but got input of size: {list(x.shape)}"
        )
    if groups <= 0 or min(slide.stride) <= 0:
        raise RuntimeError(f"non-positive {'groups' if groups <= 0 else 'stride'} is not supported")
    if min(slide.dilation) <= 0:
        raise RuntimeError("dilation should be greater than zero")
    if weight.ndim != rank + 2:
        raise RuntimeError(
            "weight should have at least three dimensions"
            if weight.ndim < 3
            else f"Expected {weight.ndim}-dimensional input for {weight.ndim}-dimensional weight {list(weight.shape)}, "
            f"but got {rank + 2}-dimensional input of size {list(_batched(x, slide).shape)} instead"
        )
    if 0 in weight.shape[2:]:
        raise RuntimeError(f"kernel size should be greater than zero, but got {list(weight.shape[2:])}")
    if min(slide.before(weight.shape[2:])) < 0:
        raise RuntimeError("negative padding is not supported")
    given = f"Given {'transposed=1' if transposed else f'groups={groups}'}, weight of size {list(weight.shape)}"
    if weight.shape[0] < groups:
        raise RuntimeError(f"{given}, expected weight to be at least {groups} at dimension 0")
    if transposed and not weight.shape[1] and x.size:
        raise RuntimeError(f"{given}: a non-empty weight tensor is expected")
    if weight.shape[0] % groups:
        raise RuntimeError(f"{given}, expected weight to be divisible by {groups} at dimension 0")
    sides = (weight.shape[1] * groups, weight.shape[0])
    inputs, outputs = reversed(sides) if transposed else sides
    shape = _batched(x, slide).shape
    if shape[1] != inputs:
        raise RuntimeError(
            f"{given}, expected input{list(shape)} to have {inputs} channels, but got {shape[1]} channels instead"
        )
    if 0 in shape[2:] and 0 not in shape[:2]:
        raise RuntimeError(f"Only zero batch or zero channel inputs are supported, but got input shape: {list(shape)}")
    if bias is not None and bias.shape != (outputs,):
        raise RuntimeError(
            f"{given}, expected bias to be 1-dimensional with {outputs} elements, "
            f"but got bias of size {list(bias.shape)} instead"
        )
    for name, other in (("weight", weight), ("bias", bias)):
        if other is not None and other.dtype != x.dtype:
            raise RuntimeError(
                f"Input type ({label(x).lower()}) and {name} type ({label(other).lower()}) should be the same: "
                f"expected scalar type {label(x)} but found {label(other)}"
            )
    if x.dtype == jnp.bool_:
        raise NotImplementedError("\"convolution\" not implemented for 'Bool'")


def _sides(sizes: Sequence[int]) -> str:
    return f"({' x '.join(map(str, sizes))})"


def _finished(out: jax.Array, bias: jax.Array | None, x: jax.Array) -> jax.Array:
    out = out if bias is None else out + along(bias, 1, out.ndim)
    return out if out.ndim == x.ndim else out[0]


def _convolution(x: jax.Array, weight: jax.Array, bias: jax.Array | None, *, slide: Slide) -> jax.Array:
    _check(x, weight, bias, slide, transposed=False)
    image, spans = _batched(x, slide), slide.spans(weight.shape[2:])
    narrow = image.shape[2:]
    if slide.padding != "same":
        padded = [size + 2 * margin for size, margin in zip(narrow, slide.before(weight.shape[2:]), strict=True)]
        if any(size < span for size, span in zip(padded, spans, strict=True)):
            raise RuntimeError(
                f"Calculated padded input size per channel: {_sides(padded)}. Kernel size: {_sides(spans)}. "
                "Kernel size can't be greater than actual input size"
            )
        narrow = tuple((size - span) // step + 1 for size, span, step in zip(padded, spans, slide.stride, strict=True))
    elif max(slide.stride) > 1:
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    if not image.shape[1]:  # as in PyTorch, no channels in give none out
        return _finished(jnp.zeros((len(image), 0, *narrow), x.dtype), None, x)
    return _finished(_gathered(image, weight, narrow, slide), bias, x)


# Each rule names both operands, so that both are saved, and a write to either is refused as in PyTorch.
def _convolution_input_grad(grad: jax.Array, x: jax.Array, weight: jax.Array, slide: Slide) -> jax.Array:
    return _spread(_batched(grad, slide), weight.conj(), x.shape[-len(slide.stride) :], slide).reshape(x.shape)


def _convolution_weight_grad(grad: jax.Array, x: jax.Array, weight: jax.Array, slide: Slide) -> jax.Array:
    return _weight_grad(_batched(x, slide).conj(), _batched(grad, slide), weight, slide)


def _transposed(x: jax.Array, weight: jax.Array, bias: jax.Array | None, *, slide: Slide, extra: Shape) -> jax.Array:
    _check(x, weight, bias, slide, transposed=True)
    if min(extra) < 0:
        raise RuntimeError("negative output_padding is not supported")
    if any(more >= max(steps) for more, *steps in zip(extra, slide.stride, slide.dilation, strict=True)):
        raise RuntimeError(f"output padding must be smaller than either stride or dilation, but got {list(extra)}")
    image, filter = _batched(x, slide), weight.shape[2:]
    sizes = zip(image.shape[2:], slide.stride, slide.spans(filter), slide.before(filter), extra, strict=True)
    wide = tuple((count - 1) * stride + span - 2 * margin + more for count, stride, span, margin, more in sizes)
    if min(wide) < 1:
        raise RuntimeError(
            f"Given input size per channel: {_sides(image.shape[2:])}. "
            f"Calculated output size per channel: {_sides(wide)}. Output size is too small"
        )
    return _finished(_spread(image, weight, wide, slide), bias, x)


def _transposed_input_grad(grad: jax.Array, x: jax.Array, weight: jax.Array, slide: Slide) -> jax.Array:
    return _gathered(_batched(grad, slide), weight.conj(), x.shape[-len(slide.stride) :], slide).reshape(x.shape)


def _transposed_weight_grad(grad: jax.Array, x: jax.Array, weight: jax.Array, slide: Slide) -> jax.Array:
    return _weight_grad(_batched(grad, slide), _batched(x, slide).conj(), weight, slide)


def _bias_grad(grad: jax.Array, bias_like: Any, slide: Slide) -> jax.Array:
    if not grad.size:
        return jnp.zeros(bias_like.shape, grad.dtype)
    return widened(_batched(grad, slide)).sum((0, *range(2, len(slide.stride) + 2)))


CONVOLUTION = Op(
    "convolution",
    _convolution,
    grads={"x": _convolution_input_grad, "weight": _convolution_weight_grad, "bias": _bias_grad},
    layout=like_image_or_filter,
    widen=False,
    cpu_options=FOR_CONVOLUTIONS,
)
TRANSPOSED_CONVOLUTION = Op(
    "conv_transpose",
    _transposed,
    grads={"x": _transposed_input_grad, "weight": _transposed_weight_grad, "bias": _bias_grad},
    layout=like_image_or_filter,
    widen=False,
    cpu_options=FOR_CONVOLUTIONS,
    node="ConvolutionBackward0",
)


def _slide(input: Tensor, rank: int, stride: Sizes, padding: Sizes | str, dilation: Sizes, groups: int) -> Slide:
    if isinstance(padding, str) and padding not in ("same", "valid"):
        raise RuntimeError(f"Invalid padding string: '{padding}'")
    margins = "same" if padding == "same" else per_dim(0 if padding == "valid" else padding, rank, "padding")
    is_on_cpu = input._spec.device.type == "cpu"
    return Slide(per_dim(stride, rank, "stride"), margins, per_dim(dilation, rank, "dilation"), groups, is_on_cpu)


def _convolution_of(rank: int) -> signatures.Convolution:
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """Correlate (N, C, ...) or (C, ...) with filters (O, C / groups, ...). Padding may be "same" or "valid".

        `nn.Conv2d` explains the arguments, and the size of the result.

        Example:
            >>> F.conv2d(torch.ones(1, 3, 5, 5), torch.ones(8, 3, 3, 3), stride=2).shape
            torch.Size([1, 8, 2, 2])
        """
        if not (isinstance(input, TensorBase) and isinstance(weight, TensorBase)):
            check_tensors(f"conv{rank}d", input=input, weight=weight)
        return CONVOLUTION(input, weight, bias, slide=_slide(input, rank, stride, padding, dilation, groups))

    return named(convolve, f"conv{rank}d")


def _transpose_of(rank: int) -> signatures.TransposedConvolution:
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        """The transpose of a convolution, with filters (C, O / groups, ...)."""
        check_tensors(f"conv_transpose{rank}d", input=input, weight=weight)
        slide = _slide(input, rank, stride, per_dim(padding, rank, "padding"), dilation, groups)
        extra = per_dim(output_padding, rank, "output_padding")
        return TRANSPOSED_CONVOLUTION(input, weight, bias, slide=slide, extra=extra)

    return named(convolve, f"conv_transpose{rank}d")


conv1d, conv2d, conv3d = map(_convolution_of, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transpose_of, (1, 2, 3))
