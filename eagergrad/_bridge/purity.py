"""The scope in which a function of tensors behaves as a pure function of arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.modes import state
from eagergrad._backend import value_checks
from eagergrad._backend.scopes import x64
from eagergrad._core import random
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import TraceScope, local

# The default generator counts its draws from here, so a checkpoint that rewinds it finds the same keys again.
_FIRST_DRAW = 2**62
_MODES = {
    "grad_enabled": True,
    "interceptors": (),
    "saved_tensor_hooks": (),
    "task": None,
    "dual_level": None,
    "transforms": (),
}


class PureScope(TraceScope):
    """`substitutes` gives, by id, the arrays to read in place of tracers that the function has captured."""

    has_one_stream = True

    def __init__(self, key_data: jax.Array | None, substitutes: Mapping[int, jax.Array]) -> None:
        super().__init__()
        self._key_data, self._substitutes = key_data, substitutes

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """JAX may call back at any time, so none of the caller's modes may reach the function."""
        outer, inference = {name: getattr(state, name) for name in _MODES}, local.inference
        try:
            for name, value in _MODES.items():
                setattr(state, name, value)
            local.inference = False
            with x64(True), self:
                self.remember(random.default_generator, "_draws")
                random.default_generator._draws = _FIRST_DRAW
                yield
        finally:
            local.inference = inference
            for name, value in outer.items():
                setattr(state, name, value)

    def read(self, tensor: TensorBase) -> jax.Array:
        array = super().read(tensor)
        return self._substitutes.get(id(array), array)

    def before_write(self, tensor: TensorBase) -> None:
        if self.is_outside(tensor._storage):
            raise RuntimeError(
                "as_jax: the function writes in place to a tensor from outside it, which a pure function cannot do. "
                "Pass that tensor as an argument and return it; for a Module's buffers, use func.functional_call."
            )

    def draw(self, generator: random.Generator) -> Any:
        key = super().draw(generator)
        if generator._draws < _FIRST_DRAW and self.has_changed(generator, "_seed"):
            return key  # the function has seeded it
        if generator._draws < _FIRST_DRAW:
            raise RuntimeError(
                "as_jax: the function draws from a Generator that lives outside it, which would give the same numbers "
                "in every call. Leave `generator=` out, and pass a JAX key as `key=`."
            )
        if self._key_data is None:
            raise RuntimeError(
                "as_jax: the function draws random numbers, so it needs an explicit key: "
                "call it as f(..., key=jax.random.key(0)). If this is dropout, model.eval() turns it off."
            )
        stream = jnp.zeros((), jnp.uint64)
        for word in self._key_data.astype(jnp.uint64):
            stream = random.traced_key(stream ^ word, 1).astype(jnp.uint64)
        return random.traced_key(stream, generator._draws - _FIRST_DRAW)

    def failed(self) -> jax.Array | None:
        """Whether a kernel has met an index out of range, say. None if no kernel checked anything."""
        return value_checks.first_set(self.flags)[0] != 0 if self.flags else None


def nan_if_failed(array: Any, failed: jax.Array | None) -> Any:
    """NaN in place of a result whose value check failed. A trace cannot raise, and JAX would clamp a bad index."""
    if failed is None or array is None or not jnp.issubdtype(array.dtype, jnp.inexact):
        return array
    return jnp.where(failed, jnp.array(jnp.nan, array.dtype), array)
