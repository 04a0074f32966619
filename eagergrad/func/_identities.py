"""Transforms that have nothing to do here, where there is neither a graph of ops nor a wrapper around tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from eagergrad import Tensor
from eagergrad._autograd.modes import state


def functionalize(func: Callable[..., Any], *, remove: str = "mutations") -> Callable[..., Any]:
    """A function with the results and the effects of `func`. Every write already is a function of immutable arrays."""
    if remove not in ("mutations", "mutations_and_views"):
        raise RuntimeError(
            f"functionalize(f, remove='mutations'): received invalid argument for remove={remove}. "
            "Valid options are 'mutations' and 'mutations_and_views'."
        )
    return functools.wraps(func, updated=())(lambda *args, **kwargs: func(*args, **kwargs))


def debug_unwrap(tensor: Tensor, *, recurse: bool = True) -> Tensor:
    """The tensor under a transform's wrapper, which is the tensor itself."""
    if any(level.maps for level in state.transforms):
        raise NotImplementedError("eagergrad lacks debug_unwrap inside vmap: an example cannot reach its batch")
    return tensor
