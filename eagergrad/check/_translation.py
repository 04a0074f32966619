"""PyTorch as a reference inside the user's process: a copy of the function, with PyTorch in eagergrad's place.

The copy reaches through closures, the globals that its code names, containers, Modules and the user's classes.
Whatever it misses makes PyTorch raise, since the two kinds of tensor do not mix, and the reference is skipped.
"""

from __future__ import annotations

import abc
import functools
import importlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import eagergrad
from eagergrad._autograd.function import Function
from eagergrad._backend import dtypes
from eagergrad._core.layouts import memory_format
from eagergrad._core.tensor import TensorBase
from eagergrad.check._passes import Results, Unavailable, summary, to_host
from eagergrad.check._pytorch import Job, results_in_pytorch
from eagergrad.check._structure import global_names
from eagergrad.check._subject import is_module
from eagergrad.check._tape import Run, host_state

_NAMESPACES = ("", ".nn", ".nn.functional", ".autograd", ".linalg", ".fft", ".special", ".utils.checkpoint", ".func")
_MADE_BY_PYTHON = ("__dict__", "__weakref__", "__classcell__", "_backward_cls", "_abc_impl")
_LIBRARIES = {"jax", "jaxlib", "numpy", "scipy", "torch", *sys.stdlib_module_names} - {"__main__"}


def installed_pytorch() -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        raise Unavailable("PyTorch is not installed") from None
    if torch is eagergrad:
        raise Unavailable("`import torch` gives eagergrad in this process; `eagergrad check` can reach PyTorch")
    return torch


def reference(run: Run) -> Results:
    torch = installed_pytorch()
    try:
        with host_state(run.subject.seed, wide=False):
            translate = _Translator(torch, run.wide)
            fn, inputs = translate(run.subject.fn), translate(run.subject.inputs)
            leaves = {name: translate(leaf) for name, leaf in run.subject.leaves.items()}
            return results_in_pytorch(torch, fn, inputs, leaves, Job.of(run))
    except Exception as error:
        raise Unavailable(f"the function does not carry over to PyTorch ({summary(error)})") from error


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


class _Translator:
    def __init__(self, torch: Any, wide: bool) -> None:
        self.torch, self.wide = torch, wide
        self._done: dict[int, tuple[Any, Any]] = {}  # holds the originals, so that their ids stay theirs

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._done:
            self._keep(value, self._translate(value))
        return self._done[id(value)][1]

    def _keep(self, value: Any, copy: Any) -> Any:
        """Call before translating what the value refers to, which may refer back."""
        self._done[id(value)] = value, copy
        return copy

    def _translate(self, value: Any) -> Any:
        if isinstance(value, TensorBase):
            return self._tensor(value)
        if isinstance(value, dtypes.dtype | memory_format):
            return getattr(self.torch, repr(value).removeprefix("torch."))
        if isinstance(value, eagergrad.device):
            return self.torch.device("cpu")
        if isinstance(value, types.ModuleType):
            is_ours = value.__name__.partition(".")[0] == "eagergrad"
            return importlib.import_module("torch" + value.__name__.removeprefix("eagergrad")) if is_ours else value
        if isinstance(value, list | tuple):
            items = list(map(self, value))
            return type(value)(*items) if hasattr(value, "_fields") else _plain_type(value, tuple)(items)
        if isinstance(value, dict):
            return _plain_type(value, dict)({key: self(item) for key, item in value.items()})
        if isinstance(value, functools.partial):
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, types.MethodType):
            return getattr(self(value.__self__), value.__name__)
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self(value.__func__))
        if isinstance(value, property):
            return property(self(value.fget), self(value.fset))
        if isinstance(value, types.FunctionType | type):
            if _package(value) == "eagergrad":
                return self._namesake(value)
            if _package(value) in _LIBRARIES:
                return value
            return self._class(value) if isinstance(value, type) else self._function(value)
        if is_module(value) or isinstance(value, types.SimpleNamespace):
            return self._instance(value)
        if _package(type(value)) not in {*_LIBRARIES, "eagergrad"} and hasattr(value, "__dict__"):
            return self._instance(value)
        return value

    def _tensor(self, tensor: Any) -> Any:
        dtype = self(tensor.dtype)
        if self.wide and tensor.dtype._differentiable:
            dtype = self.torch.promote_types(dtype, self.torch.float64)
        copy = self.torch.tensor(to_host(tensor), dtype=dtype)
        if isinstance(tensor, eagergrad.nn.Parameter):
            return self.torch.nn.Parameter(copy, tensor.requires_grad)
        return copy.requires_grad_(tensor.requires_grad)

    def _namesake(self, value: Any) -> Any:
        return next(self._namesakes(value), value)

    def _namesakes(self, value: Any) -> Iterator[Any]:
        for path in _NAMESPACES:
            for name, member in vars(sys.modules.get(f"eagergrad{path}", types)).items():
                if member is value and hasattr(theirs := importlib.import_module(f"torch{path}"), name):
                    yield getattr(theirs, name)
        name = value.__name__
        if getattr(eagergrad.Tensor, name, None) is value:
            yield getattr(self.torch.Tensor, name)

    def _function(self, function: Any) -> Any:
        namespace = dict(function.__globals__)
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        copy = self._keep(function, types.FunctionType(function.__code__, namespace, function.__name__, None, cells))
        copy.__defaults__, copy.__kwdefaults__ = self(function.__defaults__), self(function.__kwdefaults__)
        namespace |= {name: self(namespace[name]) for name in global_names(function)}
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self(original.cell_contents)
        return copy

    def _class(self, cls: Any) -> Any:
        if type(cls) not in (type, abc.ABCMeta, type(Function)):  # an enum, say
            return cls
        copy = self._keep(cls, types.new_class(cls.__name__, self(cls.__bases__)))
        for name, member in vars(cls).items():
            if name not in _MADE_BY_PYTHON and not isinstance(member, types.MemberDescriptorType):
                setattr(copy, name, self(member))
        return copy

    def _instance(self, value: Any) -> Any:
        cls: Any = self(type(value))
        if type(cls) not in (type, abc.ABCMeta):
            return value
        copy = self._keep(value, cls.__new__(cls))
        if isinstance(copy, self.torch.nn.Module):
            self.torch.nn.Module.__init__(copy)
        vars(copy).update({name: self(item) for name, item in vars(value).items()})
        return copy


def _plain_type(value: Any, fallback: type) -> Any:
    return type(value) if type(value).__name__ in ("list", "OrderedDict") else fallback
