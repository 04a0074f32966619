"""`save`: a pickle that describes tensors as PyTorch's do, beside the elements of each storage."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import sys
import types
from collections import OrderedDict
from typing import Any

import eagergrad
from eagergrad import Tensor, TypedStorage, UntypedStorage
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad._core import host
from eagergrad._naming import own_name
from eagergrad._tensor.pickling import _attributes
from eagergrad.nn.parameter import Parameter
from eagergrad.serialization import _archive, _files, _generators, _legacy, _names
from eagergrad.torch_version import TorchVersion

DEFAULT_PROTOCOL = 2


class _Global:
    """Pickled as a reference to something of PyTorch's, which need not be installed."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __call__(self) -> None:
        raise TypeError(f"{self.module}.{self.name} is only a name")  # pickle wants its constructors callable


def _rebuild(kind: str) -> _Global:
    return _Global("torch._utils", f"_rebuild_{kind}")


def _reduce_values(tensor: Any) -> tuple[Any, ...]:
    if tensor.is_sparse:
        parts = (tensor._indices(), tensor._values(), tensor.shape, tensor.is_coalesced())
        return _rebuild("sparse_tensor"), (tensor.layout, parts)
    window, is_typed = tensor._window, tensor.dtype in _names.TYPED
    if tensor.is_meta:
        return _rebuild("meta_tensor_no_storage"), (tensor.dtype, window.shape, window.strides, tensor.requires_grad)
    storage = tensor.storage() if is_typed else tensor.untyped_storage()
    arguments: tuple[Any, ...] = (
        storage,
        window.offset,
        window.shape,
        window.strides,
        tensor.requires_grad,
        OrderedDict(),
    )
    flags = {flag: True for flag in ("conj", "neg") if getattr(window, flag)}
    if not is_typed:
        return _rebuild("tensor_v3"), (*arguments, tensor.dtype)
    return _rebuild("tensor_v2"), (*arguments, flags) if flags else arguments


def _reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    state = _attributes(tensor)
    if isinstance(tensor, Parameter):
        arguments: tuple[Any, ...] = (tensor.detach(), tensor.requires_grad, OrderedDict())
        return (_rebuild("parameter_with_state"), (*arguments, state)) if state else (_rebuild("parameter"), arguments)
    rebuild, arguments = _reduce_values(tensor)
    if type(tensor) is Tensor and not state:
        return rebuild, arguments
    return _Global("torch._tensor", "_rebuild_from_type_v2"), (rebuild, type(tensor), arguments, state)


def _reduce_handle(handle: RemovableHandle) -> tuple[Any, ...]:
    number, tables = handle.__getstate__()
    table, *extras = tables or [OrderedDict()]
    return RemovableHandle, (OrderedDict(),), (table, number, tuple(extras))


def _as_global(obj: Any) -> tuple[str, str] | None:
    if isinstance(obj, _Global | _names.StorageClass):
        return obj.module, obj.name
    if isinstance(obj, eagergrad.dtype):
        return "torch", obj._name
    return _names.pytorch_name(obj) if isinstance(obj, type | types.FunctionType) else None


class _Pickler(pickle._Pickler):
    """The pickler written in Python, since the one in C insists on importing whatever it names."""

    write: Any

    def __init__(self, file: Any, protocol: int, *, is_legacy: bool) -> None:
        super().__init__(file, protocol)
        self._is_legacy, self.depth = is_legacy, 0
        self.storages: dict[Any, tuple[str, Any]] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        name = _as_global(obj)
        if name is None:
            self.depth += 1
            # As a plain string, a version passes `weights_only` in both frameworks.
            super().save(str(obj) if type(obj) is TorchVersion else obj, save_persistent_id)  # type: ignore[misc]
            self.depth -= 1
        else:
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*name).encode())

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return _reduce_tensor(obj)
        if isinstance(obj, eagergrad.Size):
            return eagergrad.Size, (tuple(obj),)
        if isinstance(obj, eagergrad.layout):
            return _Global("torch.serialization", "_get_layout"), (str(obj),)
        if isinstance(obj, eagergrad.device) and obj.type == "tpu":
            return eagergrad.device, (str(eagergrad.device("xla", obj.index)),)
        if type(obj) is eagergrad.Generator:
            return _generators.reduce(obj)
        if own_name(type(obj).__module__) == "eagergrad.return_types":
            return type(obj), (tuple(obj),)
        if type(obj) is RemovableHandle:
            return _reduce_handle(obj)
        return getattr(super(), "reducer_override", lambda _: NotImplemented)(obj)

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, TypedStorage | UntypedStorage):
            return None
        kind = _names.TYPED.get(obj.dtype, _names.UNTYPED) if isinstance(obj, TypedStorage) else _names.UNTYPED
        flat = obj.untyped()._elements_as(kind.dtype)
        key, first = self.storages.setdefault(obj._storage, (str(len(self.storages)), flat))
        if first.dtype is not flat.dtype and flat.numel():
            raise RuntimeError("Cannot save multiple tensors or storages that view the same data as different types")
        location = "cpu" if flat.device.type in ("cpu", "tpu") else str(flat.device)  # PyTorch has no other for them
        reference = "storage", kind, key, location, flat.numel()
        return (*reference, None) if self._is_legacy else reference  # None: it is no view of another storage


def _pickler_class(pickle_module: Any) -> type[_Pickler]:
    if pickle_module is pickle:
        return _Pickler
    if not issubclass(pickle_module.Pickler, pickle._Pickler):
        raise NotImplementedError(f"eagergrad lacks save(pickle_module={pickle_module.__name__})")
    return type("_Pickler", (_Pickler, pickle_module.Pickler), {})


def save(
    obj: Any,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write an object in PyTorch's format. If saving to a path fails, the old file stays as it was.

    Args:
        obj: anything that can be pickled, usually a dict of state dicts. A view saves its whole storage.
        f: a path or a binary file.
        pickle_module, pickle_protocol: how to pickle everything but the tensors' values.
        _use_new_zipfile_serialization: False gives the format from before PyTorch 1.6.

    Example:
        >>> torch.save({"model": nn.Linear(4, 2).state_dict(), "epoch": 3}, "run.pt")
        >>> torch.load("run.pt")["epoch"]
        3
    """
    is_path = isinstance(f, str | os.PathLike)
    if not is_path and not hasattr(f, "write"):
        raise AttributeError("expected 'f' to be string, path, or a file-like object with a 'write' attribute")
    if pickle_protocol == 0:
        raise ValueError("Checkpoints need a binary pickle protocol, but got pickle_protocol=0")
    pickled = io.BytesIO()
    pickler = _pickler_class(pickle_module)(pickled, pickle_protocol, is_legacy=not _use_new_zipfile_serialization)
    try:
        pickler.dump(obj)
    except RecursionError:
        raise RecursionError(
            f"The object is nested too deeply to save: maximum recursion depth exceeded after {pickler.depth} levels. "
            f"Flatten it, or raise Python's limit of {sys.getrecursionlimit()} with sys.setrecursionlimit."
        ) from None
    flats = dict(pickler.storages.values())
    storages = ((key, host.download(flat)) for key, flat in flats.items())
    with _files.replacing(os.fsdecode(f)) if is_path else contextlib.nullcontext(f) as file:
        if _use_new_zipfile_serialization:
            on_tpus = {key: str(flat.device) for key, flat in flats.items() if flat.device.type == "tpu"}
            _archive.write(file, pickled.getvalue(), storages, on_tpus)
        else:
            _legacy.write(file, pickled.getvalue(), storages, list(flats), pickle_protocol)
