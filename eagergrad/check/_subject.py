"""What is checked: a function or Module, its inputs, and the tensors that get gradients."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from eagergrad._backend import devices
from eagergrad._core import random
from eagergrad._tensor import Tensor
from eagergrad.check._recorder import snapshot
from eagergrad.check._structure import flatten, substitute


def is_module(fn: Any) -> bool:
    return hasattr(fn, "named_parameters") and hasattr(fn, "named_buffers")


def weights_of(module: Any) -> dict[str, Any]:
    """The parameters and buffers. A tied one is there under each of its names."""
    return dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])


def _argument_names(fn: Any, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(fn.forward if is_module(fn) else fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD and each.name != "_"]
    return [names[index] if index < len(names) else f"inputs[{index}]" for index in range(count)]


@dataclasses.dataclass
class Subject:
    """`tensors` holds each input, parameter and buffer once, under the name that the report uses for it."""

    fn: Callable[..., Any]
    inputs: tuple[Any, ...]
    tensors: dict[str, Tensor]
    random_state: tuple[int, int]
    seed: int = 0  # of Python's and NumPy's global generators
    device: devices.device | None = None
    state: tuple[str, ...] = ()  # the buffers whose values after the call count among its outputs

    @staticmethod
    def of(fn: Callable[..., Any], inputs: Sequence[Any], seed: int = 0, device: Any = None) -> Subject:
        # A leaf stays the same object, since `fn` may also reach it through a closure. Anything else becomes a leaf.
        leaves: dict[int, Tensor] = {}

        def as_leaf(tensor: Tensor) -> Tensor:
            if tensor.is_sparse:
                raise TypeError("the checker takes dense inputs: make the sparse tensor inside the function")
            if tensor.is_leaf and tensor._base is None:
                return tensor
            return leaves.setdefault(id(tensor), snapshot(tensor).requires_grad_(tensor.requires_grad))

        inputs = tuple(substitute(each, Tensor, as_leaf) for each in inputs)
        state = random.Generator().manual_seed(seed + 1)._seed, 0  # not the stream that made the inputs
        place = None if device is None else devices.resolve(device)
        return Subject(fn, inputs, named_tensors(fn, inputs, Tensor), state, seed, place)

    @staticmethod
    def checked(fn: Any, inputs: Any, port: Any, seed: int, device: Any) -> Subject:
        """`of`, for arguments that come from a user."""
        if not callable(fn):
            raise TypeError(f"fn must be a function or a Module, but got {type(fn).__name__}")
        if not isinstance(inputs, tuple | list):
            raise TypeError(f"inputs must be a tuple, such as (x,), but got {type(inputs).__name__}")
        if port is not None and not callable(port):
            raise TypeError(f"port must be a function, or a Flax or Equinox model, but got {type(port).__name__}")
        subject = Subject.of(fn, inputs, seed, device)
        if not subject.leaves:
            raise ValueError("at least one input or parameter must be an eagergrad tensor that requires grad")
        return subject

    @functools.cached_property
    def leaves(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.tensors.items() if tensor.requires_grad}

    @functools.cached_property
    def input_names(self) -> set[str]:
        given = {id(tensor) for _, tensor in flatten(self.inputs, Tensor, "")}
        return {name for name, tensor in self.tensors.items() if id(tensor) in given or not given}

    @functools.cached_property
    def modules(self) -> list[Any]:
        fn: Any = self.fn
        return list(fn.modules()) if is_module(fn) else []

    def buffers(self) -> dict[str, Tensor]:
        fn: Any = self.fn
        return dict(fn.named_buffers(remove_duplicate=False)) if is_module(fn) else {}

    @functools.cached_property
    def module_names(self) -> dict[int, str]:
        fn: Any = self.fn
        return {id(module): name for name, module in fn.named_modules()} if is_module(fn) else {}


def named_tensors(fn: Any, inputs: tuple[Any, ...], kind: type) -> dict[str, Any]:
    """Each input, parameter and buffer once, under the same name in either framework."""
    tensors: dict[str, Any] = {}
    seen = set()
    for name, tensor in _every_name(fn, inputs, kind):
        if id(tensor) not in seen:
            seen.add(id(tensor))
            tensors[f"self.{name}" if name in tensors else name] = tensor
    return tensors


def _every_name(fn: Any, inputs: tuple[Any, ...], kind: type) -> Iterator[tuple[str, Any]]:
    for name, value in zip(_argument_names(fn, len(inputs)), inputs, strict=True):
        yield from flatten(value, kind, name)
    if is_module(fn):
        yield from fn.named_parameters()
        yield from fn.named_buffers()
