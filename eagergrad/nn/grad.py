"""The gradients of convolutions as functions, for custom `Function`s to call in their `backward`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from eagergrad import Tensor, _lazy
from eagergrad._ops.nn.arguments import Sizes, per_dim
from eagergrad.nn import functional as F

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def _unused(
    rank: int, inputs: Sequence[int], weight: Sequence[int], outputs: Sequence[int], groups: int, *slide: Sizes
) -> list[int]:
    """Check that a convolution has these shapes. In each dim, how many padded elements follow its last window?"""
    problem = f"grad_output {list(outputs)} does not fit an input {list(inputs)} and a weight {list(weight)}"
    if {len(inputs), len(weight), len(outputs)} != {rank + 2}:
        raise RuntimeError(f"{problem}: expected each to have {rank + 2} dimensions")
    strides, margins, steps = map(per_dim, slide, (rank,) * 3, ("stride", "padding", "dilation"))
    dims = zip(inputs[2:], weight[2:], outputs[2:], strides, margins, steps, strict=True)
    unused = [
        size + 2 * margin - (count - 1) * stride - (taps - 1) * step - 1
        for size, taps, count, stride, margin, step in dims
    ]
    fits = all(0 <= rest < stride for rest, stride in zip(unused, strides, strict=True))
    if not fits or (inputs[0], inputs[1], outputs[1]) != (outputs[0], weight[1] * groups, weight[0]):
        raise RuntimeError(problem)
    return unused


def _of_input(rank: int) -> Callable[..., Tensor]:
    def gradient(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's input."""
        unused = _unused(rank, input_size, weight.shape, grad_output.shape, groups, stride, padding, dilation)
        transposed = getattr(F, f"conv_transpose{rank}d")
        return transposed(grad_output, weight, None, stride, padding, unused, groups, dilation)

    gradient.__name__ = gradient.__qualname__ = f"conv{rank}d_input"
    return gradient


def _of_weight(rank: int) -> Callable[..., Tensor]:
    def gradient(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's weight."""
        _unused(rank, input.shape, weight_size, grad_output.shape, groups, stride, padding, dilation)
        # With the batch as the channels, the gradient is a filter whose taps are a stride apart.
        image = input.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        taps = getattr(F, f"conv{rank}d")(image, grad_output.transpose(0, 1), None, dilation, padding, stride, groups)
        return taps.transpose(0, 1)[tuple(map(slice, weight_size))].contiguous()

    gradient.__name__ = gradient.__qualname__ = f"conv{rank}d_weight"
    return gradient


conv1d_input, conv2d_input, conv3d_input = map(_of_input, (1, 2, 3))
conv1d_weight, conv2d_weight, conv3d_weight = map(_of_weight, (1, 2, 3))

_lazy.attach(globals())
