"""Views with the same elements in the same order, under another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, overload

from eagergrad._autograd import primitives
from eagergrad._autograd.op import Op
from eagergrad._autograd.views import View
from eagergrad._backend import dtypes
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape, wrap_dim, wrap_dims
from eagergrad._core.spec import Window
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.reductions.dims import Dims, one_dim, respelled
from eagergrad._ops.views.reinterpreting import view_as_dtype

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["atleast_1d", "atleast_2d", "atleast_3d", "flatten", "ravel", "reshape", "squeeze", "unflatten", "unsqueeze"]


def _viewed(window: Window, shape: Shape) -> Window:
    shape = geometry.infer_shape(shape, math.prod(window.shape))
    strides = geometry.view_strides(window.shape, window.strides, shape)
    if strides is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension spans across "
            "two contiguous subspaces). Use .reshape(...) instead."
        )
    return window._replace(shape=shape, strides=strides)


def keep_dims(window: Window, dims: Sequence[int]) -> Window:
    return window._replace(shape=tuple(window.shape[d] for d in dims), strides=tuple(window.strides[d] for d in dims))


def squeezed(window: Window, dim: int | Shape | None) -> Window:
    ndim = len(window.shape)
    chosen = range(ndim) if dim is None else wrap_dims(dim, ndim)
    return keep_dims(window, [d for d in range(ndim) if d not in chosen or window.shape[d] != 1])


def unsqueezed(window: Window, dim: int) -> Window:
    shape, strides = window.shape, window.strides
    dim = wrap_dim(dim, len(shape) + 1)
    stride = shape[dim] * strides[dim] if dim < len(shape) else 1
    return window._replace(shape=(*shape[:dim], 1, *shape[dim:]), strides=(*strides[:dim], stride, *strides[dim:]))


ALIAS = View("alias", lambda window: window)
VIEW = View("view", _viewed)
RESHAPE_VIEW = View("reshape", _viewed, "ReshapeAliasBackward0")
SQUEEZE = View("squeeze", squeezed, lambda dim: f"SqueezeBackward{0 if dim is None else 1 + isinstance(dim, tuple)}")
UNSQUEEZE = View("unsqueeze", unsqueezed)
RESHAPE_COPY = Op(
    "reshape",
    lambda x, *, shape: x.reshape(shape),
    grads={"x": lambda grad, x_like: grad.reshape(x_like.shape)},
    node="UnsafeViewBackward0",
)


def view(input: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The same storage under another shape, in which one size may be -1; or its bytes as another dtype.

    It raises if the strides allow no such view, as often after `transpose`. `reshape` copies in that case.

    Example:
        >>> x = torch.zeros(4)
        >>> x.view(2, -1)[0] = 1
        >>> x
        tensor([1., 1., 0., 0.])
    """
    if bool(sizes) + (size is not None) + (dtype is not None) != 1:
        raise TypeError("view() received an invalid combination of arguments: give either a size or a dtype")
    if dtype is not None or (len(sizes) == 1 and type(sizes[0]) is dtypes.dtype):
        return view_as_dtype(input, dtypes.checked(dtype or sizes[0]))
    return VIEW(input, integers(sizes if size is None else size))


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """A view with the shape of another tensor."""
    if not isinstance(other, TensorBase):
        check_tensors("view_as", other=other)
    return VIEW(input, tuple(other.shape))


def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """A view with this shape if the strides allow one, and else a copy.

    Args:
        shape: sizes that hold the same number of elements. One may be -1, for whatever is left.

    Example:
        >>> torch.reshape(torch.arange(6), (2, -1))
        tensor([[0, 1, 2],
                [3, 4, 5]])
    """
    check_tensors("reshape", input=input)
    spec, sizes = input._spec, integers((shape,))
    if spec.contiguous:
        return VIEW(input, sizes)
    sizes = geometry.infer_shape(sizes, spec.numel)
    if geometry.view_strides(spec.shape, spec.strides, sizes) is None:
        return RESHAPE_COPY(input, shape=sizes)
    return RESHAPE_VIEW(input, sizes)


