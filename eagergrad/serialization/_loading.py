"""`load`."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import pickletools
from typing import Any

from eagergrad.serialization import _archive, _names, _rebuilding, _restricted, _safetensors
from eagergrad.serialization._storages import Storages, destination


def _opened(f: Any) -> Any:
    return open(f, "rb") if isinstance(f, str | os.PathLike) else contextlib.nullcontext(f)


def _unpickler_class(base: Any, storages: Storages, *, translates: bool) -> Any:
    class Unpickler(base):
        def persistent_load(self, reference: Any) -> Any:
            return storages.load(reference)

        def find_class(self, module: str, name: str) -> Any:
            if translates and _names.is_pytorchs(module):
                return _rebuilding.GLOBALS.get(f"{module}.{name}") or _names.counterpart(module, name)
            return super().find_class(module, name)

    return Unpickler


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` or PyTorch wrote to a path or a seekable binary file, or a path that ends in .safetensors.

    map_location: a device, a dict from saved device names to others, or a function of (storage, saved name).
    weights_only: build only tensors, plain containers and safe globals. It holds unless there is a
        `pickle_module`. Without it, the file can run any code.
    mmap: a hint that changes nothing: the values are always read.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("Can not safely load weights when explicit pickle_module is specified")
    if isinstance(f, str | os.PathLike) and os.fsdecode(f).endswith(".safetensors"):
        if callable(map_location):
            raise RuntimeError("A safetensors file takes a device or a dict as map_location, not a function")
        return _safetensors.load_file(f, destination("cpu", map_location))
    restricted = pickle_module is None if weights_only is None else weights_only
    with _opened(f) as file:
        archive = _archive.Reader(file)
        storages = Storages(archive, map_location)
        base = _restricted.RestrictedUnpickler if restricted else (pickle_module or pickle).Unpickler
        unpickler = _unpickler_class(base, storages, translates=not restricted)(
            io.BytesIO(archive.read("data.pkl").data), **{"encoding": "utf-8", **pickle_load_args}
        )
        try:
            loaded = unpickler.load()
        except (pickle.UnpicklingError, RuntimeError, OSError, MemoryError):
            raise
        except Exception as error:
            if not restricted:
                raise
            raise pickle.UnpicklingError(
                f"The checkpoint's pickle is damaged: {type(error).__name__}: {error}"
            ) from error
    storages.settle_all()
    return loaded


def get_unsafe_globals_in_checkpoint(f: Any) -> list[str]:
    """The classes and functions that a checkpoint names and `weights_only` would refuse. Nothing is run."""
    with _opened(f) as file:
        pickled = _archive.Reader(file).read("data.pkl").tobytes()
    named = set()
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name in ("GLOBAL", "INST"):
            named.add(_restricted.full_name(*str(argument).split(" ", 1)))
        elif opcode.name in ("STACK_GLOBAL", "EXT1", "EXT2", "EXT4"):
            raise pickle.UnpicklingError(
                f"Unsupported operand {opcode.name}: only running the pickle shows what it names"
            )
    return sorted(named - _restricted.allowed_globals().keys())
