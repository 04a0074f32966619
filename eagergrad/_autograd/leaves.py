"""What a user can ask of one tensor's autograd state: flags, `.grad`, hooks, and cutting it from the graph."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from eagergrad._autograd import history, rebinding
from eagergrad._autograd.accumulate import grad_type
from eagergrad._autograd.hooks import HookTable, RemovableHandle, add_hook
from eagergrad._autograd.meta import FOLLOWS_TENSOR, ensure_meta, requires_grad
from eagergrad._autograd.modes import intercept, state
from eagergrad._backend import dtypes
from eagergrad._backend.devices import META
from eagergrad._core import trace
from eagergrad._core.storage import VersionCounter
from eagergrad._core.tensor import TensorBase, shallow_copy

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor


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
    if flag or tensor._autograd_meta is not None:
        ensure_meta(tensor).flagged = flag


def set_grad(tensor: TensorBase, grad: Gradient) -> None:
    if grad is not None:
        if not isinstance(grad, TensorBase):
            raise TypeError(f"assigned grad expected to be a Tensor or None but got grad of type {type(grad).__name__}")
        if grad is tensor:
            raise RuntimeError("can't assign Variable as its own grad")
        for its, given, own, wanted in (
            ("with dtype", grad.dtype, "with grad_dtype", grad_dtype(tensor) or grad.dtype),
            ("with device", grad.device, "with device", tensor.device),
            ("of size", list(grad.shape), "of size", list(tensor.shape)),
        ):
            if given != wanted:
                raise RuntimeError(
                    f"attempting to assign a gradient {its} '{given}' to a tensor {own} '{wanted}'. "
                    "The gradient must match the tensor's grad_dtype, device and size."
                )
    meta = ensure_meta(tensor)
    trace.before_change(tensor, meta, "grad")
    meta.grad = grad


def grad_dtype(tensor: TensorBase) -> dtypes.dtype | None:
    """The dtype that `.grad` must have, or None for any."""
    chosen = FOLLOWS_TENSOR if tensor._autograd_meta is None else tensor._autograd_meta.grad_dtype
    return tensor.dtype if chosen is FOLLOWS_TENSOR else chosen


def set_grad_dtype(leaf: TensorBase, dtype: dtypes.dtype | None) -> None:
    if dtype is not None and not isinstance(dtype, dtypes.dtype):
        raise RuntimeError(f"grad_dtype must be a torch.dtype or None, but got {type(dtype).__name__}")
    meta = ensure_meta(leaf)
    if dtype is not None and meta.grad is not None and meta.grad.dtype is not dtype:
        raise RuntimeError(
            f"Cannot set grad_dtype to '{dtype}' because there is already a gradient with dtype '{meta.grad.dtype}'. "
            "Set .grad to None first."
        )
    meta.grad_dtype = dtype
    if meta.accumulator is not None and (accumulator := meta.accumulator()) is not None:
        accumulator._input_metadata = (grad_type(leaf),)


class Detach:
    """Makes aliases without history. An object, so that interceptors can tell where the tape is cut."""

    name = "detach"

    def __call__(self, tensor: TensorBase, *, shares_version: bool) -> Tensor:
        if state.interceptors:
            return intercept(self, (tensor,), {"shares_version": shares_version})
        alias = shallow_copy(tensor)
        if not shares_version and alias._counter is not None:
            alias._counter = VersionCounter()
        alias._is_alias = True
        return alias


DETACH = Detach()


def detach_(tensor: TensorBase) -> None:
    meta = tensor._autograd_meta
    if meta is not None and meta.base is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    if state.dual_level is not None:
        state.dual_level.drop_tangent(tensor)
    if meta is None:
        return
    history.set_history(tensor, None)
    meta.flagged = meta.retains_grad = False


def set_data(tensor: TensorBase, source: TensorBase) -> None:
    """Take on the source's storage and geometry, keeping this tensor's history and version counter."""
    if not isinstance(source, TensorBase):
        raise TypeError(f"Variable data has to be a tensor, but got {type(source).__name__}")
    if source.is_sparse != tensor.is_sparse or (source._spec.device is META) != (tensor._spec.device is META):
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
        tensor._autograd_meta.retains_grad = True


def register_hook(tensor: TensorBase, hook: Callable[[Tensor], Gradient]) -> RemovableHandle:
    check_hookable(tensor)
    if history.grad_fn(tensor) is not None:
        node, output_nr = history.gradient_edge(tensor)  # type: ignore[misc]
        return add_hook(node._ensure_hooks().tensor.setdefault(output_nr, collections.OrderedDict()), hook)
    if tensor._autograd_meta.hooks is None:
        tensor._autograd_meta.hooks = collections.OrderedDict()
    return add_hook(tensor._autograd_meta.hooks, hook)


def tensor_hooks(tensor: TensorBase) -> HookTable | None:
    """The table of the hooks that `register_hook` added, or None."""
    node = history.grad_fn(tensor)
    if node is None:
        return None if tensor._autograd_meta is None else tensor._autograd_meta.hooks
    return None if node._hooks is None else node._hooks.tensor.get(tensor._autograd_meta.output_nr)


def set_tensor_hooks(tensor: TensorBase, table: HookTable | None) -> None:
    if history.grad_fn(tensor) is None:
        ensure_meta(tensor).hooks = table
    else:
        node, output_nr = history.gradient_edge(tensor)  # type: ignore[misc]
        node._ensure_hooks().tensor[output_nr] = collections.OrderedDict() if table is None else table


def register_post_accumulate_grad_hook(tensor: TensorBase, hook: Callable[[Tensor], None]) -> RemovableHandle:
    check_hookable(tensor)
    if history.grad_fn(tensor) is not None:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    if tensor._autograd_meta.post_accumulate_hooks is None:
        tensor._autograd_meta.post_accumulate_hooks = collections.OrderedDict()
    return add_hook(tensor._autograd_meta.post_accumulate_hooks, hook)


def check_hookable(tensor: TensorBase) -> None:
    if not requires_grad(tensor):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
