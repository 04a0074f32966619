"""Read the elements that an index or a mask names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import jax
import numpy as np

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry, host
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.reductions.dims import Axis, one_dim, respelled
from eagergrad._ops.shaping import places
from eagergrad._ops.sparse.gathering import Gather

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["gather", "index_select", "masked_select", "take", "take_along_dim"]


def _gather(x: jax.Array, index: jax.Array, *, dim: int) -> jax.Array:
    axis = wrap_dim(dim, x.ndim)
    if index.size:
        places.check_index_dtype("gather", index)
        places.check_same_rank(index, x, "input")
        if (larger := places.overhang(index, x, axis)) is not None:
            raise RuntimeError(
                f"Size does not match at dimension {larger} expected index {list(index.shape)} to be no larger than "
                f"self {list(x.shape)} apart from dimension {axis}"
            )
        places.check_bounds(x, index, dim, RuntimeError)
    return places.along(x, index, dim).read(x)


def _index_select(x: jax.Array, index: jax.Array, *, dim: int) -> jax.Array:
    places.check_vector_index("index_select", index)
    if x.ndim == 0 and index.size != 1:
        raise RuntimeError(f"index_select(): Index to scalar can have only 1 value, got {index.size} value(s)")
    error = RuntimeError if wrap_dim(dim, x.ndim) == 1 or x.size == 0 else IndexError  # as PyTorch's CPU kernels do
    places.check_bounds(x, index, dim, error, lead="index out of range in self: ")
    selected = places.slices(x, index, dim).read(x)
    return selected if x.ndim else selected.reshape(())


def _take(x: jax.Array, index: jax.Array) -> jax.Array:
    places.check_flat_index("take", x, index)
    return places.flat(x, index).read(x)


def _aligned(x: Any, index: jax.Array, dim: int) -> places.Places:
    """The places of `take_along_dim`, where `x` and `index` broadcast in the other dims."""
    axis = wrap_dim(dim, x.ndim)
    shape = geometry.broadcast_shapes((*x.shape[:axis], 1, *x.shape[axis + 1 :]), index.shape)
    found = places.along(x, jnp.broadcast_to(index, shape if x.ndim else ()), axis)
    key = (jnp.zeros_like(each) if size == 1 else each for each, size in zip(found.key, found.frame, strict=True))
    return found._replace(key=tuple(key))


def _take_along_dim(x: jax.Array, index: jax.Array, *, dim: int) -> jax.Array:
    if x.ndim != index.ndim:
        raise RuntimeError(
            "torch.take_along_dim(): input and indices should have the same number of dimensions, "
            f"but got {x.ndim} dimensions for input, and {index.ndim} dimensions for indices"
        )
    places.check_index_dtype("take_along_dim", index)
    places.check_bounds(x, index, dim, RuntimeError, from_end=True)
    return _aligned(x, index, dim).read(x)


def _masked_select(x: jax.Array, index: jax.Array, *, shape: Shape) -> jax.Array:
    x = jnp.broadcast_to(x, shape)
    return places.flat(x, index).read(x)


GATHER = Op(
    "gather", _gather, grads={"x": lambda grad, x_like, index, dim: places.along(x_like, index, dim).spread(grad)}
)
INDEX_SELECT = Op(
    "index_select",
    _index_select,
    grads={"x": lambda grad, x_like, index, dim: places.slices(x_like, index, dim).spread(grad)},
)
TAKE = Op("take", _take, grads={"x": lambda grad, x_like, index: places.flat(x_like, index).spread(grad)})
TAKE_ALONG_DIM = Op(
    "take_along_dim",
    _take_along_dim,
    grads={"x": lambda grad, x_like, index, dim: _aligned(x_like, index, dim).spread(grad)},
    node="GatherBackward0",
)
MASKED_SELECT = Op(
    "masked_select",
    _masked_select,
    grads={"x": lambda grad, index, shape: places.flat(jax.ShapeDtypeStruct(shape, grad.dtype), index).spread(grad)},
)


def gather(
    input: Tensor,
    dim: int | None = None,
    index: Tensor | None = None,
    *,
    sparse_grad: bool = False,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """For each element of `index`, the input's element at the same position, but at that index along `dim`.

    Shapes:
        `index` has as many dims as `input`, and the result has its shape. For matrices and `dim=1`,
        `result[i, j]` is `input[i, index[i, j]]`. An index out of range raises.

    Example:
        >>> torch.gather(torch.tensor([[1, 2], [3, 4]]), 1, torch.tensor([[1], [0]]))
        tensor([[2],
                [3]])
    """
    check_tensors("gather", input=input, index=index)
    if sparse_grad:
        return deliver(Gather.apply(input, index, one_dim("gather", numpy, dim), GATHER), out, "gather")
    return GATHER(input, index, dim=one_dim("gather", numpy, dim), out=out)


def index_select(
    input: Tensor,
    dim: int | None = None,
    index: Tensor | None = None,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[Axis],
) -> Tensor:
    """The slices at these indices of a dim.

    Shapes:
        `index` is a vector. The result is a copy, with the size of `index` in `dim`.

    Example:
        >>> torch.index_select(torch.tensor([[1, 2, 3]]), 1, torch.tensor([2, 0]))
        tensor([[3, 1]])
    """
    check_tensors("index_select", input=input, index=index)
    return INDEX_SELECT(input, index, dim=one_dim("index_select", numpy, dim), out=out)


def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements at these positions of the flattened input."""
    check_tensors("take", input=input, index=index)
    return TAKE(input, index, out=out)


def take_along_dim(
    input: Tensor, indices: Tensor, dim: int | None = None, *, out: Tensor | None = None, **numpy: Unpack[Axis]
) -> Tensor:
    """`gather` with broadcasting and negative indices. Without a dim, both tensors are flattened."""
    check_tensors("take_along_dim", input=input, indices=indices)
    if respelled("take_along_dim", numpy, dim) is None:
        return GATHER(input.reshape(-1), indices.reshape(-1), dim=0, out=out)
    return TAKE_ALONG_DIM(input, indices, dim=one_dim("take_along_dim", numpy, dim), out=out)


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A vector of the elements where the mask is true. The two broadcast together."""
    check_tensors("masked_select", input=input, mask=mask)
    if mask.dtype is not dtypes.bool_:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    shape = geometry.broadcast_shapes(mask.shape, input.shape)
    index = np.flatnonzero(np.broadcast_to(host.download(mask), shape))
    return MASKED_SELECT(input, host.upload(index, input.device), shape=shape, out=out)


class Methods:
    gather = gather
    index_select = index_select
    masked_select = masked_select
    take = take
    take_along_dim = take_along_dim
