"""What the ops of this family share: window sizes, dtypes and memory formats."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._backend import dtypes, promotion
from eagergrad._core import geometry, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.layouts import memory_format
from eagergrad._core.spec import Spec
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._ops.forms import F

Sizes = int | Sequence[int]

REAL = promotion.excluding(promotion.same_floating, dtypes.COMPLEX)
PROMOTED_REAL = promotion.excluding(promotion.common, dtypes.BOOLEAN, dtypes.INTEGER, dtypes.COMPLEX)
ORDERED = promotion.excluding(promotion.same, dtypes.BOOLEAN, dtypes.COMPLEX)
NUMERIC = promotion.excluding(promotion.same, dtypes.BOOLEAN)

_COUNTS = {2: "two", 3: "three"}
_CHANNELS_LAST = {rank: format for format, rank in layouts.CHANNELS_LAST_RANK.items()}


def per_dim(value: Any, count: int, name: str) -> Shape:
    """One integer for each of `count` spatial dims, from one for all or one for each."""
    if type(value) is int:
        return (value,) * count
    try:
        values = tuple(map(operator.index, value if isinstance(value, Sequence) else (value,)))
    except TypeError:
        raise TypeError(
            f"argument '{name}' must be tuple of ints or an int: expected {name} to be one of those, but got {value!r}"
        ) from None
    if len(values) not in (1, count):
        raise RuntimeError(
            f"{name} must either be a single int, or a tuple of {_COUNTS.get(count, count)} ints: "
            f"expected {name} to be a single integer value or a list of {count} values, but got {name}={list(values)}"
        )
    return values if len(values) == count else values * count


def check_constant(name: str, **arguments: Any) -> None:
    """Refuse a tensor that requires grad where the op has no derivative."""
    for argument, tensor in arguments.items():
        if requires_grad(tensor) and is_recording():
            raise RuntimeError(
                f"The function '{name}' is not differentiable with respect to argument '{argument}'. "
                "This input cannot have requires_grad True."
            )


def label(x: Any) -> str:
    """An array's dtype as error messages spell it."""
    return dtypes.from_numpy(x.dtype)._label


def along(values: Any, axis: int, ndim: int) -> Any:
    """A vector, shaped to broadcast along one axis of an array."""
    return values.reshape([values.size if each == axis % ndim else 1 for each in range(ndim)])


def _looks_channels_last(spec: Spec) -> bool:
    """Whether the strides grow from the channels through the spatial dims to the batch, and say so clearly."""
    if spec.ndim not in _CHANNELS_LAST or not spec.numel or not spec.strides[1]:
        return False
    reach = spec.strides[1]
    for dim in (1, *range(spec.ndim - 1, 1, -1), 0):
        if spec.strides[dim] < reach or (dim == 0 and reach == spec.strides[1]):
            return False
        reach = spec.strides[dim] * spec.shape[dim]
    return True


def _image_strides(deciders: Sequence[Spec], shape: Shape) -> Shape:
    if any(spec.ndim == len(shape) and _looks_channels_last(spec) for spec in deciders):
        return layouts.format_strides(shape, _CHANNELS_LAST.get(len(shape), memory_format.contiguous_format))
    return geometry.contiguous_strides(shape)


def runs_channels_last(image: TensorBase) -> bool:
    """Whether a batch of images is stored with its channels last, and so is best computed on that way."""
    spec = image._spec
    return spec.ndim >= 4 and not spec.contiguous and spec.strides[1] == 1


def like_image(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """The layout of an op on images: channels-last if its input is."""
    return _image_strides(operands[:1], shape)


def like_image_or_filter(operands: Sequence[Spec], shape: Shape, options: Mapping[str, Any]) -> Shape:
    """The layout of a convolution: channels-last if its input or its weight is."""
    return _image_strides(operands[:2] if operands[0].ndim == operands[1].ndim else (), shape)


def like_image_if(applies: Callable[[Shape, Mapping[str, Any]], bool]) -> layouts.Layout:
    """`like_image` for some shapes and options, and contiguous for the others."""
    return lambda operands, shape, options: _image_strides(operands[:1] if applies(shape, options) else (), shape)


# Without a batch, a volume has as many dims as a batch of images, but no channels-last format.
like_pooled = like_image_if(
    lambda shape, options: (
        len(shape) == 2 + (options["windows"].rank if "windows" in options else len(options["counts"]))
    )
)


def named(function: F, name: str) -> F:
    """Name one of the 1-D, 2-D and 3-D forms of a function."""
    function.__name__ = function.__qualname__ = name
    return function
