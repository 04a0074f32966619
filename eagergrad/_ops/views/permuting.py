"""Views that reorder or broadcast dims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from eagergrad._autograd.views import View
from eagergrad._backend.callers import caller_level
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape, Size, wrap_dim
from eagergrad._core.spec import Window
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.views.reinterpreting import conj
from eagergrad._ops.views.reshaping import ALIAS, keep_dims

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "adjoint",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "moveaxis",
    "movedim",
    "permute",
    "swapaxes",
    "swapdims",
    "t",
    "transpose",
]


def _permuted(window: Window, dims: Shape) -> Window:
    ndim = len(window.shape)
    if len(dims) != ndim:
        raise RuntimeError(
            "permute: number of dimensions in the tensor input does not match the length of the desired ordering of "
            f"dimensions i.e. input.dim() = {ndim} is not equal to len(dims) = {len(dims)}"
        )
    order = [wrap_dim(dim, ndim) for dim in dims]
    if len(set(order)) != ndim:
        raise RuntimeError("permute(): duplicate dims are not allowed.")
    return keep_dims(window, order)


def transposed(window: Window, dim0: int, dim1: int) -> Window:
    ndim = len(window.shape)
    first, second = wrap_dim(dim0, ndim), wrap_dim(dim1, ndim)
    return keep_dims(window, [{first: second, second: first}.get(dim, dim) for dim in range(ndim)])


def matrix_transposed(window: Window) -> Window:
    if len(window.shape) > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {len(window.shape)}D")
    return transposed(window, 0, -1)


def expanded(window: Window, sizes: Shape) -> Window:
    new = len(sizes) - len(window.shape)
    if new < 0:
        raise RuntimeError(
            f"expand({list(window.shape)}, size={list(sizes)}): the number of sizes provided ({len(sizes)}) must be "
            f"greater or equal to the number of dimensions in the tensor ({len(window.shape)})"
        )
    shape, strides = [1] * new + list(window.shape), [0] * new + list(window.strides)
    for dim in reversed(range(len(sizes))):
        if dim < new and window.shape:
            strides[dim] = shape[dim + 1] * strides[dim + 1]
        if sizes[dim] < 0 and dim < new:
            raise RuntimeError(
                f"The expanded size of the tensor ({sizes[dim]}) isn't allowed in a leading, "
                f"non-existing dimension {dim}"
            )
        if sizes[dim] not in (-1, shape[dim]):
            if shape[dim] != 1 or sizes[dim] < 0:
                raise RuntimeError(
                    f"The expanded size of the tensor ({sizes[dim]}) must match the existing size ({shape[dim]}) at "
                    f"non-singleton dimension {dim}.  Target sizes: {list(sizes)}.  Tensor sizes: {list(window.shape)}"
                )
            shape[dim], strides[dim] = sizes[dim], 0
    return window._replace(shape=tuple(shape), strides=tuple(strides))


PERMUTE = View("permute", _permuted)
TRANSPOSE = View("transpose", transposed)
T = View("t", matrix_transposed)
EXPAND = View("expand", expanded)


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A view with the dims in this order.

    Args:
        dims: for each dim of the result, the input's dim that it shows.

    Example:
        >>> torch.permute(torch.ones(32, 24, 3), (2, 0, 1)).shape
        torch.Size([3, 32, 24])
    """
    return PERMUTE(input, integers((dims,)))


