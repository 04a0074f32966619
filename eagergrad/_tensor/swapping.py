"""`utils.swap_tensors`."""

from __future__ import annotations

import copyreg
import weakref
from typing import Any

from eagergrad._core import trace
from eagergrad._core.tensor import TensorBase

_STATE = ("__class__", "__dict__", "_counter", "_is_alias", "_autograd_meta", "_offset", "_spec", "_storage")


def swap_tensors(t1: TensorBase, t2: TensorBase) -> None:
    """Exchange everything but their identities: values, history, gradients, attributes and classes."""
    for name, tensor in (("t1", t1), ("t2", t2)):
        if weakref.getweakrefs(tensor):
            raise RuntimeError(f"Cannot swap {name} because it has weakref associated with it")
    slots = _slots(t1)
    if slots != _slots(t2):
        raise RuntimeError("Cannot swap t1 and t2 if they have different slots")
    for tensor in (t1, t2):
        trace.before_change(tensor, tensor, *_STATE)
        _retire_accumulator(tensor._autograd_meta)
    names = (*_STATE, *slots.difference(_STATE))
    states = [{name: getattr(tensor, name) for name in names if hasattr(tensor, name)} for tensor in (t2, t1)]
    for tensor, state in zip((t1, t2), states, strict=True):
        for name in names:
            if name in state:
                setattr(tensor, name, state[name])
            elif hasattr(tensor, name):
                delattr(tensor, name)


def _slots(tensor: TensorBase) -> set[str]:
    return set(copyreg._slotnames(type(tensor)))  # type: ignore[attr-defined]


def _retire_accumulator(meta: Any) -> None:
    """It refers to the tensor by identity, so a graph that is still alive would send gradients to the wrong values."""
    node = meta and meta.accumulator and meta.accumulator()
    if node is not None:
        node.register_prehook(_refuse)
        meta.accumulator = None


def _refuse(grads: Any) -> None:
    raise RuntimeError(
        "Trying to execute AccumulateGrad node that was poisoned by swap_tensors: the tensor was swapped after the "
        "forward pass. Run the forward pass again."
    )
