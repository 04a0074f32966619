"""Making a module whose values will be overwritten."""

from __future__ import annotations

from typing import Any

import eagergrad

__all__ = ["skip_init"]


def skip_init(module_cls: type, *args: Any, **kwargs: Any) -> Any:
    """Make a module without advancing the random stream. Its values are unspecified."""
    if not issubclass(module_cls, eagergrad.nn.Module):
        raise RuntimeError(f"Expected a Module; got {module_cls}")
    with eagergrad.random.fork_rng():
        return module_cls(*args, **kwargs)