def _reshape_method(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """A view with this shape if the strides allow one, and else a copy."""
    if not sizes and shape is None:
        raise TypeError('reshape() missing 1 required positional arguments: "shape"')
    return reshape(input, integers(sizes) if shape is None else shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of another tensor."""
    if not isinstance(other, TensorBase):
        check_tensors("reshape_as", other=other)
    return reshape(input, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a range of dims into one.

    Args:
        start_dim, end_dim: the first and the last dim to merge; by default, all of them.

    Example:
        >>> torch.flatten(torch.ones(8, 3, 4), start_dim=1).shape
        torch.Size([8, 12])
    """
    check_tensors("flatten", input=input)
    shape = tuple(input.shape)
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if shape and start == end:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector, which is a view if the tensor is contiguous."""
    check_tensors("ravel", input=input)
    if not input._spec.contiguous:
        input = primitives.clone(input, geometry.contiguous_strides(input.shape))
    return VIEW(input, (input.numel(),))


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """A view with one dim split into several. One size may be -1."""
    check_tensors("unflatten", input=input)
    shape, sizes = input.shape, integers((sizes,))
    if not sizes:
        raise RuntimeError("unflatten: sizes must be non-empty")
    if not shape:
        raise RuntimeError(f"unflatten: Dimension specified as {dim} but tensor has no dimensions")
    dim = wrap_dim(dim, len(shape))
    try:
        parts = geometry.infer_shape(sizes, shape[dim])
    except RuntimeError as error:
        if "is invalid for input" not in str(error):
            raise RuntimeError(f"unflatten got an unexpected error:\n{error}") from None
        raise RuntimeError(
            f"unflatten: Provided sizes {list(sizes)} don't multiply up to the size of dim {dim} ({shape[dim]}) "
            f"in the input tensor: {error}"
        ) from None
    return VIEW(input, (*shape[:dim], *parts, *shape[dim + 1 :]))


class _AtLeast(Protocol):
    @overload
    def __call__(self, tensor: Tensor, /) -> Tensor: ...
    @overload
    def __call__(self, tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]: ...
    @overload
    def __call__(self, first: Tensor, second: Tensor, /, *others: Tensor) -> tuple[Tensor, ...]: ...


def _at_least(ndim: int) -> _AtLeast:
    name = f"atleast_{ndim}d"

    def padded(input: Tensor) -> Tensor:
        check_tensors(name, input=input)
        if input.ndim == 0:
            return VIEW(input, (1,) * ndim)
        while input.ndim < ndim:
            input = UNSQUEEZE(input, 0 if input.ndim == 1 else -1)
        return input

    def function(*tensors: Any) -> Any:
        given = tensors[0] if len(tensors) == 1 else tensors
        return tuple(map(padded, given)) if isinstance(given, tuple | list) else padded(given)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Each tensor, with dims of size 1 added until it has {ndim}."
    return function


atleast_1d, atleast_2d, atleast_3d = _at_least(1), _at_least(2), _at_least(3)


def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the dims of size 1, or only those named.

    Args:
        dim: an int or a tuple. A dim of another size stays.

    Example:
        >>> x = torch.ones(1, 3, 1)
        >>> x.squeeze().shape, x.squeeze(-1).shape
        (torch.Size([3]), torch.Size([1, 3]))
    """
    return SQUEEZE(input, dims_to_squeeze((), dim))


def dims_to_squeeze(dims: tuple[Any, ...], dim: Any) -> int | Shape | None:
    """The argument of `squeezed`, from dims given one by one, as a sequence or by keyword."""
    dim = dims[0] if len(dims) == 1 else dims or dim
    return integers(dim) if isinstance(dim, list | tuple) else dim


def _squeeze_method(input: Tensor, *dims: Any, dim: Dims = None, axis: Dims = None) -> Tensor:
    """Drop the dims of size 1, or only those named."""
    if axis is not None:
        dim = respelled("squeeze", {"axis": axis}, dim)
    return SQUEEZE(input, dims_to_squeeze(dims, dim))


def unsqueeze(input: Tensor, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    """Insert a dim of size 1.

    Args:
        dim: where it goes in the result, which is a view.

    Example:
        >>> torch.ones(2, 3).unsqueeze(-1).shape
        torch.Size([2, 3, 1])
    """
    if dim is None or axis is not None:
        dim = one_dim("unsqueeze", {} if axis is None else {"axis": axis}, dim)
    return UNSQUEEZE(input, dim)


class Methods:
    flatten = flatten
    ravel = ravel
    reshape = _reshape_method
    reshape_as = reshape_as
    squeeze = _squeeze_method
    unflatten = unflatten
    unsqueeze = unsqueeze
    view = view
    view_as = view_as
