"""Tensors kept for the backward pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import anomaly, history, tape_ops
from eagergrad._autograd.modes import STRICT_OFF, is_strict, no_grad, state
from eagergrad._autograd.node import Edge, Node
from eagergrad._core.storage import VersionCounter
from eagergrad._core.tensor import TensorBase, copy_of_storage, make, shallow_copy

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

PackHook = Callable[["Tensor"], Any]
UnpackHook = Callable[[Any], TensorBase]


class saved_tensors_hooks:
    """In this block, ops keep `pack_hook(tensor)` in place of what they save, and `unpack_hook` turns it back."""

    def __init__(self, pack_hook: PackHook, unpack_hook: UnpackHook) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        _check_callable(self.pack_hook, self.unpack_hook)
        if state.saved_tensor_hooks_refusal is not None:
            raise RuntimeError(state.saved_tensor_hooks_refusal)
        state.saved_tensor_hooks += ((self.pack_hook, self.unpack_hook),)

    def __exit__(self, *exception: object) -> None:
        state.saved_tensor_hooks = state.saved_tensor_hooks[:-1]


def _check_callable(pack_hook: object, unpack_hook: object) -> None:
    if not callable(pack_hook) or not callable(unpack_hook):
        raise TypeError("incompatible function arguments: the pack and unpack hooks must be callable")


def snapshot(tensor: TensorBase, counter: VersionCounter | None) -> Tensor:
    """The tensor's present values, out of reach of later writes. Arrays are immutable, so nothing is copied."""
    if tensor._spec.sparse:
        with no_grad():
            return tape_ops.clone(tensor)
    return make(copy_of_storage(tensor), tensor._spec, tensor._offset, counter)


class SavedTensor(TensorBase):
    """A window on a storage, and the version at which its values are the right ones.

    It holds the storage rather than the array, so that the storage can still donate. It holds the
    history as an edge, or as an output number for the node's own outputs, so that the graph has no
    cycles. Kernels take it as an operand directly.
    """

    __slots__ = ("_edge", "_output_nr", "_version")

    _original: TensorBase | None = None
    _unpack_hook: UnpackHook | None = None
    _packed: Any = None
    _shadow = None  # forward mode's tangent

    def __init__(self, tensor: TensorBase, edge: Edge | None, output_nr: int | None = None, keep: bool = False) -> None:
        """With `keep`, or for a leaf that requires grad, unpacking gives the very same tensor."""
        counter = tensor._counter
        if counter is None:
            raise RuntimeError(
                "Inference tensors cannot be saved for backward. Make a clone outside inference_mode to get a "
                "normal tensor, or use no_grad in its place."
            )
        self._storage = tensor._storage
        self._spec = tensor._spec
        self._offset = tensor._offset
        self._counter = counter
        self._autograd_meta = None
        self._version = counter.value
        self._edge = edge
        self._output_nr = output_nr
        meta = tensor._autograd_meta
        if output_nr is None and (keep or (meta is not None and meta.flagged)):
            self._original = tensor
        if state.dual_level is not None:
            self._shadow = state.dual_level.shadow_of(tensor)
        if state.saved_tensor_hooks:
            self._pack(tensor, *state.saved_tensor_hooks[-1])

    @property
    def data(self) -> Any:
        """What is kept: the pack hook's result if there is one, and else the values."""
        return shallow_copy(self) if self._unpack_hook is None else self._packed

    @property
    def unpack_hook(self) -> UnpackHook | None:
        return self._unpack_hook

    def register_hooks(self, pack_hook: PackHook, unpack_hook: UnpackHook) -> None:
        """Replace the saved values by `pack_hook(tensor)`, which `unpack_hook` turns back into a tensor."""
        _check_callable(pack_hook, unpack_hook)
        if self._unpack_hook is not None:
            raise RuntimeError("Calling register_hooks on a saved tensor whose hooks have already been set.")
        self._pack(self._original if self._original is not None else shallow_copy(self), pack_hook, unpack_hook)

    def _pack(self, tensor: TensorBase, pack_hook: PackHook, unpack_hook: UnpackHook) -> None:
        assert self._counter is not None
        before = self._counter.value
        with no_grad():
            self._packed = pack_hook(tensor if self._output_nr is None else shallow_copy(tensor))  # type: ignore[arg-type]
        if self._counter.value != before:
            raise RuntimeError(
                "A saved tensor pack hook is modifying its input in place. Other users of the tensor would "
                "see the change, so return a modified copy."
            )
        self._unpack_hook = unpack_hook
        self._storage = self._original = None  # type: ignore[assignment]

    def values(self, owner: Node) -> TensorBase:
        """Something that a kernel can read, without history."""
        if self._unpack_hook is not None:
            unpacked = self._unpack_hook(self._packed)
            if not isinstance(unpacked, TensorBase):
                kind = type(unpacked).__name__
                raise TypeError(f"Output of saved tensor unpack_hook expected to be a Tensor but got {kind}")
            # Hooks may hand back the very tensor that they were given, or read it anew, as a checkpoint does.
            if unpacked._counter is self._counter and self._is_stale() and is_strict():
                raise RuntimeError(f"{self._overwritten(owner)} {STRICT_OFF}")
            return shallow_copy(unpacked)
        if self._counter.value != self._version:  # type: ignore[union-attr]
            raise RuntimeError(self._overwritten(owner))
        return self if self._original is None else self._original

    def unpack(self, owner: Node) -> Tensor:
        """The tensor, with the history that it had when it was saved."""
        values = self.values(owner)
        if values is self._original:
            return values  # type: ignore[return-value]
        edge = self._edge if self._output_nr is None else owner._output_edge(self._output_nr)
        tensor = history.attach(shallow_copy(values), edge)
        if self._shadow is not None and state.dual_level is not None:
            state.dual_level.restore(self._shadow, self, tensor)
        return tensor

    def _is_stale(self) -> bool:
        return self._counter is not None and self._counter.value != self._version

    def _overwritten(self, owner: Node) -> str:
        counter = self._counter
        assert counter is not None
        edge = self._edge if self._output_nr is None else (owner, self._output_nr)
        origin = f", which is output {edge[1]} of {edge[0]._forward_name()}," if edge and edge[0]._edges else ""
        module = "torch" if self.device.type == "cpu" else f"torch.{self.device.type}"
        if counter.site is not None:
            hint = f"It was called here:\n{counter.site}"
        elif anomaly.enabled:
            hint = "Anomaly mode was off at the time, so the line is unknown."
        else:
            hint = "Hint: enable anomaly detection to see the line, with torch.autograd.set_detect_anomaly(True)."
        return (
            "one of the variables needed for gradient computation has been modified by an inplace operation: "
            f"[{module}.{self.dtype._label}Tensor {list(self.shape)}]{origin} is at version {counter.value}; "
            f"expected version {self._version} instead. {owner.name()} needs the old values, and the last op "
            f"that wrote was {counter.writer}. {hint}"
        )
