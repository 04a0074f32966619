"""What a user can ask of one tensor's autograd state: flags, `.grad`, hooks, and cutting it from the graph."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable
from typing import Any

from eagergrad._autograd import history, rebinding
from eagergrad._autograd.hooks import RemovableHandle, add_hook
from eagergrad._autograd.meta import ensure_meta, requires_grad
from eagergrad._autograd.modes import intercept, state
from eagergrad._core import trace
from eagergrad._core.tensor import TensorBase, make, new_counter, shallow_copy


def set_requires_grad(tensor: TensorBase, flag: bool) -> None:
    if not isinstance(flag, bool):
        raise RuntimeError("requires_grad must be a bool")
    if history.grad_fn(tensor) is not None:
        if not flag:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. To use a computed tensor without "
                "differentiating through it, call .detach()."
            )
        return
    if flag and not tensor.dtype._differentiable:
        raise RuntimeError("only Tensors of floating point and complex dtype can require gradients")
    if flag and tensor._counter is None and not trace.local.inference:
        raise RuntimeError("Setting requires_grad=True on inference tensor outside InferenceMode is not allowed.")
    if flag or tensor._meta is not None:
        ensure_meta(tensor).flagged = flag


def set_grad(tensor: TensorBase, grad: Any) -> None:
    if grad is not None:
        if not isinstance(grad, TensorBase):
            raise TypeError(f"assigned grad expected to be a Tensor or None but got grad of type {type(grad).__name__}")
        if grad is tensor:
            raise RuntimeError("can't assign Variable as its own grad")
        for what, given, wanted in (
            ("dtype", grad.dtype, tensor.dtype),
            ("device", grad.device, tensor.device),
            ("size", list(grad.shape), list(tensor.shape)),
        ):
            if given != wanted:
                raise RuntimeError(
                    f"attempting to assign a gradient with {what} '{given}' to a tensor with {what} '{wanted}'. "
                    f"Please ensure that the gradient and the tensor have the same {what}"
                )
    meta = ensure_meta(tensor)
    trace.before_change(tensor, meta, "grad")
    meta.grad = grad


class Detach:
    """Makes aliases without history. An object, so that interceptors can tell where the tape is cut."""

    name = "detach"

    def __call__(self, tensor: TensorBase, *, shares_version: bool) -> Any:
        if state.interceptors:
            return intercept(self, (tensor,), {"shares_version": shares_version})
        alias = (
            shallow_copy(tensor)
            if shares_version
            else make(tensor._storage, tensor._spec, tensor._offset, new_counter())
        )
        alias._is_alias = True
        return alias


DETACH = Detach()


def detach_(tensor: TensorBase) -> None:
    meta = tensor._meta
    if meta is None:
        return
    if meta.base is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    history.set_history(tensor, None)
    meta.flagged = meta.retains_grad = False


def set_data(tensor: TensorBase, source: Any) -> None:
    """Take on the source's storage and geometry, keeping this tensor's history and version counter."""
    if not isinstance(source, TensorBase):
        raise TypeError(f"Variable data has to be a tensor, but got {type(source).__name__}")
    if source.is_sparse != tensor.is_sparse:
        raise RuntimeError("Attempted to call `variable.set_data(tensor)`, but they have incompatible tensor type.")
    if requires_grad(tensor) and not source.dtype._differentiable:
        raise RuntimeError("data set to a tensor that requires gradients must be floating point or complex dtype")
    # `accumulator_of` notices a new shape, dtype or device, and makes a new accumulator.
    rebinding.rebind(tensor, source._storage, source._spec, source._offset)


def retain_grad(tensor: TensorBase) -> None:
    if not requires_grad(tensor):
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    if history.grad_fn(tensor) is not None:
        node, output_nr = history.gradient_edge(tensor)  # type: ignore[misc]
        node._ensure_hooks().retained[output_nr] = weakref.ref(tensor)
        tensor._meta.retains_grad = True


def register_hook(tensor: TensorBase, hook: Callable[[Any], Any]) -> RemovableHandle:
    check_hookable(tensor)
    if history.grad_fn(tensor) is not None:
        node, output_nr = history.gradient_edge(tensor)  # type: ignore[misc]
        return add_hook(node._ensure_hooks().tensor.setdefault(output_nr, collections.OrderedDict()), hook)
    if tensor._meta.hooks is None:
        tensor._meta.hooks = collections.OrderedDict()
    return add_hook(tensor._meta.hooks, hook)


def register_post_accumulate_grad_hook(tensor: TensorBase, hook: Callable[[Any], None]) -> RemovableHandle:
    check_hookable(tensor)
    if history.grad_fn(tensor) is not None:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    if tensor._meta.post_accumulate_hooks is None:
        tensor._meta.post_accumulate_hooks = collections.OrderedDict()
    return add_hook(tensor._meta.post_accumulate_hooks, hook)


def check_hookable(tensor: TensorBase) -> None:
    if not requires_grad(tensor):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
