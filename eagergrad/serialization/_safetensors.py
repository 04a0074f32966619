"""Safetensors files, through the NumPy interface of the `safetensors` package.

Its PyTorch interface maps files into storages and reads memory at `data_ptr()`. Neither can work on JAX arrays.
"""

from __future__ import annotations

import importlib
import types
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from eagergrad import Tensor
from eagergrad._backend import devices
from eagergrad._core import host


def _package(name: str = "safetensors") -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError("Reading a safetensors file needs its package: pip install safetensors") from error


class _Slice:
    def __init__(self, source: Any, device: devices.device) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __getitem__(self, index: Any) -> Tensor:
        return host.upload(np.array(self._source[index], order="C"), self._device)


class _File:
    """What `safe_open(..., framework="pt")` gives."""

    def __init__(self, source: Any, device: devices.device) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __enter__(self) -> Self:
        self._source.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._source.__exit__(*error)

    def get_tensor(self, name: str) -> Tensor:
        return host.upload(self._source.get_tensor(name), self._device)

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self._source.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self._source.get_slice(name), self._device)


def load_file(path: Any, device: devices.device) -> dict[str, Tensor]:
    with _File(_package().safe_open(path, framework="numpy"), device) as file:
        return file.get_tensors()


def _opener(safe_open: Callable[..., Any]) -> Callable[..., Any]:
    def open_file(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
        if framework not in ("pt", "torch", "pytorch"):
            return safe_open(filename, framework, device, **options)
        return _File(safe_open(filename, "numpy", **options), devices.resolve(device or "cpu"))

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
