"""Tensors filled with one value, and the identity matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from eagergrad._autograd import leaves
from eagergrad._autograd.op import Op, sparse_rules
from eagergrad._autograd.primitives import FULL
from eagergrad._autograd.sharding import shard_like
from eagergrad._backend import numbers, promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation.arguments import FactoryOptions, Request, shape_of
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.pointwise.scalars import check_fits, constant

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "empty", "empty_like", "empty_permuted", "empty_strided", "eye", "full", "full_like", "ones", "ones_like",
    "scalar_tensor", "zeros", "zeros_like",
]  # fmt: skip

EYE = Op("eye", lambda *, shape, dtype, device: jnp.eye(shape[0], shape[1], dtype=dtype._numpy))


def _number(name: str, value: Any) -> tuple[type, Any]:
    if isinstance(value, TensorBase):
        value = constant(value, name, "fill_value").item()
    number = numbers.normalize(value)
    if number is None:
        raise TypeError(f"{name}(): argument 'fill_value' must be Number, not {type(value).__name__}")
    return number


def _filled(request: Request, shape: Shape, value: Any, like: Tensor | None = None) -> Tensor:
    check_fits(value, request.dtype)
    strides = request.strides(shape, like)
    return request.finish(FULL(value, shape=shape, dtype=request.dtype, device=request.device, strides=strides))


def _filled_like(name: str, input: Tensor, value: Any, options: FactoryOptions) -> Tensor:
    check_tensors(name, input=input)
    request = Request(name, options, like=input)
    if input.is_sparse and options.get("layout") is None:
        if name not in ("zeros_like", "empty_like"):
            raise NotImplementedError(
                f"{name}() cannot make a sparse tensor. Pass layout=torch.strided for a dense one."
            )
        return request.finish(sparse_rules["zero"](input.detach()).to(request.device, request.dtype))
    result = _filled(request, tuple(input.shape), value, input)
    if result.device is input.device:
        shard_like(result, input)
    return result


def zeros(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor of zeros.

    Args:
        *sizes: the shape, as ints or as one sequence.
        **options: `dtype`, which is float32 by default, `device`, `requires_grad` and `out`.

    Example:
        >>> torch.zeros(1, 3, dtype=torch.int64)
        tensor([[0, 0, 0]])
    """
    return _filled(Request("zeros", options), shape_of("zeros", sizes, size), 0)


def ones(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor of ones. The arguments are those of `zeros`.

    Example:
        >>> torch.ones(1, 3)
        tensor([[1., 1., 1.]])
    """
    return _filled(Request("ones", options), shape_of("ones", sizes, size), 1)


def empty(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor to be filled in. JAX has no uninitialised arrays, so it holds zeros."""
    return _filled(Request("empty", options), shape_of("empty", sizes, size), 0)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """A tensor with one value everywhere, whose type gives the default dtype.

    Args:
        size: the shape, as a sequence.
        **options: those of `zeros`.

    Example:
        >>> torch.full((1, 3), 7)
        tensor([[7, 7, 7]])
    """
    kind, value = _number("full", fill_value)
    return _filled(Request("full", options, promotion.number_dtype(kind)), integers((size,)), value)


def scalar_tensor(s: Number, **options: Unpack[FactoryOptions]) -> Tensor:
    """A 0-dim tensor, of the default floating dtype unless another is given."""
    return _filled(Request("scalar_tensor", options), (), _number("scalar_tensor", s)[1])


def eye(n: int, m: int | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """Ones on the diagonal of an `n` by `m` matrix of zeros.

    Without `m` it is square. The options are those of `zeros`.

    Example:
        >>> torch.eye(2)
        tensor([[1., 0.],
                [0., 1.]])
    """
    request, shape = Request("eye", options), integers((n, n if m is None else m))
    for name, size in zip("nm", shape, strict=True):
        if size < 0:
            raise RuntimeError(f"{name} must be greater or equal to 0, got {size}")
    return request.finish(EYE(shape=shape, dtype=request.dtype, device=request.device))


def _strided(request: Request, shape: Shape, strides: Shape) -> Tensor:
    request.strides(shape)
    if len(shape) != len(strides):
        raise RuntimeError(
            f"dimensionality of sizes ({len(shape)}) must match dimensionality of strides ({len(strides)})"
        )
    if min(strides, default=0) < 0:
        raise RuntimeError(f"Storage size calculation overflowed with sizes={list(shape)} and strides={list(strides)}")
    extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) if all(shape) else 0
    flat = FULL(0, shape=(extent,), dtype=request.dtype, device=request.device, strides=None)
    return request.finish(as_own_base(flat.as_strided(shape, strides)))


def as_own_base(view: Tensor) -> Tensor:
    """A view of a temporary, as a tensor that is no view."""
    tensor = leaves.DETACH(view, shares_version=True)
    tensor._is_alias = False
    return tensor


def empty_strided(size: Sequence[int], stride: Sequence[int], **options: Unpack[FactoryOptions]) -> Tensor:
    """`empty`, with these strides."""
    return _strided(Request("empty_strided", options), integers((size,)), integers((stride,)))


def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Unpack[FactoryOptions]) -> Tensor:
    """`empty`, with its dims stored in this order from the outermost."""
    shape, order = integers((size,)), integers((physical_layout,))
    if len(order) != len(shape):
        raise RuntimeError(f"Number of dimensions in size does not match the length of the physical_layout {order}")
    if not all(0 <= dim < len(shape) for dim in order):
        raise RuntimeError(f"Dimension out of range in the physical_layout {order}")
    if len(set(order)) != len(order):
        raise RuntimeError(f"Duplicate dim not allowed in the physical_layout {order}")
    return _strided(Request("empty_permuted", options), shape, geometry.strides_in_order(shape, order))


def zeros_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """Zeros with the shape, dtype, device and order of dims of `input`.

    Args:
        **options: another `dtype`, `device` or `memory_format`, and `requires_grad`.

    Example:
        >>> torch.zeros_like(torch.tensor([4, 5]))
        tensor([0, 0])
    """
    return _filled_like("zeros_like", input, 0, options)


def ones_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """Ones with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("ones_like", input, 1, options)


def empty_like(input: Tensor, **options: Unpack[FactoryOptions]) -> Tensor:
    """`empty`, with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("empty_like", input, 0, options)


def full_like(input: Tensor, fill_value: Number, **options: Unpack[FactoryOptions]) -> Tensor:
    """`full`, with the shape, dtype, device and order of dims of `input`."""
    return _filled_like("full_like", input, _number("full_like", fill_value)[1], options)


def new_zeros(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]
) -> Tensor:
    """`zeros`, with this tensor's dtype and device."""
    return _filled(Request("new_zeros", options, like=input), shape_of("new_zeros", sizes, size), 0)


def new_ones(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, **options: Unpack[FactoryOptions]
) -> Tensor:
    """`ones`, with this tensor's dtype and device."""
    return _filled(Request("new_ones", options, like=input), shape_of("new_ones", sizes, size), 1)


def new_full(input: Tensor, size: Sequence[int], fill_value: Number, **options: Unpack[FactoryOptions]) -> Tensor:
    """`full`, with this tensor's dtype and device."""
    return _filled(Request("new_full", options, like=input), integers((size,)), _number("new_full", fill_value)[1])


def new_empty_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], **options: Unpack[FactoryOptions]
) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device."""
    return _strided(Request("new_empty_strided", options, like=input), integers((size,)), integers((stride,)))


class Methods:
    new_empty_strided = new_empty_strided
    new_empty = new_zeros = new_zeros
    new_full = new_full
    new_ones = new_ones
