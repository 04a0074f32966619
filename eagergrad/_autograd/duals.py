"""Where forward mode keeps tangents.

A tensor and its views share one `Shadow`: a tangent that lies in its storage as the tensor lies in its own.
The tangent of a view is the same window on the shadow, so writes reach all tangents as they reach all values.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import primitives
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.views import StorageView
from eagergrad._core.spec import fresh_spec
from eagergrad._core.tensor import MaybeNone, TensorBase, make

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_WINDOW = StorageView("as_strided", lambda source, window: window)


class Shadow:
    """The tangent of a tensor and its views, or None so far. It does not keep their values alive."""

    def __init__(self, root: TensorBase) -> None:
        self.spec, self.offset, self.storage_number = root._spec, root._offset, root._storage.born
        self.tangent: Tensor | MaybeNone = None

    def covers(self, tensor: TensorBase) -> bool:
        return tensor._storage.born == self.storage_number and tensor._spec.stored is self.spec.stored

    def window_of(self, tensor: TensorBase) -> Tensor | None:
        if self.tangent is None or not tensor.dtype._differentiable:
            return None
        return self.tangent if tensor._window == self.tangent._window else _WINDOW(self.tangent, tensor._window)

    def start_at_zero(self) -> None:
        zeros = primitives.full(self.spec.stored, 0)
        self.tangent = make(zeros._storage, self.spec, self.offset, zeros._counter)

    def start_at(self, tangent: Tensor) -> None:
        """Take the tangent itself if it is laid out like the tensor, and else a copy that is."""
        spec, stored = self.spec, tangent._spec.stored
        is_alike = stored.dtype is spec.stored.dtype and stored.shape.numel() == spec.stored.shape.numel()
        if is_alike and tangent.device is spec.device and tangent._window == spec.window(self.offset):
            self.tangent = tangent
        elif tangent._spec.type is spec.type and spec.whole and spec is fresh_spec(spec.type, spec.strides):
            self.tangent = primitives.clone(tangent, spec.strides)
        else:
            self.start_at_zero()
            primitives.COPY(self.tangent, primitives.convert(tangent, spec.dtype, spec.device), out=IN_PLACE)


class Tangents:
    """The tangents of one dual level. The ops that it runs on them must not be intercepted by that level."""

    def __init__(self) -> None:
        self._shadows: weakref.WeakSet[Shadow] = weakref.WeakSet()
        self._holders: weakref.WeakValueDictionary[int, TensorBase] = weakref.WeakValueDictionary()

    def clear(self) -> None:
        """A tangent's graph can save the tensor that it belongs to, so this also breaks reference cycles."""
        for shadow in list(self._shadows):
            shadow.tangent = None
        for holder in list(self._holders.values()):
            holder._shadow = None

    def get(self, value: Any) -> Tensor | None:
        """The tangent, or None."""
        shadow = self.find(value) if isinstance(value, TensorBase) else None
        return None if shadow is None else shadow.window_of(value)

    def start(self, tensor: TensorBase, tangent: Tensor) -> None:
        """Give its first tangent to a tensor that is not a view, or is its own root."""
        self.shadow_of(tensor).start_at(tangent)

    def overwrite(self, tensor: TensorBase, tangent: Tensor | None) -> None:
        """Follow a write to the tensor. None stands for zeros."""
        shadow = self.shadow_of(tensor)
        if shadow.tangent is None:
            shadow.start_at_zero()
        if tangent is None:
            primitives.ZERO(shadow.window_of(tensor), out=IN_PLACE)
        else:
            primitives.COPY(shadow.window_of(tensor), tangent, out=IN_PLACE)

    def find(self, tensor: TensorBase) -> Shadow | None:
        shadow = getattr(tensor, "_shadow", None) or getattr(_root(tensor), "_shadow", None)
        if shadow is None or shadow not in self._shadows:
            return None
        if shadow.covers(tensor):
            return shadow
        if shadow.tangent is not None:
            raise NotImplementedError(
                "Forward AD cannot follow a dual tensor that got another storage from .data, set_ or resize_. "
                "Use copy_, or call make_dual again."
            )
        return None

    def shadow_of(self, tensor: TensorBase) -> Shadow:
        return self.find(tensor) or self.separate(_root(tensor))

    def separate(self, tensor: TensorBase) -> Shadow:
        """Make the tensor a root without a tangent, even if the tape knows it as a view."""
        shadow = Shadow(tensor)
        self._shadows.add(shadow)
        self.share(shadow, tensor)
        return shadow

    def share(self, shadow: Shadow, tensor: TensorBase) -> None:
        tensor._shadow = shadow
        self._holders[id(tensor)] = tensor


def _root(tensor: TensorBase) -> TensorBase:
    base = None if tensor._autograd_meta is None else tensor._autograd_meta.base
    return base if base is not None and base._storage is tensor._storage else tensor
