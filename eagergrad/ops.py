"""Operators by name: `ops.my_library.my_op` for those made with `eagergrad.library`, and `ops.aten.add`."""

from typing import Any as _Any

from eagergrad._compat import lacks as _lacks
from eagergrad._library import operators as _operators
from eagergrad._library.aten import aten

__all__ = ["aten", "load_library", "loaded_libraries"]

loaded_libraries: set[str] = set()


def load_library(path: str) -> None:
    """Always raises: a compiled extension is linked against PyTorch itself."""
    _operators.refused_extensions.append(path)
    error = OSError(f"Could not load this library: {path}. eagergrad cannot load PyTorch's C++ extensions.")
    raise _lacks.note(error, "compiled extensions (torch.ops.load_library)")


def __getattr__(name: str) -> _Any:
    if name.startswith("__"):
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return _operators.namespace(name)
