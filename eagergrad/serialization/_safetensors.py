"""Safetensors files. The `safetensors` package checks and writes them, and the elements are read here.

Its PyTorch interface maps files into storages and reads memory at `data_ptr()`. Neither can work on JAX arrays. Its
NumPy interface lacks float8, and keeps the whole file in memory beside the copies that it makes.
"""

from __future__ import annotations

import importlib
import json
import math
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any, Self

from eagergrad import Tensor
from eagergrad._backend import devices, dtypes
from eagergrad._core import host

_DTYPES = {
    "BOOL": dtypes.bool_, "C64": dtypes.complex64,
    "U8": dtypes.uint8, "U16": dtypes.uint16, "U32": dtypes.uint32, "U64": dtypes.uint64,
    "I8": dtypes.int8, "I16": dtypes.int16, "I32": dtypes.int32, "I64": dtypes.int64,
    "BF16": dtypes.bfloat16, "F16": dtypes.float16, "F32": dtypes.float32, "F64": dtypes.float64,
    "F8_E4M3": dtypes.float8_e4m3fn, "F8_E4M3FNUZ": dtypes.float8_e4m3fnuz, "F8_E5M2": dtypes.float8_e5m2,
    "F8_E5M2FNUZ": dtypes.float8_e5m2fnuz, "F8_E8M0": dtypes.float8_e8m0fnu,
}  # fmt: skip


def _package(name: str = "safetensors") -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError("Reading a safetensors file needs its package: pip install safetensors") from error


class _Slice:
    def __init__(self, file: _File, name: str) -> None:
        self._file, self._name, self._source = file, name, file._source.get_slice(name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __getitem__(self, index: Any) -> Tensor:
        """Only the rows that a leading slice selects are read."""
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        shape, rows = self._source.get_shape(), None
        if isinstance(first, slice) and first.step is None and shape:
            rows, index = range(shape[0])[first], (slice(None), *rest)
        read = self._file._read(self._name, rows)
        part = read[index]
        return read if part.is_set_to(read) else part.clone()


class _File:
    """What `safe_open(..., framework="pt")` gives. `source` is the same file, as the package has opened it."""

    def __init__(self, source: Any, path: Any, device: devices.device) -> None:
        self._source, self._device, self._lock = source, device, threading.Lock()
        # As with the package's own, a slice may be read after the `with` block has ended.
        self._file = open(path, "rb")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._entries = json.loads(self._file.read(int.from_bytes(self._file.read(8), "little")))
        self._start = self._file.tell()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __enter__(self) -> Self:
        self._source.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._source.__exit__(*error)

    def get_tensor(self, name: str) -> Tensor:
        self._source.get_slice(name)  # raises the package's errors, for an unknown name or a closed file
        return self._read(name)

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self._read(name) for name in self._source.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self, name)

    def _read(self, name: str, rows: range | None = None) -> Tensor:
        entry = self._entries[name]
        if entry["dtype"] not in _DTYPES:
            raise NotImplementedError(f"'{name}' has the dtype {entry['dtype']}, which eagergrad lacks")
        dtype, shape, start = _DTYPES[entry["dtype"]], entry["shape"], self._start + entry["data_offsets"][0]
        if rows is not None:
            shape, start = [len(rows), *shape[1:]], start + rows.start * math.prod(shape[1:]) * dtype.itemsize
        if self._device is devices.META:
            return host.meta_tensor(shape, dtype)
        contents = host.aligned_bytes(math.prod(shape) * dtype.itemsize)
        with self._lock:  # libraries read from several threads
            self._file.seek(start)
            if self._file.readinto(contents.data) != contents.size:
                raise RuntimeError(f"The safetensors file was cut short while '{name}' was being read")
        if sys.byteorder == "big":
            contents.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
        elements = contents != 0 if dtype is dtypes.bool_ else contents.view(dtype._numpy)
        return host.upload(elements.reshape(shape), self._device)


def load_file(path: Any, device: devices.device) -> dict[str, Tensor]:
    with _File(_package().safe_open(path, framework="numpy"), path, device) as file:
        return file.get_tensors()


def _opener(safe_open: Callable[..., Any]) -> Callable[..., Any]:
    def open_file(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
        if framework not in ("pt", "torch", "pytorch"):
            return safe_open(filename, framework, device, **options)
        return _File(safe_open(filename, "numpy", **options), filename, devices.resolve(device or "cpu"))

    return open_file


def _saver(name: str) -> Callable[..., Any]:
    def save(tensors: dict[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        for key, tensor in tensors.items():
            if not isinstance(tensor, Tensor):
                raise ValueError(f"Key `{key}` is invalid, expected torch.Tensor but received {type(tensor)}")
        arrays = {key: host.download(tensor) for key, tensor in tensors.items()}
        return getattr(_package("safetensors.numpy"), name)(arrays, *args, **kwargs)

    return save


def adapt(module: types.ModuleType) -> None:
    """Make `safetensors` or `safetensors.torch` work in a process where `import torch` gives eagergrad."""
    names = vars(module)
    if module.__name__ == "safetensors":
        names["safe_open"] = _opener(names["safe_open"])
    else:
        names.update(save=_saver("save"), save_file=_saver("save_file"))
