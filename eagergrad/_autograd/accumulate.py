"""Where gradients end up: the `.grad` of leaves, and of tensors that retain theirs."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING

from eagergrad._autograd import tape_ops
from eagergrad._autograd.meta import FOLLOWS_TENSOR
from eagergrad._autograd.modes import STRICT_OFF, is_strict, state
from eagergrad._autograd.node import Node
from eagergrad._autograd.sharding import shard_like
from eagergrad._core import geometry, trace
from eagergrad._core.spec import Spec, TensorType, tensor_type
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._backend.dtypes import dtype
    from eagergrad._tensor import Tensor

# Backward passes in several threads may share leaves.
_lock = threading.RLock()


class AccumulateGrad(Node):
    """The sink of a leaf's gradients."""

    __slots__ = ("_leaf_type", "variable")
    __module__ = "builtins"

    def __init__(self, variable: TensorBase) -> None:
        super().__init__((), (grad_type(variable),))
        self.variable, self._leaf_type = variable, variable._spec.type
        self._sequence = 2**64 - 1  # runs as soon as it is ready, which frees its gradient early

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"

    def _cast(self, grad: Tensor) -> tuple[Tensor, TensorType] | None:
        """If the leaf has a `grad_dtype`: the gradient in that dtype, and the type that it must then have."""
        if self.variable._autograd_meta.grad_dtype is FOLLOWS_TENSOR:
            return None
        wanted = grad_type(self.variable, grad.dtype)
        return tape_ops.convert(grad, wanted.dtype, grad.device), wanted

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        variable, meta = self.variable, self.variable._autograd_meta
        if not meta.requires_grad:
            return []
        if grads[0] is not None:
            if meta.grad_fn is not None:
                raise RuntimeError("leaf variable has been moved into the graph interior")
            accumulate(variable, grads[0])
        for hook in list(meta.post_accumulate_hooks.values()) if meta.post_accumulate_hooks else ():
            if (result := hook(variable)) is not None and result is not variable:
                raise RuntimeError("Tensor post accumulate grad hooks should return None.")
        return []


def grad_type(tensor: TensorBase, offered: dtype | None = None) -> TensorType:
    """The type of `tensor.grad`. The `offered` dtype counts if the tensor's `grad_dtype` allows any."""
    wanted = tensor._autograd_meta.grad_dtype
    if wanted is FOLLOWS_TENSOR:
        return tensor._spec.type
    return tensor_type(tensor.shape, wanted or offered or tensor.dtype, tensor.device)


def accumulator_of(leaf: TensorBase) -> AccumulateGrad:
    """The one accumulator that all live graphs share, unless the leaf has changed its type since."""
    meta = leaf._autograd_meta
    node = None if meta.accumulator is None else meta.accumulator()
    if node is not None and node._leaf_type is leaf._spec.type:
        return node
    with _lock:
        node = None if meta.accumulator is None else meta.accumulator()
        if node is None or node._leaf_type is not leaf._spec.type:
            node = AccumulateGrad(leaf)
            meta.accumulator = weakref.ref(node)
        return node


def accumulate(tensor: TensorBase, grad: Tensor, *, in_place: bool = True) -> None:
    """Add to `tensor.grad`, which never shares a storage with the gradient that it was given."""
    meta, spec = tensor._autograd_meta, tensor._spec
    wanted = spec.type if meta.grad_dtype is FOLLOWS_TENSOR else grad_type(tensor, grad.dtype)
    if grad._spec.type is not wanted:
        grad = _fit_changed_tensor(tensor, grad, wanted)
    with _lock:
        current = meta.grad
        trace.before_change(tensor, meta, "grad")
        if current is None:
            meta.grad = tape_ops.clone(grad, _grad_strides(spec, grad))
        elif current._spec.type is not wanted and (meta.grad_dtype is not None or current.shape != grad.shape):
            raise RuntimeError(
                f"Cannot accumulate a gradient into .grad, which is {_describe(current)}, while its tensor has "
                f"become {_describe(tensor)}. Set .grad to None after changing a tensor through .data or set_."
            )
        elif in_place and not state.grad_enabled and (grad._spec.sparse or not current._spec.sparse):
            tape_ops.add_(current, grad)
        else:
            meta.grad = tape_ops.add(current, grad)
        if tensor._storage.value.flags:
            shard_like(meta.grad, tensor)  # type: ignore[arg-type]


def _grad_strides(spec: Spec, grad: TensorBase) -> geometry.Shape | None:
    """A gradient is laid out like its tensor, so that an optimiser walks both in the same order."""
    if grad._spec.sparse or not state.grads_follow_layout:
        return None
    if spec.plain or (not spec.sparse and geometry.is_dense(spec.shape, spec.strides)):
        return spec.strides
    return geometry.contiguous_strides(spec.shape)


def _describe(tensor: TensorBase) -> str:
    return f"{tensor.dtype} {list(tensor.shape)} on {tensor.device}"


def _fit_changed_tensor(tensor: TensorBase, grad: Tensor, wanted: TensorType) -> Tensor:
    """The graph was recorded before `.data` or `set_` gave the tensor another type."""
    same_shape = grad.shape == tensor.shape
    if same_shape and not is_strict():
        return tape_ops.convert(grad, wanted.dtype, wanted.device)
    raise RuntimeError(
        f"A tensor was {_describe(grad)} in the forward pass, but is {_describe(tensor)} now, so its gradient "
        f"no longer fits. Run the forward pass again after the change. {STRICT_OFF if same_shape else ''}"
    )
