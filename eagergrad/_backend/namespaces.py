"""`jnp` and `lax` as kernels import them: JAX's own, unless this thread is running a kernel's source on NumPy.

That switch lets the interpreter evaluate a kernel without tracing it, from the same definition that is compiled.
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

import jax

__all__ = ["custom_jvp", "jnp", "lax", "switch"]


class _Switch(threading.local):
    # What to call in place of each function, by a name such as "jnp.where". None stands for JAX's own.
    functions: Mapping[str, Callable[..., Any]] | None = None


switch = _Switch()


def _switched(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        functions = switch.functions
        return original(*args, **kwargs) if functions is None else functions[name](*args, **kwargs)

    function.__name__, function.__wrapped__ = name.rpartition(".")[2], original  # type: ignore[attr-defined]
    return function


class _Namespace:
    def __init__(self, name: str, module: ModuleType) -> None:
        self._name, self._module = name, module

    def __getattr__(self, attribute: str) -> Any:
        found, name = getattr(self._module, attribute), f"{self._name}.{attribute}"
        if inspect.ismodule(found):
            found = _Namespace(name, found)
        elif callable(found) and not inspect.isclass(found):
            found = _switched(name, found)
        setattr(self, attribute, found)
        return found


class custom_jvp(jax.custom_jvp):
    """`jax.custom_jvp`, for a function that kernels call. Nothing is differentiated on NumPy."""

    def __call__(self, *args: Any) -> Any:
        return super().__call__(*args) if switch.functions is None else self.fun(*args)


if TYPE_CHECKING:
    import jax.numpy as jnp
    from jax import lax
else:
    jnp, lax = _Namespace("jnp", jax.numpy), _Namespace("lax", jax.lax)
