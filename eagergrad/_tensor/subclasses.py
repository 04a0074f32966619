"""How a tensor comes to be of a subclass, and how results keep that class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from eagergrad._autograd import leaves
from eagergrad._core.tensor import TensorBase
from eagergrad._naming import own_name
from eagergrad._ops.views.reshaping import ALIAS
from eagergrad._overrides import methods, protocol

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

_Subclass = TypeVar("_Subclass", bound="Tensor")

_assign_class = vars(object)["__class__"].__set__
# They give a tensor that exists already, which an alias could not stand for.
_FIELDS = ("grad", "_base")


def is_users(cls: type) -> bool:
    return own_name(cls.__module__).partition(".")[0] != "eagergrad"


def field_getters() -> set[Callable[..., Any]]:
    return {methods.members[name].__get__ for name in _FIELDS}


def _become(tensor: TensorBase, cls: type) -> None:
    if cls not in protocol.plain_types:
        if getattr(cls, "__torch_dispatch__", None) is not None:
            raise NotImplementedError(
                f"{cls.__name__} defines __torch_dispatch__, which eagergrad lacks: no op would call it."
            )
        if protocol.overrides(cls):
            protocol.notice_override()
    _assign_class(tensor, cls)


def _with_class(value: Any, cls: Any) -> Any:
    if isinstance(value, TensorBase):
        return value if isinstance(value, cls) else value.as_subclass(cls)  # type: ignore[attr-defined]
    if isinstance(value, tuple | list) and any(isinstance(each, TensorBase | tuple | list) for each in value):
        return getattr(type(value), "_make", type(value))([_with_class(each, cls) for each in value])
    return value


class SubclassMethods(TensorBase):
    # Every instance of a subclass is made by assigning to this, so a class that is only defined costs nothing.
    __class__ = property(type, _become)

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        """Call `func`, and give its tensors this class. Unrelated subclasses do not mix."""
        if not all(issubclass(cls, each) for each in types):
            return NotImplemented
        with protocol.DisableTorchFunctionSubclass():
            result = func(*args, **(kwargs or {}))
            return result if func in field_getters() else _with_class(result, cls)

    def as_subclass(self, cls: type[_Subclass]) -> _Subclass:
        """A view of the whole tensor, as an instance of `cls`."""
        _check_class(cls)
        with protocol.DisableTorchFunction():
            alias: Any = ALIAS(self)
        alias.__class__ = cls
        return alias

    @staticmethod
    def _make_subclass(cls: Any, data: TensorBase, require_grad: bool = False) -> Any:
        """A leaf of class `cls` that shares the values and the version counter of `data`."""
        _check_class(cls)
        with protocol.DisableTorchFunction():
            leaf = leaves.DETACH(data, shares_version=True)
            leaf._is_alias = False
            leaf.requires_grad_(require_grad)
        leaf.__class__ = cls
        return leaf

    @staticmethod
    def _make_wrapper_subclass(cls: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"{cls.__name__} is a wrapper subclass, which needs __torch_dispatch__: eagergrad lacks it."
        )


def _check_class(cls: Any) -> None:
    if not isinstance(cls, type):
        raise TypeError(f"cls must be a type (got {type(cls).__name__})")
    if not issubclass(cls, TensorBase):
        raise RuntimeError(f"Creating a Tensor subclass from a class that does not inherit from Tensor: {cls.__name__}")