def _permute_method(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A view with the dims in this order."""
    return PERMUTE(input, integers(order if dims is None else dims))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dims swapped.

    Example:
        >>> torch.ones(2, 3, 4).transpose(1, 2).shape
        torch.Size([2, 4, 3])
    """
    return TRANSPOSE(input, dim0, dim1)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, under NumPy's name."""
    return TRANSPOSE(input, axis0, axis1)


def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """A view with some dims in new places, and the others in their old order."""
    check_tensors("movedim", input=input)
    if isinstance(source, Sequence) != isinstance(destination, Sequence):
        raise TypeError("movedim() received an invalid combination of arguments: give two ints or two sequences")
    given = {"source": list(integers((source,))), "destination": list(integers((destination,)))}
    if len(given["source"]) != len(given["destination"]):
        raise RuntimeError(
            f"movedim: Invalid source or destination dims: source ({given['source']} dims) should contain the same "
            f"number of dims as destination ({given['destination']} dims)"
        )
    moved, places = ([wrap_dim(dim, input.ndim) for dim in dims] for dims in given.values())
    for name, dims in zip(given, (moved, places), strict=True):
        if len(set(dims)) < len(dims):
            raise RuntimeError(f"movedim: repeated dim in `{name}` ({given[name]})")
    if not input.ndim:
        return ALIAS(input)
    order = [dim for dim in range(input.ndim) if dim not in moved]
    for place, dim in sorted(zip(places, moved, strict=True)):
        order.insert(place, dim)
    return PERMUTE(input, tuple(order))


moveaxis, swapdims = movedim, transpose


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    return T(input)


def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dims of size 1, without copying. -1 keeps a size.

    Extra sizes add leading dims.

    Example:
        >>> torch.tensor([[1], [2]]).expand(-1, 3)
        tensor([[1, 1, 1],
                [2, 2, 2]])
    """
    return EXPAND(input, integers(sizes if size is None else size))


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of another tensor."""
    if not isinstance(other, TensorBase):
        check_tensors("expand_as", other=other)
    return EXPAND(input, tuple(other.shape))


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand`, as a function."""
    return EXPAND(input, integers((size,)))


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    if not all(isinstance(shape, int | Sequence) for shape in shapes):
        raise RuntimeError("Input shapes should be of type ints, a tuple of ints, or a list of ints")
    sizes = [integers((shape,)) for shape in shapes]
    if any(size < 0 for shape in sizes for size in shape):
        raise ValueError("Attempting to broadcast a dimension with negative length!")
    try:
        return Size(geometry.broadcast_shapes(*sizes))
    except RuntimeError as error:
        raise RuntimeError(f"Attempting to broadcast a dimension of mismatching length: {error}") from None


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, expanded to one shape."""
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, TensorBase):
            raise TypeError(f"expected Tensor as element {position} in argument 0, but got {type(tensor).__name__}")
    shape = geometry.broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(tensor if tensor.shape == shape else EXPAND(tensor, shape) for tensor in tensors)


def _reversed(input: Tensor) -> Tensor:
    """A view with the dims reversed."""
    if input.ndim == 0:
        warn_once("Tensor.T is deprecated on 0-D tensors, which have no dims to reverse.", stacklevel=caller_level())
    elif input.ndim != 2:
        warn_once(
            "The use of `x.T` on tensors of dimension other than 2 is deprecated. Use mT.", stacklevel=caller_level()
        )
    return PERMUTE(input, tuple(reversed(range(input.ndim))))


def _last_two_swapped(input: Tensor, name: str) -> Tensor:
    if input.ndim == 1:
        raise RuntimeError(f"tensor.{name} is only supported on matrices or batches of matrices. Got 1-D tensor.")
    if input.ndim == 0:
        warn_once(f"Tensor.{name} is deprecated on 0-D tensors, which have no dims to swap.", stacklevel=caller_level())
        return input
    return TRANSPOSE(input, -2, -1)


def adjoint(input: Tensor) -> Tensor:
    """A conjugated view with the last two dims swapped."""
    check_tensors("adjoint", input=input)
    return conj(_last_two_swapped(input, "adjoint()"))


def _hermitian(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if input.ndim not in (0, 2):
        hint = " For batches of matrices, consider using tensor.mH" if input.ndim > 2 else ""
        raise RuntimeError(f"tensor.H is only supported on matrices (2-D tensors). Got {input.ndim}-D tensor.{hint}")
    return conj(_last_two_swapped(input, "H"))


class Methods:
    H = cast("Tensor", property(_hermitian))
    T = cast("Tensor", property(_reversed))
    mH = cast("Tensor", property(lambda input: conj(_last_two_swapped(input, "mH")), doc="`mT`, conjugated."))
    mT = cast(
        "Tensor", property(lambda input: _last_two_swapped(input, "mT"), doc="A view with the last two dims swapped.")
    )
    adjoint = adjoint
    broadcast_to = expand = expand
    expand_as = expand_as
    moveaxis = movedim = movedim
    permute = _permute_method
    swapaxes = swapaxes
    swapdims = transpose = transpose
    t = t
