"""Triangles and diagonals of matrices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.numbers import Number
from eagergrad._core.geometry import wrap_dim
from eagergrad._ops.forms import check_tensors, in_place
from eagergrad._ops.shaping.joining import tensor_list

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["block_diag", "diag", "diag_embed", "diagflat", "tril", "triu"]


def _offsets(rows: int, columns: int) -> jax.Array:
    """The diagonal that each element of a matrix lies on."""
    return jnp.arange(columns, dtype=jnp.int32) - jnp.arange(rows, dtype=jnp.int32)[:, None]


def _triangle(name: str, keeps: Callable[[Any, Any], jax.Array]) -> Op:
    def forward(x: jax.Array, diagonal: jax.Array) -> jax.Array:
        if x.ndim < 2:
            raise RuntimeError(f"{name}: input tensor must have at least 2 dimensions")
        return jnp.where(keeps(_offsets(*x.shape[-2:]).astype(jnp.int64), diagonal), x, jnp.zeros_like(x))

    return Op(name, forward, grads={"x": lambda grad, diagonal: forward(grad, diagonal)})


def _diagonal(x: jax.Array, offset: int, dim1: int = 0, dim2: int = 1) -> jax.Array:
    matrices = jnp.moveaxis(x, (dim1, dim2), (-2, -1))
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(matrices.shape[-2] - row, matrices.shape[-1] - column), 0)
    steps = jnp.arange(length, dtype=jnp.int32)
    return matrices[..., row + steps, column + steps]


def _diag_embed(x: jax.Array, *, offset: int, dim1: int, dim2: int) -> jax.Array:
    if x.ndim == 0:
        raise IndexError("diag_embed: the input must have at least one dimension")
    dims = wrap_dim(dim1, x.ndim + 1), wrap_dim(dim2, x.ndim + 1)
    if dims[0] == dims[1]:
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    size = x.shape[-1] + abs(offset)
    return jnp.moveaxis(_on_diagonal(x, size, size, offset), (-2, -1), dims)


def _on_diagonal(x: jax.Array, rows: int, columns: int, offset: int) -> jax.Array:
    """Matrices of zeros with `x` on one diagonal."""
    before = min(max(offset, 0), columns)
    by_column = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, columns - before - x.shape[-1])])
    return jnp.where(_offsets(rows, columns) == offset, by_column[..., None, :], jnp.zeros((), x.dtype))


def _main_diagonal(x: jax.Array, wrap: bool) -> jax.Array:
    coordinates = [lax.broadcasted_iota(jnp.int32, x.shape, axis) for axis in range(x.ndim)]
    if wrap and x.ndim == 2:  # a tall matrix starts again after one blank row
        coordinates[0] %= x.shape[1] + 1
    return jnp.stack([each == coordinates[0] for each in coordinates[1:]]).all(0)


def _fill_diagonal(x: jax.Array, value: jax.Array, *, wrap: bool) -> jax.Array:
    if x.ndim < 2:
        raise RuntimeError("fill_diagonal_: dimensions must larger than 1")
    if x.ndim > 2 and len(set(x.shape)) > 1:
        raise RuntimeError("fill_diagonal_: all dimensions of input must be of equal length")
    if value.ndim:
        raise TypeError("fill_diagonal_(): argument 'fill_value' must be Number, not Tensor")
    return jnp.where(_main_diagonal(x, wrap), cast(value, x.dtype), x)


def _blocks(xs: Sequence[Any]) -> list[tuple[slice, slice]]:
    blocks, top, left = [], 0, 0
    for position, x in enumerate(xs):
        if x.ndim > 2:
            raise RuntimeError(
                "torch.block_diag: Input tensors must have 2 or fewer dimensions. "
                f"Input {position} has {x.ndim} dimensions"
            )
        rows, columns = (1, 1, *x.shape)[-2:]
        blocks.append((slice(top, top + rows), slice(left, left + columns)))
        top, left = top + rows, left + columns
    return blocks


def _block_diag(*xs: jax.Array) -> jax.Array:
    if not xs:
        return jnp.zeros((1, 0), promotion.result_dtype(())._numpy)
    spans = [columns for _, columns in _blocks(xs)]
    margins = [((0, 0), (span.start, spans[-1].stop - span.stop)) for span in spans]
    return jnp.concatenate([jnp.pad(jnp.atleast_2d(x), margin) for x, margin in zip(xs, margins, strict=True)])


def _block_diag_grads(grad: jax.Array, xs_like: Sequence[Any]) -> list[jax.Array]:
    return [grad[block].reshape(x.shape) for block, x in zip(_blocks(xs_like), xs_like, strict=True)]


def _as_matrices(name: str, participants: Sequence[promotion.Participant], options: Any) -> Any:
    return promotion.result_dtype([each._replace(rank=promotion.DIMENSIONED) for each in participants])


TRIL, TRIU = _triangle("tril", operator.le), _triangle("triu", operator.ge)
DIAG_EMBED = Op(
    "diag_embed", _diag_embed, grads={"x": lambda grad, offset, dim1, dim2: _diagonal(grad, offset, dim1, dim2)}
)
DIAGONAL_COPY = Op(
    "diag",
    lambda x, *, offset: _diagonal(x, offset),
    grads={"x": lambda grad, x_like, offset: _on_diagonal(grad, x_like.shape[0], x_like.shape[1], offset)},
    node="DiagonalBackward0_copy",
)
FILL_DIAGONAL = Op(
    "fill_diagonal",
    _fill_diagonal,
    grads={
        "x": lambda grad, wrap: jnp.where(_main_diagonal(grad, wrap), 0, grad),
        "value": lambda grad, wrap: jnp.where(_main_diagonal(grad, wrap), grad, 0),
    },
)
BLOCK_DIAG = Op("block_diag", _block_diag, grads={"xs": _block_diag_grads}, promote=_as_matrices, widen=False)


def tril(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Zero everything above a diagonal of the last two dims.

    Args:
        diagonal: the last one to keep. 0 is the main diagonal, and positive ones lie above it.

    Example:
        >>> torch.tril(torch.ones(2, 3))
        tensor([[1., 0., 0.],
                [1., 1., 0.]])
    """
    check_tensors("tril", input=input)
    return TRIL(input, operator.index(diagonal), out=out)


