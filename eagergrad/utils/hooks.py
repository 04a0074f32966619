"""Handles for hooks, as in `torch.utils.hooks`."""

from __future__ import annotations

import warnings
from typing import Any

from eagergrad import _lazy
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad._autograd.modes import F
from eagergrad.nn.modules._backward_hooks import BackwardHook

__all__ = ["BackwardHook", "RemovableHandle", "unserializable_hook", "warn_if_has_hooks"]


def unserializable_hook(f: F) -> F:
    """Decorate a hook, so that pickling its tensor drops it without a warning."""
    f.__torch_unserializable__ = True  # type: ignore[attr-defined]
    return f


def warn_if_has_hooks(tensor: Any) -> None:
    """Warn about each hook that pickling the tensor would drop."""
    for hook in (tensor._backward_hooks or {}).values():
        if not hasattr(hook, "__torch_unserializable__"):
            warnings.warn(
                f"backward hook {hook!r} on tensor will not be serialized. If that is intended, decorate it with "
                "torch.utils.hooks.unserializable_hook.",
                stacklevel=2,
            )


_lazy.attach(globals())
