"""Ops that change a tensor's own sizes, strides, offset or storage, and leave the values where they lie."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, inplace, primitives, rebinding
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, state
from eagergrad._autograd.view_nodes import NotImplementedNode
from eagergrad._autograd.views import StorageView, View
from eagergrad._core import geometry, layouts
from eagergrad._core.geometry import Shape
from eagergrad._core.layouts import memory_format as Format
from eagergrad._core.spec import Window, spec_of, tensor_type
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.views import permuting, reshaping, slicing

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

TRANSPOSE_ = View("transpose_", permuting.transposed, "TransposeBackward1")
T_ = View("t_", permuting.matrix_transposed, "TBackward1")
SQUEEZE_ = View(
    "squeeze_", reshaping.squeezed, lambda dim: f"SqueezeBackward{3 if dim is None else 4 + isinstance(dim, tuple)}"
)
UNSQUEEZE_ = View("unsqueeze_", reshaping.unsqueezed, "UnsqueezeBackward1")
AS_STRIDED_ = StorageView("as_strided_", slicing.placed, "AsStridedBackward1")


def _become_view(op: View, input: Tensor, *arguments: Any, parse: Callable[..., Sequence[Any]] | None = None) -> Tensor:
    """Give the tensor the geometry and the history of one of its views.

    As in PyTorch, a tensor that may not be written is refused before `parse` looks at the arguments.
    """
    rebinding.check_rebindable(input, "set_sizes_and_strides", f"{op.name}()")
    tracked = is_recording() and requires_grad(input)
    inplace.check_writable(input, tracked)
    view = op(input, *(arguments if parse is None else parse(input, *arguments)))
    rebinding.rebind(input, input._storage, view._spec, view._offset)
    inplace.bump_version(input, op.name)
    if tracked:
        history.set_history(input, view._autograd_meta.grad_fn)
    return input


def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """`transpose`, in place."""
    if input.is_sparse:
        return input._sparse_transpose_(dim0, dim1)
    return _become_view(TRANSPOSE_, input, dim0, dim1)


def swapaxes_(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`swapaxes`, in place."""
    return transpose_(input, axis0, axis1)


