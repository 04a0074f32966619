"""`compile`: a whole step, with its backward pass and its writes, as one XLA program.

The **step** is the user's function. A call of it passes through these files:

1. `watch` walks all the Python state that the step can reach, and sums it up as a key. A **hazard** is state that
   cannot be watched, such as a clock, and makes the call eager. `libraries` keeps the walk to the code that runs.
2. `inputs` lists the tensors, generators and hyperparameters that the walk found, and adds their types to the key.
   A value is **lifted** if it is an input of the program in this way, and not a constant.
3. `dispatch` looks the key up. For a new one, `recording` traces the step, while `scope` has tracers in the place of
   the inputs. The trace is undone, and leaves a jaxpr and a list of effects.
4. `program` runs the jaxpr and applies the effects to the real tensors. `results` and `returned` rebuild what the
   step returned, and `differentiation` gives that its history.
"""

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

    The function may be a whole training step that closes over its model and optimiser. A call with new shapes, or
    after a change to the Python state that it reads, compiles another program. Python numbers are compiled in, except
    an optimiser's, so pass one that keeps changing as a tensor.

    Args:
        model: the function or Module. Without it, the result is a decorator.
        fullgraph: raise if the call cannot be one program, as when it uses `.item()` or prints. Otherwise such a call
            runs eagerly, after one warning. A call that changes Python state, such as a counter, always does.
        dynamic, backend, mode, options: PyTorch's performance hints, which change nothing here. A backend of your
            own raises.
        disable: return `model` as it is.

    Example:
        >>> weight = nn.Parameter(torch.tensor([8.]))
        >>> optimizer = torch.optim.SGD([weight], lr=0.25)
        >>> @torch.compile
        ... def step(target):
        ...     optimizer.zero_grad()
        ...     loss = F.mse_loss(weight, target)
        ...     loss.backward()
        ...     optimizer.step()
        ...     return loss.detach()
        >>> [step(torch.zeros(1)).item() for _ in range(3)]
        [64.0, 16.0, 4.0]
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
