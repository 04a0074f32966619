"""What a piece of Python code can refer to, and whose code it is."""

from __future__ import annotations

import dis
import functools
import sys
from types import CodeType
from typing import NamedTuple

# Their behaviour depends only on the objects that they are given, so their globals need no watching.
_SETTLED_PACKAGES = frozenset({"eagergrad", "jax", "jaxlib", "ml_dtypes", "numpy", *sys.stdlib_module_names})
# Code that uses one of these may read any attribute.
REFLECTION = frozenset(
    {"__dict__", "__getattribute__", "asdict", "astuple", "attrgetter", "getattr", "hasattr", "methodcaller", "vars"}
)
# Methods of users' classes that eagergrad calls.
CALLBACKS = frozenset({"backward", "forward", "jvp", "setup_context", "step", "train", "vjp", "zero_grad"})


def package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


@functools.lru_cache(maxsize=1024)
def is_settled(module_name: str | None) -> bool:
    package = package_of(module_name)
    if package in sys.stdlib_module_names:  # a user's own `code.py` or `types.py` may shadow the standard one
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith(sys.base_prefix)
    return package in _SETTLED_PACKAGES


class References(NamedTuple):
    names: frozenset[str]  # of globals and attributes alike
    globals: tuple[str, ...]
    imports: tuple[str, ...]


@functools.lru_cache(maxsize=4096)
def references(code: CodeType) -> References:
    """The names in a function, and in the functions nested in it."""
    instructions = list(dis.get_instructions(code))
    names = set(code.co_names)
    globals_ = [each.argval for each in instructions if each.opname.endswith(("_GLOBAL", "LOAD_NAME"))]
    imports = [each.argval for each in instructions if each.opname == "IMPORT_NAME"]
    for nested in (references(constant) for constant in code.co_consts if isinstance(constant, CodeType)):
        names |= nested.names
        globals_ += nested.globals
        imports += nested.imports
    return References(frozenset(names), tuple(dict.fromkeys(globals_)), tuple(imports))
