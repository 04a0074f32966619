"""Names that a namespace loads on first use, and the error for a name that it lacks."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from typing import Any


def attribute_loader(namespace: str, homes: Mapping[str, str] | None = None) -> Callable[[str], Any]:
    """A module's `__getattr__`. It finds the module's public submodules, and the names in `homes` in theirs."""

    def load(name: str) -> Any:
        module = sys.modules[namespace]
        if homes and name in homes:
            setattr(module, name, getattr(importlib.import_module(homes[name]), name))
            return getattr(module, name)
        is_public = name.isidentifier() and not name.startswith("_")
        if is_public and hasattr(module, "__path__") and importlib.util.find_spec(f"{namespace}.{name}"):
            return importlib.import_module(f"{namespace}.{name}")
        raise AttributeError(f"module '{namespace}' has no attribute '{name}': eagergrad lacks it")

    return load
