"""Hooks that apply to every module. They run before a module's own."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from eagergrad._autograd.hooks import HookTable, RemovableHandle, add_hook

Hook = Callable[..., Any]

forward_pre: HookTable = OrderedDict()
forward: HookTable = OrderedDict()
forward_with_kwargs: OrderedDict[int, bool] = OrderedDict()
forward_always_called: OrderedDict[int, bool] = OrderedDict()
backward_pre: HookTable = OrderedDict()
backward: HookTable = OrderedDict()
backward_of_last_op: OrderedDict[int, bool] = OrderedDict()  # which of those are of the older kind
registration: dict[str, HookTable] = {kind: OrderedDict() for kind in ("parameter", "buffer", "module")}


def add_flagged_hook(table: HookTable, hook: Hook, prepend: bool, *flags: tuple[Any, bool]) -> RemovableHandle:
    """Each flag is a table of ids, and whether this hook belongs in it."""
    handle = RemovableHandle(table, extra_dict=[ids for ids, _ in flags])
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for ids, wanted in flags:
        if wanted:
            ids[handle.id] = True
    return handle


def registered(kind: str, module: Any, name: str, value: Any) -> Any:
    """What a module should store, once the registration hooks have seen the value."""
    for hook in registration[kind].values():
        replacement = hook(module, name, value)
        if replacement is not None:
            value = replacement
    return value


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook`, for every module."""
    return add_hook(forward_pre, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook`, for every module."""
    flags = (forward_with_kwargs, with_kwargs), (forward_always_called, always_call)
    return add_flagged_hook(forward, hook, False, *flags)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook`, for every module."""
    return add_hook(backward_pre, hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook`, for every module."""
    return _add_backward_hook(hook, full=True)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook`, for every module."""
    return _add_backward_hook(hook, full=False)


def _add_backward_hook(hook: Hook, *, full: bool) -> RemovableHandle:
    if backward and full == bool(backward_of_last_op):
        raise RuntimeError("Cannot use both regular backward hooks and full backward hooks as a global Module hook.")
    return add_flagged_hook(backward, hook, False, (backward_of_last_op, not full))


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` whenever one is registered; a returned value replaces it."""
    return add_hook(registration["parameter"], hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` whenever one is registered; a returned value replaces it."""
    return add_hook(registration["buffer"], hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, submodule)` whenever one is registered; a returned value replaces it."""
    return add_hook(registration["module"], hook)
