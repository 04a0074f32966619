"""What a piece of Python code can refer to, and whose code it is."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import CodeType
from typing import NamedTuple

from eagergrad._naming import own_name

# Trusted packages depend only on the objects that they are given, so their code is not searched for globals.
_TRUSTED_PACKAGES = frozenset({"eagergrad", "jax", "jaxlib", "ml_dtypes", "numpy", *sys.stdlib_module_names})
# Code that uses one of these may read any attribute.
REFLECTION = frozenset(
    {"__dict__", "__getattribute__", "asdict", "astuple", "attrgetter", "getattr", "hasattr", "methodcaller", "vars"}
)
# Methods of users' classes that eagergrad calls.
CALLBACKS = frozenset(
    {"__torch_function__", "backward", "forward", "jvp", "setup_context", "step", "train", "vjp", "zero_grad"}
)
# Instructions that may stand between the loading of a function and its call.
_FILLERS = frozenset({"EXTENDED_ARG", "PRECALL", "PUSH_NULL"})


def package_of(module_name: str | None) -> str:
    return own_name(module_name or "").partition(".")[0]


@functools.lru_cache(maxsize=1024)
def is_trusted(module_name: str | None) -> bool:
    """Whether the module is part of eagergrad, JAX, NumPy or the standard library."""
    package = package_of(module_name)
    if package in sys.stdlib_module_names:  # a user's own `code.py` or `types.py` may shadow the standard one
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith(sys.base_prefix)
    return package in _TRUSTED_PACKAGES


class References(NamedTuple):
    names: frozenset[str]  # of globals and attributes alike
    globals: tuple[str, ...]
    imports: tuple[str, ...]  # a relative one keeps its leading dots
    strings: frozenset[str]  # which `getattr` may use as names
    called_without_args: frozenset[str]


@functools.lru_cache(maxsize=4096)
def references(code: CodeType) -> References:
    """The names in a function, and in the functions nested in it."""
    instructions = [each for each in dis.get_instructions(code) if each.opname not in _FILLERS]
    names = set(code.co_names)
    globals_ = [each.argval for each in instructions if each.opname.endswith(("_GLOBAL", "LOAD_NAME"))]
    imports = [
        "." * instructions[index - 2].argval + each.argval  # its level and its list of names are loaded first
        for index, each in enumerate(instructions)
        if each.opname == "IMPORT_NAME"
    ]
    flat = [each for constant in code.co_consts for each in (constant if type(constant) is tuple else (constant,))]
    strings = {each for each in flat if type(each) is str}
    called_without_args = {
        load.argval
        for load, call in itertools.pairwise(instructions)
        if call.opname == "CALL" and not call.arg and type(load.argval) is str
    }
    for nested in (references(constant) for constant in code.co_consts if isinstance(constant, CodeType)):
        names |= nested.names
        globals_ += nested.globals
        imports += nested.imports
        strings |= nested.strings
        called_without_args |= nested.called_without_args
    return References(
        frozenset(names),
        tuple(dict.fromkeys(globals_)),
        tuple(imports),
        frozenset(strings),
        frozenset(called_without_args),
    )
