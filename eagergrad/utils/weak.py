"""Weak references to tensors, as in `torch.utils.weak`. Those of Python compare with `==`, which is elementwise."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, MutableMapping
from typing import Any

from eagergrad import Tensor, _lazy

__all__ = ["TensorWeakRef", "WeakIdKeyDictionary", "WeakIdRef", "WeakTensorKeyDictionary"]


class WeakIdRef(weakref.ref[Any]):
    """Equal to another if both refer to the very same object."""

    __slots__ = ("_id",)

    def __init__(self, key: Any, callback: Any = None) -> None:
        self._id = id(key)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, weakref.ref) and self() is not None and self() is other())

    def __ne__(self, other: object) -> bool:
        return not self == other


class WeakIdKeyDictionary(MutableMapping[Any, Any]):
    """A mapping by identity, whose entries go when their keys do."""

    def __init__(self, dict: Any = None) -> None:
        self.data: Any = {}
        self.update(dict or ())

    def __getitem__(self, key: Any) -> Any:
        return self.data[WeakIdRef(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        owner = weakref.ref(self)
        self.data[WeakIdRef(key, lambda dead: getattr(owner(), "data", {}).pop(dead, None))] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[WeakIdRef(key)]

    def __contains__(self, key: object) -> bool:
        return type(key).__weakrefoffset__ != 0 and WeakIdRef(key) in self.data

    def __iter__(self) -> Iterator[Any]:
        return (key for reference in self.keyrefs() if (key := reference()) is not None)

    def __len__(self) -> int:
        return len(self.data)

    def keyrefs(self) -> list[WeakIdRef]:
        return list(self.data)

    def copy(self) -> WeakIdKeyDictionary:
        return WeakIdKeyDictionary(self)

    __copy__ = copy


WeakTensorKeyDictionary = WeakIdKeyDictionary


class TensorWeakRef:
    """Call it for the tensor, or for None once that is gone."""

    def __init__(self, tensor: Tensor) -> None:
        if not isinstance(tensor, Tensor):
            raise AssertionError(f"expected torch.Tensor, got {type(tensor)}.")
        self.ref = weakref.ref(tensor)

    def __call__(self) -> Tensor | None:
        return self.ref()


_lazy.attach(globals())
