"""View ops without the sharing: `*_copy` reads a view into a new tensor, and `*_scatter` writes one into a copy."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from eagergrad._autograd import inplace, leaves, primitives
from eagergrad._autograd.op import Op
from eagergrad._autograd.view_nodes import Placement
from eagergrad._autograd.views import placement_in_source
from eagergrad._backend import dtypes
from eagergrad._core import geometry
from eagergrad._core.spec import spec_of
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.shaping.writes import like_target
from eagergrad._ops.views import permuting, reinterpreting, reshaping, slicing, splitting

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "alias_copy", "as_strided_copy", "as_strided_scatter", "detach_copy", "diagonal_copy", "diagonal_scatter",
    "expand_copy", "narrow_copy", "permute_copy", "select_copy", "select_scatter", "slice_copy", "slice_scatter",
    "split_copy", "split_with_sizes_copy", "squeeze_copy", "t_copy", "transpose_copy", "unbind_copy", "unfold_copy",
    "unsqueeze_copy", "view_as_complex_copy", "view_as_real_copy", "view_copy",
]  # fmt: skip

_Views = TypeVar("_Views")


def _contiguous_copy(view: Tensor) -> Tensor:
    return primitives.clone(view, geometry.contiguous_strides(view.shape))


def _copying(name: str, make_view: Callable[..., _Views]) -> Callable[..., _Views]:
    @functools.wraps(make_view, assigned=())
    def function(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        views: Any = make_view(*args, **kwargs)
        copies = tuple(map(_contiguous_copy, views)) if isinstance(views, tuple) else _contiguous_copy(views)
        return inplace.deliver(copies, out, function.__name__)

    function.__name__ = function.__qualname__ = f"{name}_copy"
    function.__doc__ = f"What `{name}` shows, as a contiguous copy."
    return function


def _bound(value: int | None) -> int | None:
    return None if value is None else operator.index(value)


def _slice(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    return slicing.SLICE(input, dim, _bound(start), _bound(end), operator.index(step))


def _view(input: Tensor, size: Any = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    if dtype is not None or isinstance(size, dtypes.dtype):
        return reshaping.view(input, dtype or size)
    return reshaping.reshape(input, size)


alias_copy = _copying("alias", lambda input: reshaping.ALIAS(input))
as_strided_copy = _copying("as_strided", slicing.as_strided)
detach_copy = _copying("detach", lambda input: leaves.DETACH(input, shares_version=True))
diagonal_copy = _copying("diagonal", slicing.diagonal)
expand_copy = _copying("expand", permuting.broadcast_to)
narrow_copy = _copying("narrow", slicing.narrow)
permute_copy = _copying("permute", permuting.permute)
select_copy = _copying("select", slicing.select)
slice_copy = _copying("slice", _slice)
split_copy = _copying("split", splitting.Methods.split)
split_with_sizes_copy = _copying("split_with_sizes", splitting.split_with_sizes)
squeeze_copy = _copying("squeeze", reshaping.squeeze)
t_copy = _copying("t", permuting.t)
transpose_copy = _copying("transpose", permuting.transpose)
unbind_copy = _copying("unbind", splitting.unbind)
unfold_copy = _copying("unfold", slicing.unfold)
unsqueeze_copy = _copying("unsqueeze", reshaping.unsqueeze)
view_as_complex_copy = _copying("view_as_complex", reinterpreting.view_as_complex)
view_as_real_copy = _copying("view_as_real", reinterpreting.view_as_real)
view_copy = _copying("view", _view)


def _scatter_op(name: str) -> Op:
    splice = primitives.SPLICE
    return Op(name, splice.forward, grads=splice.rules, layout=like_target, widen=splice.widen)


SELECT_SCATTER, SLICE_SCATTER = _scatter_op("select_scatter"), _scatter_op("slice_scatter")
DIAGONAL_SCATTER, AS_STRIDED_SCATTER = _scatter_op("diagonal_scatter"), _scatter_op("as_strided_scatter")


def _scatter(op: Op, input: Tensor, src: Tensor, place: Placement) -> Tensor:
    if src.shape != place.view.shape:
        raise RuntimeError(
            "expected src to have a size equal to the slice of self. "
            f"src size = {list(src.shape)}, slice size = {list(place.view.shape)}"
        )
    part = primitives.convert(src, input.dtype, input.device)
    return op(input, part, place.base_offset, place.view_offset, base=place.base, view=place.view)


def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy of `input`, with `src` where `select` would look."""
    check_tensors("select_scatter", input=input, src=src)
    place = placement_in_source(slicing.SELECT, input._spec.type, (dim, operator.index(index)))
    return _scatter(SELECT_SCATTER, input, src, place)


def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """A copy of `input`, with `src` in a slice of one dim."""
    check_tensors("slice_scatter", input=input, src=src)
    place = placement_in_source(slicing.SLICE, input._spec.type, (dim, _bound(start), _bound(end), step))
    return inplace.deliver(_scatter(SLICE_SCATTER, input, src, place), out, "slice_scatter")


def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy of `input`, with `src` on a diagonal."""
    check_tensors("diagonal_scatter", input=input, src=src)
    place = placement_in_source(slicing.DIAGONAL, input._spec.type, (offset, dim1, dim2))
    return _scatter(DIAGONAL_SCATTER, input, src, place)


def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A copy of `input`, with `src` where `as_strided` would look."""
    check_tensors("as_strided_scatter", input=input, src=src)
    if inplace.overlaps_itself(input._spec):
        input = primitives.clone(input)
    window = slicing.placed(input._window, *slicing.storage_geometry(input, size, stride, storage_offset))
    view = spec_of(input._spec.stored, window)
    if inplace.overlaps_itself(view):
        raise inplace.overlapping_write()
    return _scatter(AS_STRIDED_SCATTER, input, src, Placement(view, window.offset, input._spec, input._offset))


class Methods:
    as_strided_scatter = as_strided_scatter
    diagonal_scatter = diagonal_scatter
    narrow_copy = narrow_copy
    select_scatter = select_scatter
    slice_scatter = slice_scatter
