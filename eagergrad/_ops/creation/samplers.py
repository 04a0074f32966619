"""One declaration for a distribution, which can then fill a new tensor or an existing one in one kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd import rules
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import devices, dtypes
from eagergrad._backend.arrays import cast
from eagergrad._core import host, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.random import Generator, UndoneIfRefused, draw, draw_on_host, follows_pytorch
from eagergrad._ops.creation.arguments import Request

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def twisted_tensor(
    name: str,
    generator: Generator | None,
    device: devices.device,
    shape: Shape,
    strides: Shape | None,
    dtype: dtypes.dtype,
    *parameters: Any,
) -> Tensor:
    """The values that this function of `twisted` draws."""
    from eagergrad._ops.creation import twisted

    with np.errstate(all="ignore"):
        values = draw_on_host(generator, getattr(twisted, name), shape, strides, dtype._numpy, *parameters)
    return host.upload(values, device)


def dropout_key(p: float, device: devices.device, shape: Shape, strides: Shape | None = None) -> Any:
    """A key, or under `EAGERGRAD_RNG=pytorch` the boolean mask of what survives."""
    if not follows_pytorch(None, device):
        return draw(None, device)
    if p == 1:
        return 0
    return twisted_tensor("coin", None, device, shape, strides, dtypes.bool_, 1 - p)


class Sampler:
    """`sample(key, shape, dtype, *parameters)` gives the array; `categories` are those of the dtypes it can fill.

    `twisted` names the function of that module which gives PyTorch's numbers. Its result then takes the key's place.
    """

    def __init__(
        self, name: str, sample: Callable[..., jax.Array], *categories: int, twisted: str | None = None
    ) -> None:
        self._name, self._sample, self._categories, self._twisted = name, sample, categories, twisted

        def create(
            key: Any,
            *parameters: Any,
            shape: Shape,
            dtype: dtypes.dtype,
            device: Any,
            strides: Any,
            drawn: bool = False,
        ) -> Any:
            return cast(key if drawn else sample(key, shape, dtype._numpy, *parameters), dtype._numpy)

        self._create = Op(name, create, layout=layouts.given)

    @functools.cached_property  # not every distribution has an in-place form
    def _fill(self) -> Op:
        def fill(target: jax.Array, key: Any, *parameters: Any, drawn: bool = False) -> jax.Array:
            return cast(key if drawn else self._sample(key, target.shape, target.dtype, *parameters), target.dtype)

        return Op(self._name, fill, grads={"target": rules.zero, "parameters": _no_gradients}, overwrites=True)

    def create(
        self, request: Request, shape: Shape, generator: Generator | None, *parameters: Any, like: Tensor | None = None
    ) -> Tensor:
        self._check(request.dtype)
        dtype, device, strides = request.dtype, request.device, request.strides(shape, like)
        options = {"shape": shape, "dtype": dtype, "device": device, "strides": strides}
        with UndoneIfRefused(generator, device):
            if self._twisted and follows_pytorch(generator, device):
                out = request._options.get("out")
                strides = out.stride() if out is not None and out.shape == shape else strides
                values = twisted_tensor(self._twisted, generator, device, shape, strides, dtype, *parameters)
                return request.finish(self._create(values, drawn=True, **options))
            return request.finish(self._create(draw(generator, device), *parameters, **options))

    def fill(self, target: Tensor, generator: Generator | None, *parameters: Any) -> Tensor:
        self._check(target.dtype)
        spec = target._spec
        with UndoneIfRefused(generator, spec.device):
            if self._twisted and follows_pytorch(generator, spec.device):
                layout = spec.shape, spec.strides, spec.dtype
                values = twisted_tensor(self._twisted, generator, spec.device, *layout, *parameters)
                return self._fill(target, values, drawn=True, out=IN_PLACE)
            return self._fill(target, draw(generator, spec.device), *parameters, out=IN_PLACE)

    def fill_from(self, target: Tensor, key: Any, *parameters: Any) -> Tensor:
        self._check(target.dtype)
        return self._fill(target, key, *parameters, out=IN_PLACE)

    def _check(self, dtype: dtypes.dtype) -> None:
        if dtype._category not in self._categories:
            raise NotImplementedError(f"\"{self._name}\" not implemented for '{dtype._label}'")


def _no_gradients(grad: jax.Array, parameters_like: list[Any]) -> list[jax.Array]:
    return [rules.zero(grad) for _ in parameters_like]
