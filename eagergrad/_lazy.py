"""Names that a namespace loads on first use, those that only have to exist, and the error for one that it lacks."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from eagergrad._compat import lacks, lookup

homes_by_namespace: dict[str, Mapping[str, str]] = {}  # `_stubs` declares these names to type checkers


def attach(names: dict[str, Any], homes: Mapping[str, str] | None = None) -> None:
    """Give the module with these globals its `__getattr__`. A type checker that saw one would accept any name."""
    names["__getattr__"] = attribute_loader(names["__name__"], homes)


def attribute_loader(namespace: str, homes: Mapping[str, str] | None = None) -> Callable[[str], Any]:
    """A module's `__getattr__`. It finds the names in `homes` in theirs, its row of the table, and its submodules."""
    homes_by_namespace[namespace] = homes or {}

    def load(name: str) -> Any:
        names = vars(sys.modules[namespace])
        if homes and name in homes:
            return names.setdefault(name, getattr(importlib.import_module(homes[name]), name))
        if name in lookup.entries(namespace):
            return names.setdefault(name, lookup.value(namespace, name))
        if name == "__path__" and lookup.has_submodules(namespace):
            return []  # which makes a plain module a package
        full_name, is_special = f"{namespace}.{name}", name.startswith("__") or not name.isidentifier()
        may_be_file = not is_special and "__path__" in names
        if (may_be_file and importlib.util.find_spec(full_name)) or lookup.has_module(full_name):
            return importlib.import_module(full_name)
        error = AttributeError(f"module '{namespace}' has no attribute '{name}': eagergrad lacks it")
        raise error if is_special else lacks.note_unless_probed(error, lacks.as_in_pytorch(full_name))

    return load


class _TableModules:
    """Finds and makes the modules that are only rows of the table. It is asked last, so a file takes precedence."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name.startswith("eagergrad.") and lookup.has_module(name):
            loader: Any = self
            return importlib.machinery.ModuleSpec(name, loader, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = lookup.entries(module.__name__)
        vars(module).update(
            __doc__="Names that libraries need to exist. Each gives the true answer for eagergrad, or raises.",
            __all__=[name for name in names if not name.startswith("_")],
            __dir__=lambda: sorted({*vars(module), *names}),
            __getattr__=attribute_loader(module.__name__),
        )


sys.meta_path.append(_TableModules())
