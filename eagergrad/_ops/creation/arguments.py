"""The keyword arguments that all factories share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from eagergrad._autograd import leaves
from eagergrad._autograd.inplace import deliver
from eagergrad._backend import devices, dtypes, settings
from eagergrad._core import host, layouts
from eagergrad._core.geometry import Shape
from eagergrad._ops.forms import integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class FactoryOptions(TypedDict, total=False):
    dtype: dtypes.dtype | None
    device: devices.DeviceLike | None
    requires_grad: bool
    layout: layouts.layout | None
    memory_format: layouts.memory_format | None
    pin_memory: bool
    out: Tensor | None


class Request:
    """A factory's options, checked, with the defaults filled in from `like`, or else from `dtype`."""

    def __init__(
        self, name: str, options: FactoryOptions, dtype: dtypes.dtype | None = None, like: Tensor | None = None
    ) -> None:
        for key in options.keys() - FactoryOptions.__optional_keys__:
            raise TypeError(f"{name}() got an unexpected keyword argument '{key}'")
        if options.get("layout") not in (None, layouts.layout.strided):
            raise NotImplementedError(f"{name}(): eagergrad lacks layout={options['layout']}. Call .to_sparse() after.")
        self._name, self._options = name, options
        self.out: Any = options.get("out")
        model = like if options.get("out") is None else options["out"]
        given_dtype, given_device = options.get("dtype"), options.get("device")
        default = (dtype or settings.current.default_dtype) if model is None else model.dtype
        self.dtype = default if given_dtype is None else dtypes.checked(given_dtype)
        self.device = model.device if given_device is None and model is not None else devices.resolve(given_device)
        if model is not None and model is not like and self.dtype is not model.dtype:
            raise RuntimeError(
                f"dtype {self.dtype._label} does not match dtype of out parameter ({model.dtype._label})"
            )

    def strides(self, shape: Shape, like: Tensor | None = None) -> Shape | None:
        """The result's strides; None stands for contiguous ones."""
        if min(shape, default=0) < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}")
        if math.prod(shape) * self.dtype.itemsize >= 2**63:
            raise RuntimeError(f"Storage size calculation overflowed with sizes={list(shape)}")
        format = self._options.get("memory_format")
        if like is not None and not like.is_sparse:
            return layouts.preserved_strides(like._spec, format or layouts.memory_format.preserve_format)
        return format and layouts.format_strides(shape, format)

    def finish(self, tensor: Any) -> Tensor:
        tensor = deliver(tensor, self.out, self._name)
        if self._options.get("requires_grad"):
            leaves.set_requires_grad(tensor, True)
        return tensor

    def upload(self, values: np.ndarray[Any, Any]) -> Tensor:
        """`finish`, for values that were computed on the host."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.finish(host.upload(values.astype(self.dtype._numpy, order="C"), self.device))


def shape_of(name: str, sizes: Sequence[Any], size: Sequence[int] | None) -> Shape:
    """A shape that is given size by size, as one sequence, or as `size=`."""
    if bool(sizes) == (size is not None):
        raise TypeError(f"{name}() received an invalid combination of arguments: expected exactly one size")
    return integers(sizes if size is None else (size,))
