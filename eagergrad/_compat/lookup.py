"""Turn the table's rows into attributes and modules."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from eagergrad._compat import stand_ins
from eagergrad._compat.table import ROWS

_PACKAGE = "eagergrad"
_PARENTS = {key.rsplit(".", up)[0] for key in ROWS for up in range(1, key.count(".") + 1)}


def _key(module: str) -> str:
    return module.removeprefix(_PACKAGE).removeprefix(".")


@functools.cache
def entries(module: str) -> dict[str, str]:
    """Each name in a module's row, with what follows its `=`."""
    return dict(entry.partition("=")[::2] for entry in ROWS.get(_key(module), "").split())


def has_submodules(module: str) -> bool:
    return _key(module) in _PARENTS


def has_module(module: str) -> bool:
    return _key(module) in ROWS or has_submodules(module)


def value(module: str, name: str) -> Any:
    home, is_elsewhere, other = entries(module)[name].rpartition(":")
    if is_elsewhere:
        return getattr(importlib.import_module(f"{_PACKAGE}.{home}".rstrip(".")), other)
    if other:
        homes = (importlib.import_module(f"{__package__}.{each}") for each in ("answers", "helpers"))
        return next(getattr(each, other) for each in homes if hasattr(each, other))
    return _stand_in(_first_home(module, name), name)


def _first_home(module: str, name: str) -> str:
    """Within one of PyTorch's packages a name is one thing, so that `fx.Node` is `fx.node.Node`."""
    package = _key(module).partition(".")[0]
    kin = (f"{_PACKAGE}.{key}".rstrip(".") for key in ROWS if key.partition(".")[0] == package)
    return next(each for each in kin if entries(each).get(name) == "")


_stand_in = functools.cache(stand_ins.make)
