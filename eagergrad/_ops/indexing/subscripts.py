"""`x[key]` and `x[key] = value`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import inplace
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.meta import Creation, requires_grad
from eagergrad._autograd.modes import is_recording, state
from eagergrad._autograd.views import View
from eagergrad._backend import dtypes, numbers
from eagergrad._core import host
from eagergrad._core.spec import Window
from eagergrad._core.tensor import TensorBase
from eagergrad._ops import copying
from eagergrad._ops.creation.from_data import tensor as tensor_of
from eagergrad._ops.indexing.advanced import INDEX, INDEX_PUT
from eagergrad._ops.views import reshaping, slicing

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

# A step is an int, a slice as a hashable (start, stop, step), None or an Ellipsis.
Steps = tuple[Any, ...]
_WHOLE = (None, None, None)


def _stepped(window: Window, steps: Steps) -> Window:
    ndim = len(window.shape)
    unnamed = ndim - sum(step is not None and step is not ... for step in steps)
    if unnamed < 0:
        if ndim == 0 and len(steps) == 1 and isinstance(steps[0], int):
            raise IndexError("invalid index of a 0-dim tensor. Use `tensor.item()` to get its value")
        raise IndexError(f"too many indices for tensor of dimension {ndim}")
    dim = original_dim = 0
    for step in steps:
        if step is ...:
            dim, original_dim = dim + unnamed, original_dim + unnamed
        elif step is None:
            window, dim = reshaping.unsqueezed(window, dim), dim + 1
        elif isinstance(step, tuple):
            window, dim, original_dim = slicing.sliced(window, dim, *step), dim + 1, original_dim + 1
        elif -window.shape[dim] <= step < window.shape[dim]:
            window, original_dim = slicing.selected(window, dim, step), original_dim + 1
        else:
            raise IndexError(
                f"index {step} is out of bounds for dimension {original_dim} with size {window.shape[dim]}"
            )
    return window


def _node_name(steps: Steps) -> str:
    """PyTorch records a node per step. One does here, and it takes the name of the last."""
    acting = [step for step in steps if step is not ... and (step != _WHOLE or len(steps) == 1)]
    if not acting:
        return "AliasBackward0"
    return {int: "SelectBackward0", tuple: "SliceBackward0"}.get(type(acting[-1]), "UnsqueezeBackward0")


BASIC = View("getitem", _stepped, _node_name)


def _bound(value: Any) -> int | None:
    return value if value is None or type(value) is int else operator.index(value)


def _classify(item: Any, x: Tensor) -> Any:
    """A step, or a tensor for an advanced index."""
    kind = type(item)
    if kind is int or item is None or item is ...:
        return item
    if kind is slice:
        return _bound(item.start), _bound(item.stop), _bound(item.step)
    if isinstance(item, bool | np.bool_ | np.ndarray | Sequence) and not isinstance(item, str):
        item = tensor_of(item, device=x.device)
        item = item if item.numel() or item.dtype is dtypes.bool_ else copying.to(item, dtypes.int64)
    if not isinstance(item, TensorBase):
        if not hasattr(item, "__index__"):
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid indices "
                f"(got {kind.__name__})"
            )
        return operator.index(item)
    if item.dtype not in (dtypes.int64, dtypes.int32, dtypes.bool_, dtypes.uint8):
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    return item if item.ndim or _is_mask(item) else int(host.download(item))


def _is_mask(item: Any) -> bool:
    return isinstance(item, TensorBase) and item.dtype in (dtypes.bool_, dtypes.uint8)


def _dims_taken(item: Any) -> int:
    return item.ndim if _is_mask(item) else int(item is not None and item is not ...)


def _parse(x: Tensor, key: Any) -> tuple[Steps, dict[int, Tensor]]:
    """The basic steps, and the advanced indices by the dim of the view that those give."""
    items = [_classify(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    if not any(isinstance(item, TensorBase) for item in items):
        return tuple(items), {}
    steps: list[Any] = []
    picks: dict[int, Any] = {}
    dim = 0
    for item in items:
        if not isinstance(item, TensorBase):
            steps.append(item)
            dim += x.ndim - sum(map(_dims_taken, items)) if item is ... else not isinstance(item, int)
        else:
            steps += [_WHOLE] * _dims_taken(item) or [None]
            picks[dim] = item
            dim += _dims_taken(item) or 1
    return tuple(steps), picks


def _integer_indices(x: Tensor, picks: dict[int, Tensor]) -> dict[int, Tensor]:
    indices = {}
    for dim, index in picks.items():
        if not _is_mask(index):
            indices[dim] = copying.to(index, x.device)
            continue
        for axis, size in enumerate(index.shape):
            if size != x.shape[dim + axis]:
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} at index {axis} does not match the shape of the "
                    f"indexed tensor {list(x.shape)} at index {dim + axis}"
                )
        for axis, positions in enumerate(np.atleast_1d(host.download(index)).nonzero()):
            indices[dim + axis] = host.upload(positions.astype(np.int64), x.device)
    return indices


def _part(x: Tensor, steps: Steps) -> Tensor:
    is_whole = len(steps) <= x.ndim and all(step is ... or step == _WHOLE for step in steps)
    return x if is_whole else BASIC(x, steps)


def getitem(x: Tensor, key: Any) -> Tensor:
    """A view for ints, slices, None and `...`; a copy if the key holds tensors or lists."""
    if type(key) is int:
        return BASIC(x, (key,))
    steps, picks = _parse(x, key)
    if not picks:
        return BASIC(x, steps)
    part = _part(x, steps)
    indices = _integer_indices(part, picks)
    return INDEX(part, *indices.values(), dims=tuple(indices))


def setitem(x: Tensor, key: Any, value: Any) -> None:
    """Write a number or a tensor, which broadcasts, to the elements that the key picks."""
    is_tensor = isinstance(value, TensorBase)
    if not is_tensor and type(value) not in numbers.KINDS and numbers.normalize(value) is None:
        raise TypeError(f"can't assign a {type(value).__name__} to a torch.{x.dtype._label}Tensor")
    steps, picks = _parse(x, key)
    part = _part(x, steps)
    if picks:
        indices = _integer_indices(part, picks)
        INDEX_PUT(part, value, *indices.values(), dims=tuple(indices), accumulate=False, out=IN_PLACE)
    elif not is_tensor:
        copying.fill_(part, value)
    elif not _skip_self_assignment(part, value):
        surplus = value.ndim - part.ndim
        if surplus > 0 and value.shape[:surplus].numel() == 1:
            value = reshaping.view(value, value.shape[surplus:])
        copying.copy_(part, value)


def _skip_self_assignment(part: Tensor, value: Tensor) -> bool:
    """`x[a:b] += v` ends by copying the view onto itself, which changes only the version."""
    if value._storage is not part._storage or value._spec is not part._spec or value._offset != part._offset:
        return False
    meta = value._meta
    if (
        meta is None
        or part._meta is None
        or meta.base is None
        or meta.base is not part._meta.base
        or state.interceptors
    ):
        return False
    tracked = is_recording() and (requires_grad(part) or requires_grad(value))
    # A stale view has no node yet, so no hook can be waiting for the gradient of the copy.
    if tracked and (
        meta.creation is not Creation.ORDINARY or meta.flagged or meta.retains_grad or meta.version == value._version
    ):
        return False
    inplace.check_writable(part, tracked)
    inplace.bump_version(part, "__setitem__")
    return True


class Methods:
    __getitem__ = getitem
    __setitem__ = setitem
