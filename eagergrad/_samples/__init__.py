"""One row of sample calls per op. The tests, the checker's sweep and the list of ops are all driven by it."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from eagergrad._samples.rows import Row


@functools.cache
def table() -> dict[str, list[Row]]:
    """The `ROWS` of every module in this package, by the module's name."""
    modules = {each.name: importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)}
    return {name: module.ROWS for name, module in modules.items() if hasattr(module, "ROWS")}