def t_(input: Tensor) -> Tensor:
    """`t`, in place."""
    if input.ndim > 2:
        raise RuntimeError(f"t_() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    if input.is_sparse:
        return input._sparse_transpose_(0, max(input.ndim - 1, 0))
    return _become_view(T_, input)


def squeeze_(input: Tensor, *dims: Any, dim: int | Sequence[int] | None = None) -> Tensor:
    """`squeeze`, in place."""
    return _become_view(SQUEEZE_, input, reshaping.dims_to_squeeze(dims, dim))


def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    """`unsqueeze`, in place."""
    return _become_view(UNSQUEEZE_, input, dim)


def as_strided_(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """`as_strided`, in place."""
    return _become_view(AS_STRIDED_, input, size, stride, storage_offset, parse=slicing.storage_geometry)


def _resize(input: Tensor, shape: Shape, strides: Shape | None, name: str) -> Tensor:
    """`strides` is None unless the user chose a memory format."""
    if requires_grad(input):
        raise RuntimeError("cannot resize variables that require grad")
    if state.dual_level is not None and state.dual_level.peek(input) is not None:
        raise RuntimeError("cannot resize variables that has a forward grad")
    rebinding.check_geometry(shape, 0)
    reshaped = shape != input.shape
    if strides is None:
        strides = geometry.contiguous_strides(shape) if reshaped else input._spec.strides
    if reshaped or strides != input._spec.strides:
        inplace.check_writable(input, tracked=False)
        rebinding.resize(input, shape, strides, f"{name}()")
    if reshaped:
        inplace.bump_version(input, name)
    return input


def resize_(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, memory_format: Format | None = None
) -> Tensor:
    """Give the tensor a new shape over the same storage, which grows by zeros if it must."""
    if input.is_sparse:
        raise NotImplementedError("Could not run 'resize_' on a sparse tensor. Use resize_as_ with a sparse tensor.")
    shape = integers(sizes if size is None else size)
    if memory_format is Format.preserve_format:
        raise RuntimeError("Unsupported memory format: resize_ has no tensor whose format it could preserve")
    return _resize(input, shape, memory_format and layouts.format_strides(shape, memory_format), "resize_")


def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: Format | None = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
    check_tensors("resize_as_", input=input, the_template=the_template)
    if input.is_sparse:
        if memory_format is not None:
            raise RuntimeError(f"Unsupported memory format for sparse tensor resize_as_: {memory_format}")
        return input._sparse_resize_as_(the_template)
    if memory_format is Format.preserve_format:
        memory_format = layouts.suggested_format(the_template._spec)
    shape = tuple(the_template.shape)
    return _resize(input, shape, memory_format and layouts.format_strides(shape, memory_format), "resize_as_")


def _holder_of(input: Tensor, source: Any) -> Any:
    """A tensor on the storage that `set_` was given, with the input's dtype."""
    if source is None:
        return primitives.full(tensor_type((0,), input.dtype, input.device), 0)
    if isinstance(source, TensorBase):
        holder = source
    elif hasattr(source, "_elements_as"):
        holder = source._elements_as(input.dtype)
    else:
        raise TypeError(f"set_() expected a Tensor or a storage, but got {type(source).__name__}")
    if input.is_sparse or holder.is_sparse:
        raise NotImplementedError("Could not run 'set_' on a sparse tensor. Use Tensor.to_dense() first.")
    if holder.dtype is not input.dtype:
        raise RuntimeError(f"Could not set tensor of type {holder.dtype} to a tensor of type {input.dtype}")
    if holder.device is not input.device:
        raise RuntimeError(
            f'Attempted to set the storage of a tensor on device "{input.device}" to a storage on different device '
            f'"{holder.device}". The devices must match.'
        )
    return holder


def _window_on(holder: Tensor, offset: int, size: Sequence[int], stride: Sequence[int] | None) -> Window:
    if not holder._spec.contiguous:
        raise RuntimeError("passed in tensor to be used as storage must be contiguous")
    shape = integers((size,))
    strides = integers((stride,)) if stride else geometry.contiguous_strides(shape)
    if len(shape) != len(strides):
        raise RuntimeError(f"unequal size length ({len(shape)}) and stride length ({len(strides)})")
    if min(strides, default=0) < 0:
        raise RuntimeError(f"set_: Negative strides are not supported, got strides: {list(strides)}")
    offset = holder._offset + operator.index(offset)
    rebinding.check_geometry(shape, offset)
    return slicing.placed(holder._window, shape, strides, offset)


def set_(
    input: Tensor,
    source: Any = None,
    storage_offset: int | None = None,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Show another tensor's storage, a storage, or a window on either; with no source, become empty."""
    if (storage_offset is None) != (size is None) or (size is None and stride is not None):
        raise TypeError("set_() received an invalid combination of arguments: give storage_offset and size together")
    rebinding.check_rebindable(input, "set_storage" if size is None else "set_storage_offset", "set_()")
    holder = _holder_of(input, source)
    tracked = is_recording() and (requires_grad(input) or requires_grad(holder))
    inplace.check_writable(input, tracked)
    window = holder._window if size is None else _window_on(holder, storage_offset or 0, size, stride)
    edges = [history.gradient_edge(input), history.gradient_edge(holder)] if tracked else []
    rebinding.rebind(input, holder._storage, spec_of(rebinding.reserve(holder, window), window), window.offset)
    inplace.bump_version(input, "set_")
    history.leave_base(input)
    if tracked:
        history.set_history(input, NotImplementedNode("set_", edges, input._spec.type))
    return input


class Methods:
    as_strided_ = as_strided_
    resize_ = resize_
    resize_as_ = resize_as_
    set_ = set_
    squeeze_ = squeeze_
    swapaxes_ = swapaxes_
    swapdims_ = transpose_ = transpose_
    t_ = t_
    unsqueeze_ = unsqueeze_
