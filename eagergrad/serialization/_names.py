"""Pickles name classes and functions as PyTorch does. These are the translations, both ways."""

from __future__ import annotations

import importlib
import sys
from typing import Any, NamedTuple

import eagergrad
from eagergrad._backend import dtypes


class StorageClass(NamedTuple):
    """Stands for a class such as `torch.FloatStorage`, which a checkpoint names only to give a dtype."""

    module: str
    name: str
    dtype: dtypes.dtype


UNTYPED = StorageClass("torch.storage", "UntypedStorage", dtypes.uint8)
# The newer dtypes have no storage class: their tensors save bytes, and name the dtype themselves.
TYPED = {
    dtype: StorageClass("torch", f"{dtype._label}Storage", dtype)
    for dtype in dtypes.ALL
    if dtype not in (dtypes.uint16, dtypes.uint32, dtypes.uint64)
}

# Where to look for the public name of something that a private module defines.
_NAMESPACES = ("", ".nn.functional", ".nn.modules.module", ".linalg", ".special", ".fft", ".utils.data")
# Where PyTorch's compiled functions say that they live.
_COMPILED = {"torch._C._nn": "torch.nn.functional", "torch._C": "torch"}


def _is_within(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


def pytorch_name(obj: Any) -> tuple[str, str] | None:
    """The module and name that PyTorch has for one of eagergrad's classes or functions."""
    module, name = getattr(obj, "__module__", None) or "", getattr(obj, "__qualname__", "")
    if not _is_within(module, "eagergrad"):
        return None
    homes = [f"eagergrad{each}" for each in _NAMESPACES]
    for home in homes if "._" in module else [module]:
        if home in sys.modules and vars(sys.modules[home]).get(name) is obj:
            return "torch" + home.removeprefix("eagergrad"), name
    return None


def is_pytorchs(module: str) -> bool:
    return _is_within(module, "torch")


def counterpart(module: str, name: str) -> Any:
    """What eagergrad has for one of PyTorch's classes or functions."""
    if name == "_VariableFunctionsClass":  # the class whose static methods are `torch.tanh` and its kin
        return eagergrad
    try:
        found = importlib.import_module("eagergrad" + _COMPILED.get(module, module).removeprefix("torch"))
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError):
        raise NotImplementedError(f"The checkpoint needs {module}.{name}, which eagergrad lacks") from None
    return found
