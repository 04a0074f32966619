"""Pickles name classes and functions as PyTorch does. These are the translations, both ways."""

from __future__ import annotations

import importlib
import sys
from typing import Any, NamedTuple

import eagergrad
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad._backend import dtypes
from eagergrad._naming import own_name
from eagergrad._tensor.storages import CLASS_NAMES


class StorageClass(NamedTuple):
    """Stands for a class such as `torch.FloatStorage`, which a checkpoint names only to give a dtype."""

    module: str
    name: str
    dtype: dtypes.dtype


UNTYPED = StorageClass("torch.storage", "UntypedStorage", dtypes.uint8)
# The newer dtypes have no storage class: their tensors save bytes, and name the dtype themselves.
TYPED = {dtype: StorageClass("torch", name, dtype) for dtype, name in CLASS_NAMES.items()}
STORAGE_CLASSES = {
    **{f"{kind.module}.{kind.name}": kind for kind in (UNTYPED, *TYPED.values())},
    **{f"torch.cuda.{kind.name}": kind for kind in TYPED.values()},
}

# Where to look for the public name of something that a private module defines.
_NAMESPACES = ("", ".nn.functional", ".nn.modules.module", ".linalg", ".special", ".fft", ".utils.data")
# PyTorch's modules that eagergrad does not have, each with the public module that has the same things.
_PUBLIC_MODULES = {
    "torch._C": "torch",
    "torch._C._fft": "torch.fft",
    "torch._C._linalg": "torch.linalg",
    "torch._C._nn": "torch.nn.functional",
    "torch._C._special": "torch.special",
    "torch._lowrank": "torch",
    "torch.functional": "torch",
    "torch.nn.parallel.data_parallel": "torch.nn.parallel",
    "torch.nn.parallel.distributed": "torch.nn.parallel",
    "torch.utils.data._utils.collate": "torch.utils.data",
    "torch.utils.data._utils.worker": "torch.utils.data",
}
_PUBLIC_NAMES = {"TensorBase": "Tensor", "_TensorBase": "Tensor", "log_sigmoid": "logsigmoid"}
# The names that PyTorch's `safe_globals` knows these by, each with the one that earlier releases of eagergrad wrote.
_FORMER_NAMES = {
    "torch._C.Generator": "torch.Generator",
    "torch.nn.parallel.data_parallel.DataParallel": "torch.nn.parallel.DataParallel",
    "torch.utils.hooks.RemovableHandle": "eagergrad._autograd.hooks.RemovableHandle",
}
_CURRENT_NAMES = {former: name for name, former in _FORMER_NAMES.items()}


def _is_within(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


def pytorch_name(obj: Any) -> tuple[str, str] | None:
    """The module and name that PyTorch has for one of eagergrad's classes or functions."""
    module, name = own_name(getattr(obj, "__module__", None) or ""), getattr(obj, "__qualname__", "")
    if not _is_within(module, "eagergrad"):
        return None
    if obj is RemovableHandle:  # whose public module may not have been imported
        return "torch.utils.hooks", name
    if module == "eagergrad.return_types":  # which finds its classes on demand
        return "torch.return_types", name
    homes = [f"eagergrad{each}" for each in _NAMESPACES]
    for home in homes if "._" in module else [module]:
        if home in sys.modules and vars(sys.modules[home]).get(name) is obj:
            public = f"torch{home.removeprefix('eagergrad')}.{name}"
            return _CURRENT_NAMES.get(public, public).rpartition(".")[0], name
    return None


def former_name(name: str) -> str:
    """What earlier releases wrote in place of this name."""
    return _FORMER_NAMES.get(name, name.replace("torch.return_types.", "eagergrad.return_types."))


def is_pytorchs(module: str) -> bool:
    return _is_within(module, "torch")


def counterpart(module: str, name: str) -> Any:
    """What eagergrad has for one of PyTorch's classes or functions."""
    if name == "_VariableFunctionsClass":  # the class whose static methods are `torch.tanh` and its kin
        return eagergrad
    home, path = _PUBLIC_MODULES.get(module, module), name.split(".")
    if module.startswith("torch._C"):  # where `torch.fft.rfft` is `fft_rfft`, for one
        path[0] = _PUBLIC_NAMES.get(path[0], path[0]).removeprefix(home.removeprefix("torch.") + "_")
    try:
        found = importlib.import_module("eagergrad" + home.removeprefix("torch"))
        for part in path:
            found = getattr(found, part)
    except (ImportError, AttributeError):
        raise NotImplementedError(f"The checkpoint needs {module}.{name}, which eagergrad lacks") from None
    return found
