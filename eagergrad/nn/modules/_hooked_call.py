"""A call to a module that has hooks."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from eagergrad.nn.modules import _global_hooks
from eagergrad.nn.modules._backward_hooks import BackwardHook, hook_last_node

if TYPE_CHECKING:
    from eagergrad.nn.modules.module import Module


class HookedCall:
    """Holds the arguments and the result as hooks replace them, so that `always_call` hooks see them after an error."""

    def __init__(self, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.result: Any = None
        self.called: set[int] = set()

    def run(self) -> Any:
        try:
            return self._run()
        except Exception:
            self._call_insistent_hooks()
            raise

    def _run(self) -> Any:
        module = self.module
        (full, legacy), pre_hooks = module._get_backward_hooks(), module._get_backward_pre_hooks()
        backward = BackwardHook(module, full, pre_hooks) if full or pre_hooks else None

        for id, hook in [*_global_hooks.forward_pre.items(), *module._forward_pre_hooks.items()]:
            self._call_pre_hook(id, hook)
        if backward:
            self.args = backward.setup_input_hook(self.args)
        self.result = module.forward(*self.args, **self.kwargs)
        for id, hook in self._forward_hooks():
            self._call_forward_hook(id, hook)
        if backward:
            self.result = backward.setup_output_hook(self.result)
        if legacy:
            hook_last_node(module, legacy, self.args, self.result)
        return self.result

    def _call_pre_hook(self, id: int, hook: Any) -> None:
        if id not in self.module._forward_pre_hooks_with_kwargs:
            returned = hook(self.module, self.args)
            if returned is not None:
                self.args = returned if isinstance(returned, tuple) else (returned,)
        elif (returned := hook(self.module, self.args, self.kwargs)) is not None:
            if not isinstance(returned, tuple) or len(returned) != 2:
                raise RuntimeError(
                    f"forward pre-hook must return None or a tuple of (new_args, new_kwargs), but got {returned}."
                )
            self.args, self.kwargs = returned

    def _forward_hooks(self) -> list[tuple[int, Any]]:
        return [*_global_hooks.forward.items(), *self.module._forward_hooks.items()]

    def _call_forward_hook(self, id: int, hook: Any) -> None:
        self.called.add(id)
        with_kwargs = id in self.module._forward_hooks_with_kwargs or id in _global_hooks.forward_with_kwargs
        inputs = (self.args, self.kwargs) if with_kwargs else (self.args,)
        returned = hook(self.module, *inputs, self.result)
        if returned is not None:
            self.result = returned

    def _call_insistent_hooks(self) -> None:
        for id, hook in self._forward_hooks():
            insists = id in self.module._forward_hooks_always_called or id in _global_hooks.forward_always_called
            if insists and id not in self.called:
                try:
                    self._call_forward_hook(id, hook)
                except Exception as error:
                    warnings.warn(
                        "module forward hook with ``always_call=True`` raised an exception that was silenced "
                        f"as another error was raised in forward: {error}",
                        stacklevel=2,
                    )
