"""One declaration for a distribution, which can then fill a new tensor or an existing one in one kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.arrays import cast
from eagergrad._core import layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.random import Generator, draw
from eagergrad._ops.creation.arguments import Request

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class Sampler:
    """`sample(key, shape, dtype, *parameters)` gives the array; `categories` are those of the dtypes it can fill."""

    def __init__(self, name: str, sample: Callable[..., jax.Array], *categories: int) -> None:
        self._name, self._sample, self._categories = name, sample, categories

        def create(key: Any, *parameters: Any, shape: Shape, dtype: dtypes.dtype, device: Any, strides: Any) -> Any:
            return cast(sample(key, shape, dtype._numpy, *parameters), dtype._numpy)

        self._create = Op(name, create, layout=layouts.given)

    @functools.cached_property  # not every distribution has an in-place form
    def _fill(self) -> Op:
        def fill(target: jax.Array, key: Any, *parameters: Any) -> jax.Array:
            return cast(self._sample(key, target.shape, target.dtype, *parameters), target.dtype)

        return Op(self._name, fill, grads={"target": rules.zero, "parameters": _no_gradients}, overwrites=True)

    def create(
        self, request: Request, shape: Shape, generator: Generator | None, *parameters: Any, like: Tensor | None = None
    ) -> Tensor:
        self._check(request.dtype)
        options = {"dtype": request.dtype, "device": request.device, "strides": request.strides(shape, like)}
        return request.finish(self._create(draw(generator), *parameters, shape=shape, **options))

    def fill(self, target: Tensor, generator: Generator | None, *parameters: Any) -> Tensor:
        self._check(target.dtype)
        return self._fill(target, draw(generator), *parameters, out=IN_PLACE)

    def _check(self, dtype: dtypes.dtype) -> None:
        if dtype._category not in self._categories:
            raise NotImplementedError(f"\"{self._name}\" not implemented for '{dtype._label}'")


def _no_gradients(grad: jax.Array, parameters_like: list[Any]) -> list[jax.Array]:
    return [rules.zero(grad) for _ in parameters_like]