def triu(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Zero everything below a diagonal of the last two dims.

    Args:
        diagonal: the first one to keep. 0 is the main diagonal, and positive ones lie above it.

    Example:
        >>> torch.triu(torch.ones(2, 3), diagonal=1)
        tensor([[0., 1., 1.],
                [0., 0., 1.]])
    """
    check_tensors("triu", input=input)
    return TRIU(input, operator.index(diagonal), out=out)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices of zeros with the input's last dim on a diagonal."""
    check_tensors("diag_embed", input=input)
    return DIAG_EMBED(input, offset=operator.index(offset), dim1=dim1, dim2=dim2)


def diag(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """A copy of a matrix's diagonal, or a matrix with a vector on its diagonal."""
    check_tensors("diag", input=input)
    if input.ndim == 1:
        return DIAG_EMBED(input, offset=operator.index(diagonal), dim1=-2, dim2=-1, out=out)
    if input.ndim != 2:
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got {input.ndim}D")
    return DIAGONAL_COPY(input, offset=operator.index(diagonal), out=out)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix with the flattened input on a diagonal."""
    check_tensors("diagflat", input=input)
    return diag(input.reshape(-1), offset)


def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the elements whose indices are all equal. With `wrap`, a tall matrix's diagonal repeats."""
    return FILL_DIAGONAL(input, fill_value, wrap=wrap, out=IN_PLACE)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with these scalars, rows and matrices along its diagonal."""
    return BLOCK_DIAG(*tensor_list("block_diag", tensors))


class Methods:
    diag = diag
    diag_embed = diag_embed
    diagflat = diagflat
    fill_diagonal_ = fill_diagonal_
    tril, tril_ = tril, in_place(tril)
    triu, triu_ = triu, in_place(triu)
