"""`compile`: a whole step, with its backward pass and its writes, as one XLA program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from eagergrad._compile.dispatch import Dispatcher
from eagergrad.nn import Module

_Model = TypeVar("_Model", bound=Callable[..., Any])
_BACKENDS = (None, "inductor", "eager", "aot_eager", "cudagraphs", "openxla")


class CompiledModule(Module):
    """Runs a module compiled, and otherwise stands for it. As in PyTorch, state keys start with `_orig_mod.`."""

    def __init__(self, module: Module, fullgraph: bool) -> None:
        super().__init__()
        self._orig_mod = module
        vars(self).update(_dispatcher=Dispatcher(module, fullgraph), training=module.training)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._dispatcher(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        module = vars(self)["_modules"]["_orig_mod"] if "_modules" in vars(self) else None
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name == "_orig_mod" or "_dispatcher" not in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledModule, (self._orig_mod, self._dispatcher.fullgraph)


@overload
def compile(
    model: None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Callable[[_Model], _Model]: ...
@overload
def compile(
    model: _Model,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> _Model: ...
def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Run a function or a Module as one XLA program, with the effects that it would have eagerly.

    What cannot be compiled runs eagerly after one warning, or raises with `fullgraph`.
    `dynamic`, `backend`, `mode` and `options` are PyTorch's performance hints, and change nothing here.
    """
    if backend not in _BACKENDS:
        raise NotImplementedError(f"compile(): eagergrad lacks the backend {backend!r}; it always compiles with XLA")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile(): expected a function or a Module, but got {type(model).__name__}")
    if disable:
        return model
    if isinstance(model, Module):
        return CompiledModule(model, fullgraph)
    dispatcher = Dispatcher(model, fullgraph)

    @functools.wraps(model)  # a real function, so that it binds as a method
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return dispatcher(*args, **kwargs)

    return compiled
