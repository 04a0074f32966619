"""The methods of a user's subclass of `Tensor` return that subclass. Plain tensors pay nothing for this."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

# These give a tensor that exists already, or choose the class themselves.
_UNCHANGED = ("grad", "as_subclass", "__new__", "__init_subclass__", "__copy__", "__deepcopy__", "__reduce_ex__")


def is_users(cls: type) -> bool:
    return cls.__module__.partition(".")[0] != "eagergrad"


def adapt(cls: type, tensor_class: type) -> None:
    """Slip the class-keeping methods in under `cls`, where `super()` finds them too."""
    if is_users(cls) and tensor_class in cls.__bases__:
        cls.__bases__ = tuple(_keeper(base) if base is tensor_class else base for base in cls.__bases__)


def check_instantiable(cls: type) -> None:
    for protocol in ("__torch_function__", "__torch_dispatch__"):
        if is_users(cls) and hasattr(cls, protocol):
            raise NotImplementedError(f"{cls.__name__} defines {protocol}, which eagergrad lacks: no op would call it.")


@functools.cache
def _keeper(tensor_class: type) -> type:
    def converted(result: Any, cls: type, given: Sequence[Any]) -> Any:
        for each in result if isinstance(result, tuple) else (result,):
            if type(each) is tensor_class and not any(each is argument for argument in given):
                each.__class__ = cls
        return result

    def keeping(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            return converted(method(self, *args, **kwargs), type(self), (*args, *kwargs.values()))

        return call

    members: dict[str, Any] = {"__module__": "eagergrad"}
    for name in dir(tensor_class):
        member = inspect.getattr_static(tensor_class, name)
        if name in _UNCHANGED or (name.startswith("_") and not name.endswith("__")):
            continue
        if inspect.isfunction(member):
            members[name] = keeping(member)
        elif isinstance(member, property) and member.fget is not None:
            members[name] = member.getter(keeping(member.fget))
    members["__hash__"] = tensor_class.__hash__  # a class that defines __eq__ loses it
    return type("Tensor", (tensor_class,), members)
