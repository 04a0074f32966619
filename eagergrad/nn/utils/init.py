"""Making a module whose values will be overwritten."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

import eagergrad

if TYPE_CHECKING:
    from eagergrad.nn.modules._typing import ModuleT

__all__ = ["skip_init"]


def skip_init(module_cls: type[ModuleT], *args: Any, **kwargs: Any) -> ModuleT:
    """Make a module without initialising it: on the meta device, and then empty. Its class must take `device`."""
    if not issubclass(module_cls, eagergrad.nn.Module):
        raise RuntimeError(f"Expected a Module; got {module_cls}")
    accepted = inspect.signature(module_cls).parameters.values()
    if not any(each.name == "device" or each.kind is each.VAR_KEYWORD for each in accepted):
        raise RuntimeError("Module must support a 'device' arg to skip initialization")
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
