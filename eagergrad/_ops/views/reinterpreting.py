"""Views that read the same bytes differently: conjugated, negated, as real pairs or as another dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from eagergrad._autograd import leaves, primitives
from eagergrad._autograd.views import View, source_window
from eagergrad._backend import dtypes
from eagergrad._core.spec import Window, spec_of
from eagergrad._core.tensor import make
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "conj",
    "imag",
    "is_conj",
    "is_neg",
    "real",
    "resolve_conj",
    "resolve_neg",
    "view_as_complex",
    "view_as_real",
]


def _part(window: Window, index: int) -> Window:
    """The real (0) or imaginary (1) part."""
    strides = tuple(2 * stride for stride in window.strides)
    negated = window.neg != (window.conj and index == 1)
    return Window(window.shape, strides, 2 * window.offset + index, window.dtype.to_real(), neg=negated)


def _as_real(window: Window) -> Window:
    if not window.dtype.is_complex:
        raise RuntimeError("view_as_real is only supported for complex tensors")
    if window.conj:
        raise RuntimeError(
            "view_as_real doesn't work on unresolved conjugated tensors. Call .resolve_conj() first, which copies."
        )
    real = _part(window, 0)
    return real._replace(shape=(*real.shape, 2), strides=(*real.strides, 1))


def _as_complex(window: Window) -> Window:
    if window.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(
            "view_as_complex is only supported for half, float and double tensors (and eagergrad lacks half), "
            f"but got a tensor of scalar type: {window.dtype._label}"
        )
    if not window.shape:
        raise RuntimeError("Input tensor must have one or more dimensions")
    shape, strides = window.shape[:-1], window.strides[:-1]
    for holds, requirement in (
        (window.shape[-1] == 2, "a last dimension of size 2"),
        (window.strides[-1] == 1, "a last dimension with stride 1"),
        (
            all(size == 1 or stride % 2 == 0 for size, stride in zip(shape, strides, strict=True)),
            "a stride divisible by 2 for all but last dimension",
        ),
        (window.offset % 2 == 0, "a storage_offset divisible by 2"),
    ):
        if not holds:
            raise RuntimeError(f"Tensor must have {requirement}")
    halved = tuple(stride // 2 for stride in strides)
    return Window(shape, halved, window.offset // 2, window.dtype.to_complex(), neg=window.neg)


def _as_dtype(window: Window, dtype: dtypes.dtype) -> Window:
    if dtype is not window.dtype and (window.conj or window.neg):
        kind = "conjugate view tensors" if window.conj else "tensors with negative bit set"
        raise RuntimeError(f"torch.Tensor.view is not supported for {kind} when converting to a different dtype.")
    old, new = window.dtype.itemsize, dtype.itemsize
    if old == new:
        return window._replace(dtype=dtype)
    purpose = f"to view {window.dtype._label} as {dtype._label} (different element sizes)"
    if not window.shape:
        raise RuntimeError(f"self.dim() cannot be 0 {purpose}")
    if window.strides[-1] != 1:
        raise RuntimeError(f"self.stride(-1) must be 1 {purpose}, but got {window.strides[-1]}")

    def rescaled(count: int, name: str) -> int:
        if count * old % new:
            raise RuntimeError(f"self.{name} must be divisible by {new // old} {purpose}, but got {count}")
        return count * old // new

    shape = (*window.shape[:-1], rescaled(window.shape[-1], "size(-1)"))
    offset = rescaled(window.offset, "storage_offset()")
    strides = [rescaled(stride, f"stride({dim})") for dim, stride in enumerate(window.strides[:-1])]
    return Window(shape, (*strides, 1), offset, dtype)


CONJ = View("conj", lambda window: window._replace(conj=not window.conj))
NEG_VIEW = View("neg_view", lambda window: window._replace(neg=not window.neg))
PART = View("real", _part, "SelectBackward0")
VIEW_AS_REAL = View("view_as_real", _as_real)
VIEW_AS_COMPLEX = View("view_as_complex", _as_complex)


def view_as_dtype(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    """The same bytes as another dtype. Like `detach`, it has no history and shares the version counter."""
    window = _as_dtype(source_window("view", input._spec, input._offset), dtype)
    alias = leaves.DETACH(input, shares_version=True)
    return make(alias._storage, spec_of(alias._spec.stored, window), window.offset, alias._counter)


def conj(input: Tensor) -> Tensor:
    """A view that conjugates its elements as they are read. A real tensor is returned as it is."""
    check_tensors("conj", input=input)
    return CONJ(input) if input.dtype.is_complex else input


def is_conj(input: Tensor) -> bool:
    """Whether the tensor conjugates what its storage holds."""
    return input._spec.conj


def is_neg(input: Tensor) -> bool:
    """Whether the tensor negates what its storage holds, as the imaginary part of a conjugated view does."""
    return input._spec.neg


def resolve_conj(input: Tensor) -> Tensor:
    """A copy if the tensor is a conjugated view, and else the tensor itself."""
    return primitives.clone(input) if input._spec.conj else input


def resolve_neg(input: Tensor) -> Tensor:
    """A copy if the tensor is a negated view, and else the tensor itself."""
    return primitives.clone(input) if input._spec.neg else input


def real(input: Tensor) -> Tensor:
    """A view of the real part. A real tensor is returned as it is."""
    check_tensors("real", input=input)
    return PART(input, 0) if input.dtype.is_complex else input


def imag(input: Tensor) -> Tensor:
    """A view of the imaginary part."""
    check_tensors("imag", input=input)
    if not input.dtype.is_complex:
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return PART(input, 1)


def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor with the two parts along a new last dim."""
    return VIEW_AS_REAL(input)


@as_one_op("view_as_complex")
def view_as_complex(input: Tensor) -> Tensor:
    """A complex view of a real tensor whose last dim holds the two parts."""
    return VIEW_AS_COMPLEX(input)


def _set_real(input: Tensor, value: Any) -> None:
    real(input)[...] = value


def _set_imag(input: Tensor, value: Any) -> None:
    imag(input)[...] = value


def _neg_view(input: Tensor) -> Tensor:
    return NEG_VIEW(input)


class Methods:
    _neg_view = _neg_view
    conj = conj
    imag = cast("Tensor", property(imag, _set_imag))
    is_conj = is_conj
    is_neg = is_neg
    real = cast("Tensor", property(real, _set_real))
    resolve_conj = resolve_conj
    resolve_neg = resolve_neg
