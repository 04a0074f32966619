"""Python's unpickler, for objects whose state PyTorch pickles in another form than eagergrad keeps it."""

from __future__ import annotations

import pickle
from typing import Any, ClassVar

import eagergrad
from eagergrad import Generator, Tensor
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad.nn.parameter import Parameter
from eagergrad.serialization import _generators


def _restore(obj: Any, state: Any) -> bool:
    """Give an object a state in PyTorch's form. Returns False for any other state."""
    match obj, state:
        case Generator(), tuple():
            _generators.restore(obj, state)
        case RemovableHandle(), (dict() | None as table, int(number), *extras):
            tables = (table, *(extras[0] if extras else ()))  # None for those that were freed
            obj.__setstate__((number, [each for each in tables if each is not None]))
        # A Variable, from before PyTorch 0.4. Its constructor has been given the values.
        case _, (bool(requires_grad), _, _) | (Tensor(), _, _, bool(requires_grad), _) if type(obj) is Parameter:
            obj.requires_grad_(requires_grad)
        case _:
            return False
    return True


def self_adapting(found: Any) -> Any:
    """For a user's own unpickler: a subclass whose instances take PyTorch's state and then become the class itself."""
    if found is not Generator and found is not RemovableHandle:
        return found

    def set_state(obj: Any, state: Any) -> None:
        obj.__class__ = found
        if not _restore(obj, state):
            getattr(obj, "__setstate__", vars(obj).update)(state)

    return type(found.__name__, (found,), {"__setstate__": set_state})


class _Instructions(dict[int, Any]):
    def __missing__(self, opcode: int) -> Any:
        raise pickle.UnpicklingError(f"The checkpoint's pickle is damaged: invalid load key {bytes([opcode])!r}")


class AdaptingUnpickler(pickle._Unpickler):
    """The unpickler in C has no way to step in before an object is given its state."""

    stack: list[Any]

    def _build(self) -> None:
        if _restore(*self.stack[-2:]):
            self.stack.pop()
        else:
            self.load_build()  # type: ignore[attr-defined]

    def _reduce(self) -> None:
        self.load_reduce()  # type: ignore[attr-defined]
        made = self.stack[-1]
        if type(made) is eagergrad.device and made.type == "xla":  # PyTorch's name for a TPU
            self.stack[-1] = eagergrad.device("tpu", made.index)

    dispatch: ClassVar[dict[int, Any]] = _Instructions(
        {**pickle._Unpickler.dispatch, pickle.BUILD[0]: _build, pickle.REDUCE[0]: _reduce}
    )
