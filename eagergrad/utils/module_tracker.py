"""Which modules are running, as in `torch.utils.module_tracker`."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Self

from eagergrad import _lazy
from eagergrad._autograd import engine
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, state
from eagergrad._autograd.multi_grad import register_multi_grad_hook
from eagergrad.nn.modules._global_hooks import register_module_forward_hook, register_module_forward_pre_hook
from eagergrad.utils._pytree import tree_leaves

__all__ = ["ModuleTracker"]


class ModuleTracker:
    """In its block, `parents` has "Global" and the dotted names of the modules whose forward or backward is running."""

    def __init__(self) -> None:
        self.parents = {"Global"}
        self._names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._handles: list[Any] = []

    @property
    def is_bw(self) -> bool:
        """Whether a backward pass is running."""
        return state.task is not None

    def __enter__(self) -> Self:
        self._handles += register_module_forward_pre_hook(self._before), register_module_forward_hook(self._after)
        return self

    def __exit__(self, *exception: object) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _name(self, module: Any) -> str:
        if module not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(each, name)
        return self._names[module]

    def _before(self, module: Any, inputs: Any) -> None:
        name = self._name(module)
        self.parents.add(name)
        self._in_backward(inputs, lambda: self.parents.discard(name))

    def _after(self, module: Any, inputs: Any, outputs: Any) -> None:
        name = self._name(module)
        self.parents.discard(name)

        def enter() -> None:
            self.parents.add(name)
            engine.queue_callback(lambda: self.parents.discard(name))  # its inputs may need no gradient

        self._in_backward(outputs, enter)

    def _in_backward(self, values: Any, action: Callable[[], None]) -> None:
        tensors = list(filter(requires_grad, tree_leaves(values)))
        if tensors and is_recording():
            self._handles.append(register_multi_grad_hook(tensors, lambda grads: action()))


_lazy.attach(globals())
