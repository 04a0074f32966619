"""Tables of hooks, and how each kind is called."""

from __future__ import annotations

import collections
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient

HookTable = collections.OrderedDict[int, Callable[..., Any]]  # a plain dict takes no weak references


class RemovableHandle:
    """Removes a hook, when asked or at the end of a `with` block."""

    _ids = itertools.count()

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        extras = [] if extra_dict is None else extra_dict if isinstance(extra_dict, list) else [extra_dict]
        self._tables = [weakref.ref(table) for table in (hooks_dict, *extras)]
        self.id = next(self._ids)

    def remove(self) -> None:
        for reference in self._tables:
            table = reference()
            if table is not None:
                table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __getstate__(self) -> tuple[int, list[Any]]:
        return self.id, [table for reference in self._tables if (table := reference()) is not None]

    def __setstate__(self, state: tuple[int, list[Any]]) -> None:
        self.id, self._tables = state[0], [weakref.ref(table) for table in state[1]]
        RemovableHandle._ids = itertools.count(max(next(self._ids), self.id + 1))


def add_hook(table: HookTable, hook: Callable[..., Any]) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = hook
    return handle


class NodeHooks:
    """All hooks of a node, in the order in which they run."""

    __slots__ = ("post", "pre", "retained", "tensor")

    def __init__(self) -> None:
        self.tensor: dict[int, HookTable] = {}  # by output number
        self.retained: dict[int, weakref.ref[TensorBase]] = {}  # the outputs that keep their gradient
        self.pre: HookTable = collections.OrderedDict()
        self.post: HookTable = collections.OrderedDict()


def call_tensor_hooks(table: HookTable, grad: Gradient) -> Gradient:
    for hook in list(table.values()):  # a hook may remove itself
        result = hook(grad)
        if result is not None:
            _check_replacement(hook, grad, result)
            grad = result
    return grad


def call_node_hooks(table: HookTable, grads: Sequence[Gradient], *context: Sequence[Gradient]) -> list[Gradient]:
    """Each hook receives the gradients and the context, and may return a tuple to replace the gradients."""
    for hook in list(table.values()):
        results = hook(tuple(grads), *context)
        if results is None:
            continue
        if not isinstance(results, tuple):
            raise TypeError(f"expected tuple, but hook returned '{type(results).__name__}'")
        if len(results) != len(grads):
            raise RuntimeError(
                f"hook '{_name(hook)}' has returned an incorrect number of values "
                f"(got {len(results)}, but expected {len(grads)})"
            )
        for grad, result in zip(grads, results, strict=True):
            if result is not None:
                _check_replacement(hook, grad, result)
        grads = results
    return list(grads)


def _name(hook: Callable[..., Any]) -> str:
    return getattr(hook, "__name__", "<unknown>")


def _check_replacement(hook: Callable[..., Any], grad: Gradient, result: object) -> None:
    if grad is None:
        raise RuntimeError(f"hook '{_name(hook)}' can't replace a None gradient with a non-None value")
    if not isinstance(result, TensorBase):
        raise TypeError(f"expected Variable, but hook returned '{type(result).__name__}'")
    for what, before, after in (
        ("type", grad.dtype, result.dtype),
        ("device", grad.device, result.device),
        ("size", list(grad.shape), list(result.shape)),
    ):
        if before != after:
            raise RuntimeError(f"hook '{_name(hook)}' has changed the {what} of value (was {before} got {after})")
