"""A file of `check_*` functions."""

from __future__ import annotations

import importlib.machinery
import os
import random
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

_MODULE = "_checked_file"


class UsageError(Exception):
    """The file, or what it returns, is not what the checker needs."""


def seed_all(framework: Any, seed: int, framework_seed: int | None = None) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    framework.manual_seed(seed if framework_seed is None else framework_seed)


def load(path: str) -> types.ModuleType:
    """Run the file as a module that is not `__main__`, and that can import its neighbours."""
    if not os.path.isfile(path):
        raise UsageError(f"no such file: {path}")
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    module.__file__ = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(module.__file__))
    source = importlib.machinery.SourceFileLoader(_MODULE, module.__file__).get_data(module.__file__)
    exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def checks_in(module: types.ModuleType, name: str | None = None) -> dict[str, Callable[[], Any]]:
    """The file's own checks. One that it imports counts only if it is asked for."""
    named = {key: value for key, value in vars(module).items() if key.startswith("check_") and callable(value)}
    own = {key: value for key, value in named.items() if getattr(value, "__module__", _MODULE) == _MODULE}
    file = os.path.basename(str(module.__file__))
    if name is None:
        if not own:
            raise UsageError(f"{file} has no function named check_*")
        return own
    for key in (name, f"check_{name}"):
        if key in named:
            return {key: named[key]}
    raise UsageError(f"{file} has no check named {name}. Its check_* functions are: {', '.join(own) or 'none'}")


def unpack(name: str, returned: Any) -> tuple[Any, Any, Any]:
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        got = f"{len(returned)} values" if isinstance(returned, tuple | list) else type(returned).__name__
        raise UsageError(f"{name} must return (fn, inputs) or (fn, inputs, port), but it returned {got}")
    return returned[0], returned[1], returned[2] if len(returned) == 3 else None
