"""What type checkers need to follow a module's own class."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, overload

if TYPE_CHECKING:
    from eagergrad.nn.modules.module import Module

ModuleT = TypeVar("ModuleT", bound="Module")
_Forward_co = TypeVar("_Forward_co", covariant=True)
_Forward = TypeVar("_Forward")


class _HasForward(Protocol[_Forward_co]):
    @property
    def forward(self) -> _Forward_co: ...


class _Call(Protocol):
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...  # without it, Pyright takes no module for a `Callable`
    @overload
    def __get__(self, module: None, owner: Any) -> Callable[..., Any]: ...
    @overload
    def __get__(self, module: _HasForward[_Forward], owner: Any) -> _Forward: ...


def typed_as_forward(call: Callable[..., Any]) -> _Call:
    """Calling a module takes and returns what its `forward` does."""
    return cast(_Call, call)
