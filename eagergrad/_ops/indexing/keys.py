"""Take a subscript apart: the steps that make a view, and the tensors that pick elements from that view."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd.node import node_class
from eagergrad._autograd.views import View, ViewNode
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._core import host
from eagergrad._core.geometry import Shape
from eagergrad._core.spec import TensorType, Window
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation.from_data import tensor as tensor_of
from eagergrad._ops.creation.sequences import is_sequence, items_of
from eagergrad._ops.indexing.picks import Picks, is_mask
from eagergrad._ops.views import reshaping, slicing

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

# A step is an int, a slice as a hashable (start, stop, step), None or an Ellipsis.
Steps = tuple[Any, ...]
WHOLE = (None, None, None)
_PLAIN_BOUNDS = frozenset({int, type(None)})
# A shorter sequence that holds anything but numbers stands for a tuple, as it once did in NumPy.
_MAX_LIST_AS_TUPLE = 32
_NEVER_TUPLES = (TensorBase, np.ndarray, jax.Array, str)


def _spelled_out(shape: Shape, steps: Steps) -> list[tuple[Any, int]]:
    """The steps without ellipses, each with the source dim at which it applies."""
    unnamed = len(shape) - sum(step is not None and step is not ... for step in steps)
    if unnamed < 0:
        if not shape and len(steps) == 1:
            if isinstance(steps[0], tuple):
                raise IndexError("slice() cannot be applied to a 0-dim tensor.")
            raise IndexError("invalid index of a 0-dim tensor. Use `tensor.item()` in Python to get its value")
        raise IndexError(f"too many indices for tensor of dimension {len(shape)}")
    spelled, dim = [], 0
    for step in steps:
        for each in [WHOLE] * min(unnamed, len(shape) - dim) if step is ... else [step]:
            if each is not None and dim >= len(shape):
                raise IndexError("an index can only have a single ellipsis ('...')")
            spelled.append((each, dim))
            dim += each is not None
    return spelled


def _stepped(window: Window, steps: Steps) -> Window:
    dim = 0
    for step, source_dim in _spelled_out(window.shape, steps):
        if step is None:
            window, dim = reshaping.unsqueezed(window, dim), dim + 1
        elif isinstance(step, tuple):
            window, dim = slicing.sliced(window, dim, *step), dim + 1
        elif -window.shape[dim] <= step < window.shape[dim]:
            window = slicing.selected(window, dim, step)
        elif not -(2**63) <= step < 2**63:
            raise ValueError("Overflow when unpacking long long")
        else:
            raise IndexError(f"index {step} is out of bounds for dimension {source_dim} with size {window.shape[dim]}")
    return window


@functools.lru_cache(maxsize=4096)
def acting_steps(shape: Shape, steps: Steps) -> Steps:
    """The steps that change anything: all but the slices of a whole dim."""
    return tuple(
        step
        for step, dim in _spelled_out(shape, steps)
        if not isinstance(step, tuple) or step[0] not in (None, 0) or step[2] not in (None, 1)
        or (step[1] is not None and step[1] < shape[dim])
    )  # fmt: skip


class _Subscript(View):
    def node_class(self, source_type: TensorType, arguments: tuple[Any, ...]) -> type[ViewNode]:
        """PyTorch records a node per step. One does here, and it takes the name of the last."""
        (steps,) = arguments
        if len(steps) != 1 or steps[0] is ...:
            steps = acting_steps(source_type.shape, steps)
        return _NODES[type(steps[-1])] if steps else _ALIAS_NODE


_ALIAS_NODE = node_class("AliasBackward0", ViewNode)
_NODES = {
    int: node_class("SelectBackward0", ViewNode),
    tuple: node_class("SliceBackward0", ViewNode),
    type(None): node_class("UnsqueezeBackward0", ViewNode),
}
BASIC = _Subscript("getitem", _stepped)


def _bound(value: Any) -> int | None:
    if value is None or type(value) is int:
        return value
    if not hasattr(value, "__index__"):
        raise TypeError("slice indices must be integers or None or have an __index__ method")
    return operator.index(value)


def _index_tensor(data: Any, x: Tensor) -> Tensor:
    index = tensor_of(data, device=x.device)
    return index if is_mask(index) or index.dtype is dtypes.int64 else index.to(dtypes.int64)


def _classify(item: Any, x: Tensor) -> Any:
    """What is neither an int nor a slice, as a step, a bool, or a tensor for an advanced index."""
    kind = type(item)
    if kind is bool or item is None or item is ...:
        return item
    if kind is np.bool_:
        return bool(item)
    if not isinstance(item, TensorBase) and is_sequence(item):
        item = _index_tensor(item, x)
    if isinstance(item, TensorBase):
        is_position = not item.ndim and not is_mask(item) and not item.dtype._differentiable
        return int(host.download(item)) if is_position else item
    if not hasattr(item, "__index__"):
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid indices "
            f"(got {kind.__name__})"
        )
    return operator.index(item)


def _items(key: Any) -> Sequence[Any]:
    if isinstance(key, tuple):
        return key
    if isinstance(key, _NEVER_TUPLES) or not is_sequence(key) or len(key) >= _MAX_LIST_AS_TUPLE:
        return (key,)
    items = items_of(key)
    if not any(item is None or item is ... or type(item) is slice or is_sequence(item) for item in items):
        return (key,)
    warnings.warn(
        "Using a non-tuple sequence for multidimensional indexing is deprecated; use x[tuple(seq)].",
        stacklevel=caller_level(),
    )
    return items


def _dims_taken(item: Any) -> int:
    return item.ndim if is_mask(item) else int(item is not None and item is not ... and type(item) is not bool)


def parse(x: Tensor, key: Any) -> tuple[Steps, Picks]:
    """The basic steps, and the advanced indices by the dim of the view that those give."""
    if type(key) is slice and type(key.start) in _PLAIN_BOUNDS and type(key.stop) in _PLAIN_BOUNDS and key.step is None:
        return ((key.start, key.stop, None),), {}
    items, is_basic = [], True
    for item in (key,) if type(key) is slice else _items(key):
        if type(item) is slice:
            item = item.start, item.stop, item.step
            if not _PLAIN_BOUNDS.issuperset(map(type, item)):
                item = tuple(map(_bound, item))
        elif type(item) is not int:
            item = _classify(item, x)
            is_basic = is_basic and not isinstance(item, TensorBase | bool)
        items.append(item)
    if is_basic:
        return tuple(items), {}
    unnamed = x.ndim - sum(map(_dims_taken, items))
    if unnamed < 0:
        raise IndexError(f"too many indices for tensor of dimension {x.ndim}")
    steps: list[Any] = []
    picks: Picks = {}
    dim = 0
    for item in items:
        if isinstance(item, TensorBase | bool):
            # A single truth value adds a dim of size 1, and picks all of that or nothing.
            added: list[Any] = [WHOLE] * _dims_taken(item) or [None]
            picks[dim] = host.upload(np.zeros(int(item), np.int64), x.device) if isinstance(item, bool) else item
            steps += added
            dim += len(added)
        else:
            steps.append(item)
            dim += unnamed if item is ... else not isinstance(item, int)
    return tuple(steps), picks
