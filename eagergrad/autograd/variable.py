"""The old name of a tensor that records history, as in `torch.autograd.variable`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NoReturn

from eagergrad import _lazy
from eagergrad._autograd import engine, leaves
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["Variable", "VariableMeta"]


class _Engine:
    """What programs reach as `Variable._execution_engine`."""

    queue_callback = staticmethod(engine.queue_callback)
    is_checkpoint_valid = staticmethod(engine.runs_every_node)


class VariableMeta(type):
    """Makes every tensor an instance of `Variable`."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TensorBase)


class Variable(metaclass=VariableMeta):
    """`Variable(data)` is a new leaf tensor that shares the values of `data`."""

    _execution_engine = _Engine()

    def __new__(cls, data: Any = None, requires_grad: bool = False, volatile: bool = False) -> Tensor:  # type: ignore[misc]
        if volatile and requires_grad:
            raise ValueError("Variable can't be volatile and require_grad at the same time!")
        if volatile:
            warnings.warn("volatile was removed and now has no effect. Use `with torch.no_grad():`.", stacklevel=2)
        if data is None:
            return _tensor([], requires_grad=requires_grad)
        if not isinstance(data, TensorBase):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        leaf = leaves.DETACH(data, shares_version=True)
        leaf._is_alias = False
        return leaf.requires_grad_(requires_grad)


def variable(*args: Any, **kwargs: Any) -> NoReturn:
    """Removed in favour of `torch.tensor`."""
    raise RuntimeError("torch.autograd.variable(...) is deprecated, use torch.tensor(...) instead")


def _tensor(data: Any, requires_grad: bool) -> Tensor:
    from eagergrad._ops.creation.functions import tensor  # this module loads before the ops

    return tensor(data, requires_grad=requires_grad)


_lazy.attach(globals())
