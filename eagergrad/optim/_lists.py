"""What the functional optimisers share: a class's own update, run on lists that the caller keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.optim._first_order import FirstOrder
from eagergrad.optim._fused import SCALARS


def step_lists(
    kind: type[FirstOrder],
    params: Sequence[Tensor],
    grads: Sequence[Tensor],
    state: Mapping[str, list[Any]],
    **options: Any,
) -> None:
    """`state` has a list for each key, which is empty if the options do not use it. A None in one may be filled in."""
    lists = {key: values for key, values in state.items() if values}
    _check(params, grads, lists, kind._counts_in_tensors)
    if len(set(params)) < len(params):
        raise ValueError("params contains duplicate parameters")
    optimizer = object.__new__(kind)  # its constructor would make state of its own, and want leaves
    optimizer.defaults = options
    optimizer.state = {  # type: ignore[assignment]
        param: {key: _placed(key, values[place], param) for key, values in lists.items() if values[place] is not None}
        for place, param in enumerate(params)
    }
    grad_of = dict(zip(params, grads, strict=True))
    vars(optimizer)["_gradients"] = lambda some: [grad_of[param] for param in some]
    # These functions leave the grad mode to the caller, so the tape records them as it would any write.
    given = (*params, *grads, *options.values(), *(value for values in lists.values() for value in values))
    options["differentiable"] = eagergrad.is_grad_enabled() and any(map(_requires_grad, given))
    optimizer._step_group(options, params, grads)
    for key, values in lists.items():
        for place, param in enumerate(params):
            old, new = values[place], optimizer.state[param].get(key)
            if key not in SCALARS:
                values[place] = new
            elif isinstance(old, Tensor) and new is not old:
                old.copy_(new)


def _requires_grad(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_requires_grad, value))
    return isinstance(value, Tensor) and value.requires_grad


def _placed(key: str, value: Any, param: Tensor) -> Any:
    """A kernel wants its counters on its own device, where callers often keep them on the CPU."""
    if key in SCALARS and isinstance(value, Tensor) and (value.ndim or value.device != param.device):
        return value.reshape(()).to(param.device, copy=True)
    return value


def _check(
    params: Sequence[Tensor], grads: Sequence[Tensor], lists: Mapping[str, list[Any]], counts_in_tensors: bool
) -> None:
    for key, values in {"grad": grads, **lists}.items():
        if len(values) != len(params):
            raise RuntimeError(f"Expected one {key} for each of the {len(params)} parameters, but got {len(values)}")
    if counts_in_tensors and not all(isinstance(step, Tensor) for step in lists.get("step", ())):
        raise RuntimeError("API has changed, `state_steps` argument must contain a list of singleton tensors")
    for param, grad in zip(params, grads, strict=True):
        if grad.shape != param.shape:
            raise RuntimeError(
                f"The size of a gradient, {list(grad.shape)}, must match its parameter's, {list(param.shape)}"
            )
