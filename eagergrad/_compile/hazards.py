"""What a step may depend on that cannot be watched. Each function gives the reason to run it eagerly, or None."""

from __future__ import annotations

import inspect
import types
from collections.abc import Iterator, Set
from typing import Any

from eagergrad._compile.code import References, is_trusted, package_of

IMMUTABLE_TYPE = 1 << 8  # in `type.__flags__`
_CLOCKS = frozenset({"time", "datetime", "secrets", "uuid"})
_RANDOM_SOURCES = frozenset({"Random", "RandomState", "SystemRandom", "default_rng"})
_FILE_QUERIES = frozenset(
    {"access", "exists", "getmtime", "getsize", "glob", "iglob", "is_dir", "is_file", "isdir", "isfile", "iterdir"}
    | {"listdir", "lstat", "open", "read_bytes", "read_text", "rglob", "scandir", "stat", "walk"}
)
_SYSTEM_QUERIES = _FILE_QUERIES | {"getcwd", "getpid", "popen", "system", "urandom"}
_ARRAY_FILES = frozenset({"fromfile", "genfromtxt", "load", "loadtxt", "memmap"})
# By package, the names that answer from outside the step's reach: files, the system, or a lookup by a computed name.
_READERS: dict[str, Set[str]] = {
    **dict.fromkeys(("os", "posix", "nt", "posixpath", "ntpath", "genericpath"), _SYSTEM_QUERIES),
    **dict.fromkeys(("bz2", "codecs", "glob", "gzip", "io", "_io", "lzma", "pathlib", "shelve"), _FILE_QUERIES),
    **dict.fromkeys(("sqlite3", "_sqlite3"), frozenset({"connect"})),
    "builtins": {"__import__", "eval", "exec", "globals", "input", "open"},
    "eagergrad": {"load"},
    "importlib": {"import_module"},
    "inspect": {"currentframe"},
    "numpy": _ARRAY_FILES,
    "subprocess": {"Popen", "check_output", "getoutput", "run"},
    "sys": {"_getframe", "modules"},
}
# Their types, though written in C, are constants, wrappers or locks, or keep their state in attributes.
_HARMLESS_PACKAGES = frozenset(
    {"_abc", "_collections", "_operator", "_struct", "_thread", "builtins", "collections", "datetime", "decimal"}
    | {"functools", "operator", "re", "types", "typing"}
)


def of_code(found: References) -> str | None:
    if unseeded := found.called_without_args & _RANDOM_SOURCES:
        return f"it refers to `{min(unseeded)}()` without a seed, which gives other random numbers on every call"
    if "__globals__" in found.names:
        return "it refers to a function's `__globals__`, of which it may read any; pass the values as arguments"
    return None


def of_module(module: types.ModuleType, names: Set[str]) -> str | None:
    """`names` are those that the step's code mentions."""
    if module.__name__ in _CLOCKS:
        return f"it refers to the module {module.__name__}, whose answers change by themselves"
    offers_readers = "." not in module.__name__  # `nn`, unlike its package, has no `load`
    return _of_readers(module.__name__, names) if offers_readers else None


def of_class(cls: type, names: Set[str]) -> str | None:
    if cls.__module__ in _CLOCKS:
        return f"it refers to {cls.__module__}.{cls.__name__}, whose answers change by themselves"
    return _of_readers(cls.__module__, names) if package_of(cls.__module__) == "pathlib" else None


def of_function(function: Any) -> str | None:
    """For a function whose code is not searched."""
    if getattr(function, "__module__", None) in _CLOCKS:
        return f"it refers to {function.__module__}.{function.__name__}, whose answers change by themselves"
    is_method = "." in getattr(function, "__qualname__", ".")
    return None if is_method else _of_readers(getattr(function, "__module__", None), {function.__name__})


def of_object(value: Any) -> str | None:
    kind = type(value)
    if isinstance(value, Iterator):
        return f"it refers to an iterator or a file ({kind.__name__}); pass its items as arguments"
    if inspect.isroutine(value):
        return of_function(value)
    if all(package_of(base.__module__) in _HARMLESS_PACKAGES for base in native_bases(kind)):
        return None
    return f"it refers to a {kind.__name__}, whose state is written in C and cannot be watched; pass what it reads"


def native_bases(kind: type) -> list[type]:
    """The bases that are not written in Python, whose state is therefore not in attributes."""
    return [
        base
        for base in kind.__mro__[:-1]
        if base.__flags__ & IMMUTABLE_TYPE or type(vars(base).get("__new__")) is types.BuiltinFunctionType
    ]


def _of_readers(module_name: str | None, names: Set[str]) -> str | None:
    used = _READERS.get(package_of(module_name), frozenset()) & names
    if used and is_trusted(module_name):
        return f"it refers to `{min(used)}`, which reads state that cannot be watched; pass the values as arguments"
    return None
