"""The true answers that the table refers to."""

from __future__ import annotations

import contextlib
import enum
import functools
import io
import operator
import os
import re
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

import eagergrad
from eagergrad._autograd.modes import state
from eagergrad._backend import dtypes
from eagergrad._overrides import protocol

_T = TypeVar("_T")
_INSTRUCTION_SETS = {"AVX512": {"AVX512_SKX", "X86_V4"}, "AVX2": {"AVX2", "X86_V3"}, "VSX": {"VSX3"}}

itself = eagergrad
NONE, TRUE, FALSE, BOOL, INT, FLOAT, RUNTIME_ERROR = None, True, False, bool, int, float, RuntimeError
MAX, MIN, NOT, SUM = max, min, operator.not_, sum  # sizes are never symbolic
ANY, DICT, FINAL, LIST, OPTIONAL, TUPLE = Any, dict, typing.Final, list, typing.Optional, tuple
SIZE = eagergrad.Size | list[int] | tuple[int, ...]
FILE_LIKE = str | os.PathLike | io.IOBase
NOT_NUMBERS = re.compile("[OSUa]")  # finds text or objects in the `str` of a NumPy dtype
TENSOR_CLASS_TYPE = type(eagergrad.Tensor)


def false(*args: Any, **kwargs: Any) -> bool:
    """False: eagergrad has no such mode, feature or object."""
    return False


def none() -> None:
    """None: eagergrad has no such state."""


def zero() -> int:
    """0: eagergrad has no such things to count."""
    return 0


def hint(*args: Any, **kwargs: Any) -> None:
    """Advice to a tool that eagergrad lacks, such as a tracer, an exporter or a GPU profiler. It has no effect."""


@contextlib.contextmanager
def hint_block(*args: Any, **kwargs: Any) -> Iterator[None]:
    """A `hint` that is a block or a decorator."""
    yield


class _Hints(types.SimpleNamespace):
    """The settings of one of PyTorch's compilers. They can be set and read back, and have no effect."""

    patch = staticmethod(hint_block)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"eagergrad lacks the compiler setting '{name}'")


HINTS = _Hints()


def unchanged(obj: _T) -> _T:
    """A decorator that marks its argument for a tool that eagergrad lacks, and so has only to return it."""
    return obj


def always_marking(*args: Any, **kwargs: Any) -> Callable[[_T], _T]:
    """`unchanged`, for a decorator that takes arguments."""
    return unchanged


def marking(fn: Any = None, *args: Any, **kwargs: Any) -> Any:
    """`unchanged`, for a decorator that may take arguments."""
    return fn if callable(fn) else unchanged


def ignore(drop: Any = False) -> Any:
    """A decorator, with or without arguments. No code is scripted, so it has nothing to leave out."""
    return marking(drop)


def script(obj: _T, optimize: Any = None, *, example_inputs: Any = None) -> _T:
    """The function or Module itself: scripting changes only its speed. `compile` is the way to gain that."""
    return obj


def annotate(the_type: Any, the_value: _T) -> _T:
    """The value."""
    return the_value


def is_instance(obj: object, target_type: Any) -> bool:
    """`isinstance` that also takes such types as `list[int]` and `Optional[Tensor]`, and looks inside containers."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if isinstance(target_type, tuple) or origin in (typing.Union, types.UnionType):
        return any(is_instance(obj, each) for each in parts or target_type)
    if not parts and (origin or target_type) in (list, dict, tuple):
        raise RuntimeError(f"Attempted to use {target_type.__name__} without a contained type")
    if not isinstance(obj, origin or target_type):
        return False
    contents: Any = obj
    if origin is dict:
        return all(is_instance(key, parts[0]) and is_instance(value, parts[1]) for key, value in contents.items())
    if origin is tuple:
        return len(contents) == len(parts) and all(map(is_instance, contents, parts))
    return origin is None or all(is_instance(each, parts[0]) for each in contents)


class ONE_OR_LIST:
    """The annotation of an argument such as `kernel_size`."""

    def __class_getitem__(cls, element: Any) -> Any:
        return element | list[element]


class TracerWarning(Warning):
    """Programs filter this category. Nothing here warns with it."""


class DispatchKey(enum.Flag):
    """Libraries make sets of these as they load. There is no dispatcher to give them to."""

    CPU, CUDA, XPU, Meta, Autograd, AutocastCPU, AutocastCUDA, AutocastXPU = (1 << bit for bit in range(8))


def accelerator_or_cpu() -> eagergrad.device:
    """The best type of device that there is."""
    return eagergrad.accelerator.current_accelerator() or eagergrad.device("cpu")


def default_device_type() -> str:
    """The type of the device that new tensors go to."""
    return eagergrad.get_default_device().type


def is_in_transform() -> bool:
    """Whether one of the transforms of `func` is running the calling code."""
    return bool(state.transforms)


def count_function_modes() -> int:
    """How many `TorchFunctionMode` blocks the calling code is in."""
    return len(protocol.state.modes)


def get_device_module(device: Any = None) -> types.ModuleType:
    """The module for a type of device, such as `cuda`. By default it is the accelerator's, or else the CPU's."""
    if device is None:
        device = accelerator_or_cpu()
    if not isinstance(device, eagergrad.device | str):
        raise RuntimeError(f"Invalid value of device '{device}', expect torch.device, str, or None")
    name = eagergrad.device(device).type
    if name not in ("cpu", "cuda", "mps", "xpu"):
        raise RuntimeError(f"Device '{name}' does not have a corresponding module registered as 'torch.{name}'.")
    return getattr(eagergrad, name)


def parse_to(
    *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> tuple[Any, ...]:
    """The device, dtype, `non_blocking` and memory format among the arguments of `Module.to`."""
    for argument in args:
        if isinstance(argument, bool):
            non_blocking = argument
        elif isinstance(argument, eagergrad.Tensor):
            device, dtype = argument.device, argument.dtype
        elif isinstance(argument, dtypes.dtype | type):
            dtype = dtypes.checked(argument)
        elif isinstance(argument, eagergrad.device | str | int):
            device = argument
        elif argument is not None:
            raise TypeError(f"to() received an invalid combination of arguments - got {type(argument).__name__}")
    return None if device is None else eagergrad.device(device), dtype, non_blocking, memory_format


def spare_device_type() -> str:
    """The device type that PyTorch keeps for plugins, none of which can be loaded here."""
    return "privateuseone"


@functools.cache
def cpu_capability() -> str:
    """The widest vector instructions of this processor, which XLA compiles for, by PyTorch's name for them."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return next((name for name, signs in _INSTRUCTION_SETS.items() if present & signs), "DEFAULT")


def describe_build() -> str:
    """What does the computing."""
    return f"eagergrad {eagergrad.__version__}, on JAX {jax.__version__}\n"
