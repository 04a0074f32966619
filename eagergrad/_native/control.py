"""Branches and loops as functions. They read their conditions, as Python's own do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eagergrad import Tensor


def cond(pred: Any, true_fn: Callable[..., Any], false_fn: Callable[..., Any], operands: Sequence[Any] = ()) -> Any:
    """`true_fn(*operands)` if `pred`, and else `false_fn(*operands)`."""
    if not isinstance(pred, int | float | Tensor) or (isinstance(pred, Tensor) and pred.numel() != 1):
        raise RuntimeError(f"Expected pred to be bool or single-element tensor, but got {pred}.")
    if not callable(true_fn) or not callable(false_fn):
        raise RuntimeError("Expect both branches to be callable.")
    _check_sequence("operands", operands)
    return (true_fn if pred else false_fn)(*operands)


def while_loop(cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]) -> Any:
    """Replace the carried values by `body_fn` of them, for as long as `cond_fn` of them is true."""
    _check_sequence("carried_inputs", carried_inputs)
    carried = carried_inputs
    while cond_fn(*carried):
        carried = body_fn(*carried)
        carried = carried if isinstance(carried, tuple | list) else (carried,)
        if len(carried) != len(carried_inputs):
            raise RuntimeError("body_fn should return the same number of elements as carried_inputs")
    return carried


def sym_ite(b: bool, t: Any, f: Any) -> Any:
    """`t if b else f`."""
    return t if b else f


def _check_sequence(name: str, value: Any) -> None:
    if not isinstance(value, tuple | list):
        raise RuntimeError(f"Expect {name} to be a tuple or a list, but got {type(value).__name__}.")
