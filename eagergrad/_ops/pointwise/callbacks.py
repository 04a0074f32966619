"""Python functions applied to each element, on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._core import host

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _overwrite(name: str, function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    for tensor in (target, *others):
        if tensor.requires_grad:
            raise RuntimeError(
                f"Can't call {name}() on Variable that requires grad. Use var.detach().{name}() instead."
            )
        if tensor.dtype is not target.dtype:
            raise TypeError(f"{name}: expected {target.dtype} for every tensor, but got {tensor.dtype}")
    columns = [host.download(each.expand(target.shape)).ravel().tolist() for each in (target, *others)]
    results = np.array(list(map(function, *columns)), target.dtype._numpy).reshape(target.shape)
    return target.copy_(host.upload(results, target.device))


class Methods:
    def apply_(self: Any, callable: Callable[[Any], Any]) -> Tensor:
        """Replace each element `x` with `callable(x)`."""
        return _overwrite("apply_", callable, self)

    def map_(self: Any, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
        """Replace each element `x` with `callable(x, y)`, where `y` is the matching element of `other`."""
        return _overwrite("map_", callable, self, other)
