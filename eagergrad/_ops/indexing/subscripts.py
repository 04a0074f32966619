"""`x[key]` and `x[key] = value`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, inplace, primitives
from eagergrad._autograd.meta import ORDINARY, requires_grad
from eagergrad._autograd.modes import is_recording, state
from eagergrad._autograd.view_nodes import AsStridedBackward0, SelfAssignment
from eagergrad._backend import dtypes, numbers
from eagergrad._core.tensor import TensorBase
from eagergrad._ops import copying
from eagergrad._ops.indexing import keys, picks
from eagergrad._ops.indexing.keys import BASIC, Steps
from eagergrad._ops.pointwise.scalars import check_fits
from eagergrad._ops.views import permuting, reshaping

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


def _part(x: Tensor, steps: Steps) -> Tensor:
    is_whole = not (steps and type(steps[0]) is int) and not keys.acting_steps(x._spec.shape, steps)
    return x if is_whole else BASIC(x, steps)


def getitem(x: Tensor, key: Any) -> Tensor:
    """A view for ints, slices, None and `...`; a copy if the key holds tensors, lists or bools."""
    if type(key) is int:
        return BASIC(x, (key,))
    steps, picked = keys.parse(x, key)
    return picks.take(_part(x, steps), picked) if picked else BASIC(x, steps)


def setitem(x: Tensor, key: Any, value: Any) -> None:
    """Write a number or a tensor, which broadcasts, to the elements that the key picks."""
    is_tensor = isinstance(value, TensorBase)
    if x._spec.sparse or (is_tensor and value._spec.sparse):
        raise TypeError("Cannot assign to a sparse tensor, nor assign one to part of a dense tensor")
    if not is_tensor:
        value = _checked_number(value, x.dtype)
    if key is False:
        return
    steps, picked = ((key,), {}) if type(key) is int else keys.parse(x, None if key is True else key)
    part = _part(x, steps)
    if picked:
        if is_tensor and value.device is not x.device:
            value = copying.to(value, x.device)
        picks.put(part, picked, _without_leading_ones(value) if is_tensor else value, accumulate=False)
    elif not is_tensor or (not value._spec.ndim and part._spec.ndim and value.device is x.device):
        primitives.FILL(part, value, out=inplace.IN_PLACE)
    elif value._spec.shape != part._spec.shape:
        value = _without_leading_ones(value)
        permuting.expanded(value._window, part.shape)  # refuses shapes that do not broadcast
        copying.copy_(part, value)
    elif not _skip_self_assignment(part, value):
        copying.copy_(part, value)


def _checked_number(value: Any, dtype: dtypes.dtype) -> Any:
    if type(value) not in numbers.KINDS:
        number = numbers.normalize(value)
        if number is None:
            kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
            raise TypeError(f"can't assign a {kind} to a torch.{dtype._label}Tensor")
        value = number[1]
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise ValueError("Overflow when unpacking long long")
    if dtype not in dtypes.HALVES or type(value) is complex:  # an assignment rounds to a half's infinity
        check_fits(value, dtype)
    return value


def _without_leading_ones(value: Tensor) -> Tensor:
    shape = value.shape
    if not shape or shape[0] != 1:
        return value
    first = next((dim for dim, size in enumerate(shape) if size != 1), len(shape))
    return reshaping.VIEW(value, tuple(shape[first:]))


def _skip_self_assignment(part: Tensor, value: Tensor) -> bool:
    """`x[a:b] += v` ends by copying the view onto itself, which needs no kernel in either pass."""
    if value._storage is not part._storage or value._spec is not part._spec or value._offset != part._offset:
        return False
    meta, base = value._autograd_meta, part._autograd_meta and part._autograd_meta.base
    if meta is None or base is None or meta.base is not base or state.interceptors:
        return False
    tracked = is_recording() and (requires_grad(part) or requires_grad(value))
    # The gradient may bypass the value's node only if that leads straight to the base, and nothing watches it.
    node = meta.grad_fn
    if tracked and not (
        meta.creation is ORDINARY
        and meta.version == value._counter.value  # type: ignore[union-attr]
        and type(node) is AsStridedBackward0
        and node._hooks is None
        and node._edges[0] == history.gradient_edge(base)
    ):
        return False
    inplace.check_writable(part, tracked)
    if tracked and inplace.overlaps_itself(part._spec):
        raise inplace.overlapping_write()
    inplace.bump_version(part, "__setitem__")
    if tracked:
        history.set_history(base, SelfAssignment(node._edges[0], base._spec.type))  # type: ignore[union-attr]
    return True


def delitem(x: Tensor, key: Any) -> None:
    raise TypeError("Tensor does not support deleting items")


class Methods:
    __delitem__ = delitem
    __getitem__ = getitem
    __setitem__ = setitem
