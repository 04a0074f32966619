"""`load`."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import pickletools
import warnings
from typing import Any

from eagergrad.serialization import _archive, _legacy, _names, _rebuilding, _restricted, _safetensors
from eagergrad.serialization._storages import Storages, destination
from eagergrad.serialization._unpickling import AdaptingUnpickler, self_adapting

_FORCE, _FORCE_NO = "TORCH_FORCE_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"


def _opened(f: Any) -> Any:
    return open(f, "rb") if isinstance(f, str | os.PathLike) else contextlib.nullcontext(f)


def _first_bytes(file: Any) -> bytes:
    try:
        position = file.tell()
        file.seek(position)
    except (AttributeError, OSError) as error:
        raise type(error)(
            f"{error}. You can only torch.load from a file that is seekable. Read the data into an io.BytesIO first."
        ) from None
    start = file.read(512)
    if not isinstance(start, bytes):
        raise TypeError("load() needs a file that is open in binary mode")
    file.seek(position)
    return start


def _reader(file: Any) -> _archive.Reader | _legacy.Reader:
    start = _first_bytes(file)
    if start.startswith(_archive.MAGIC):
        return _archive.Reader(file)
    if _legacy.is_start(start[:32]):
        return _legacy.Reader(file)
    if not start:
        raise EOFError("The checkpoint is empty")
    hint = ""
    if start[8:10] == b'{"':
        hint = " It looks like a safetensors file: load it by a path that ends in .safetensors."
    elif start[257:262] == b"ustar":
        hint = " It is a tar file: unpack it, or if PyTorch 0.1 wrote it, load and save it with a current PyTorch."
    raise pickle.UnpicklingError(f"The file is not a checkpoint: it starts with {start[:16]!r}.{hint}")


def _is_restricted(weights_only: bool | None, pickle_module: Any) -> bool:
    forced, waived = (os.environ.get(name, "").lower() in ("1", "y", "yes", "true") for name in (_FORCE, _FORCE_NO))
    if forced and waived:
        raise RuntimeError(f"Only one of `{_FORCE}` or `{_FORCE_NO}` should be set, but both are")
    if waived and weights_only is None:
        warnings.warn(f"Environment variable {_FORCE_NO} detected: loading with weights_only=False", stacklevel=3)
        return False
    if (forced or weights_only) and pickle_module is not None:
        raise RuntimeError("Can not safely load weights when explicit pickle_module is specified")
    return forced or (pickle_module is None if weights_only is None else weights_only)


def _unpickler_class(base: Any, storages: Storages, *, translates: bool) -> Any:
    class Unpickler(base):
        def persistent_load(self, reference: Any) -> Any:
            return storages.load(reference)

        def find_class(self, module: str, name: str) -> Any:
            if translates and _names.is_pytorchs(module):
                found = _rebuilding.GLOBALS.get(f"{module}.{name}") or _names.counterpart(module, name)
                return found if isinstance(self, AdaptingUnpickler) else self_adapting(found)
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
    """Read what `save` or PyTorch wrote.

    Args:
        f: a path or a seekable binary file, or a path that ends in .safetensors.
        map_location: a device, a dict from saved device names to others, or a function of (storage, saved name).
        weights_only: build only tensors, plain containers and safe globals. It holds unless there is a
            `pickle_module`, or TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD is set. Without it, the file can run any code.
        mmap: a hint that changes nothing: the values are always read.

    Example:
        >>> torch.save(nn.Linear(4, 2).state_dict(), "weights.pt")
        >>> nn.Linear(4, 2).load_state_dict(torch.load("weights.pt", map_location="cpu"))
        <All keys matched successfully>
    """
    restricted = _is_restricted(weights_only, pickle_module)
    if isinstance(f, str | os.PathLike) and os.fsdecode(f).endswith(".safetensors"):
        if callable(map_location):
            raise RuntimeError("A safetensors file takes a device or a dict as map_location, not a function")
        return _safetensors.load_file(f, destination("cpu", map_location))
    with _opened(f) as file:
        reader = _reader(file)
        storages = Storages(reader, map_location)
        trusting = AdaptingUnpickler if pickle_module in (None, pickle) else pickle_module.Unpickler
        base = _restricted.RestrictedUnpickler if restricted else trusting
        unpickler = _unpickler_class(base, storages, translates=not restricted)(
            io.BytesIO(reader.pickled), **{"encoding": "utf-8", **pickle_load_args}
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
        pickled = _reader(file).pickled
    named = set()
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name in ("GLOBAL", "INST"):
            named.add(_restricted.full_name(*str(argument).split(" ", 1)))
        elif opcode.name in ("STACK_GLOBAL", "EXT1", "EXT2", "EXT4"):
            raise pickle.UnpicklingError(
                f"Unsupported operand {opcode.name}: only running the pickle shows what it names"
            )
    return sorted(named - _restricted.allowed_globals().keys())
