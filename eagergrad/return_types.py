"""The named tuples that ops with several results return."""

from importlib import import_module as _import_module
from typing import Any as _Any

from eagergrad._ops.forms import result_types as _result_types


def __getattr__(name: str) -> _Any:
    if name.startswith("linalg_"):
        _import_module("eagergrad.linalg")  # declares them
    if name not in _result_types:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}': eagergrad lacks it")
    return _result_types[name]
