"""Sums, means and maxima over bags of embeddings."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.value_checks import require
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import REAL, label
from eagergrad._ops.nn.embedding import embedding, padding_row

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["embedding_bag"]


def _bags(indices: jax.Array, offsets: jax.Array | None, padding_idx: int | None, closed: bool) -> tuple[Any, int]:
    """Each lookup's bag, and the number of bags. A lookup that belongs to none gets that number."""
    places = jnp.arange(indices.size, dtype=jnp.int32)
    if offsets is None:
        count, bags = len(indices), places // max(indices.shape[1], 1)
    else:
        if offsets.dtype not in (jnp.int64, jnp.int32):
            raise RuntimeError(f"Expected 'offsets' to have scalar type Long or Int; but got {label(offsets)} instead")
        if closed and not offsets.size:
            raise RuntimeError("include_last_offset: number of offsets should be at least 1")
        require(offsets[:1] == 0, RuntimeError, "offsets[0] has to be 0, but got {}", offsets[:1])
        message = f"offsets[-1] can not be greater than input's length {indices.size} but got offsets[-1] of {{}}"
        require(offsets[-1:] <= indices.size, RuntimeError, message, offsets[-1:])
        require(offsets[1:] >= offsets[:-1], RuntimeError, "offsets must not decrease, but got {}", offsets[1:])
        count = len(offsets) - closed
        bags = jnp.zeros_like(places).at[offsets[1:]].add(1, mode="drop").cumsum(dtype=jnp.int32)
    return (bags if padding_idx is None else jnp.where(indices.ravel() == padding_idx, count, bags)), count


def _of_bag(values: jax.Array, bags: jax.Array) -> jax.Array:
    """Each lookup's row of a table with one for each bag, or zeros if it is in none."""
    return jnp.pad(values, ((0, 1), (0, 0))).at[bags].get(mode="clip")


def _shares(rows: jax.Array, bags: jax.Array, count: int, mode: str) -> jax.Array:
    """How much of each element of each row its bag takes."""
    if mode == "max":
        rows, places = lax.stop_gradient(rows), jnp.arange(len(rows), dtype=jnp.int32)[:, None]
        is_largest = (rows == _of_bag(jax.ops.segment_max(rows, bags, count), bags)) | jnp.isnan(rows)
        first = jax.ops.segment_min(jnp.where(is_largest, places, len(rows)), bags, count)
        return (places == _of_bag(first, bags)).astype(rows.dtype)
    ones = jnp.ones((len(rows), 1), rows.dtype)
    return ones if mode == "sum" else 1 / jnp.maximum(_of_bag(jax.ops.segment_sum(ones, bags, count), bags), 1)


def _pool(
    rows: jax.Array, scales: Any, indices: jax.Array, offsets: Any, *, mode: str, padding_idx: int | None, closed: bool
) -> tuple[jax.Array, jax.Array, jax.Array]:
    bags, count = _bags(indices, offsets, padding_idx, closed)
    rows = rows.reshape(indices.size, rows.shape[-1])
    shares = _shares(rows, bags, count, mode)
    terms = jnp.where(shares == 0, 0, rows) * (shares if scales is None else scales.reshape(indices.size, 1))
    return jax.ops.segment_sum(terms, bags, count), bags, shares


def _rows_grad(grad: jax.Array, rows_like: Any, scales: Any, bags: jax.Array, shares: jax.Array) -> jax.Array:
    factors = shares if scales is None else scales.reshape(len(bags), 1)
    return jnp.where(shares == 0, 0, _of_bag(grad, bags) * factors).reshape(rows_like.shape)


EMBEDDING_BAG = Op(
    "embedding_bag",
    _pool,
    grads={
        "rows": _rows_grad,
        "scales": lambda grad, rows, bags: (_of_bag(grad, bags).reshape(rows.shape) * rows).sum(-1),
    },
    residuals=("bags", "shares"),
    constants=("bags", "shares"),
    promote=REAL,
    exact=("indices", "offsets"),
)


def _check_bags(input: Tensor, weight: Tensor, offsets: Tensor | None) -> None:
    if weight.ndim != 2:
        raise ValueError(f"weight has to be a 2D Tensor, but got Tensor of dimension {weight.ndim}")
    if input.ndim not in (1, 2):
        raise ValueError(f"input has to be 1D or 2D Tensor, but got Tensor of dimension {input.ndim}")
    if input.ndim == 2 and offsets is not None:
        raise ValueError("if input is 2D, then offsets has to be None: each row is a bag")
    if input.ndim == 1 and (offsets is None or offsets.ndim != 1):
        raise ValueError("offsets has to be a 1D Tensor when input is 1D")


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of the embeddings in each row of `input`, or in each stretch between `offsets`."""
    check_tensors("embedding_bag", input=input, weight=weight)
    if weight.dtype is dtypes.int64 and input.dtype.is_floating_point:
        warnings.warn(
            "Argument order of nn.functional.embedding_bag was changed: pass input first.", stacklevel=caller_level()
        )
        input, weight = weight, input
    _check_bags(input, weight, offsets)
    if mode not in ("sum", "mean", "max"):
        raise ValueError("mode has to be one of sum, mean or max")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError(f"max mode does not support {'sparse weights' if sparse else 'scaling the gradient'}")
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(
            f"embedding_bag: If per_sample_weights ({per_sample_weights.shape}) is not None, then it must have the "
            f"same shape as the input ({input.shape})"
        )
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError(f"embedding_bag: per_sample_weights is only supported for mode='sum', not '{mode}'")
    try:
        padding_idx = padding_row(padding_idx, weight)
        rows = embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    except AssertionError:  # PyTorch's `embedding_bag` raises other classes than its `embedding`
        raise RuntimeError(f"padding_idx must be within the number of embeddings, but got {padding_idx}") from None
    except IndexError as error:
        raise RuntimeError(f"embedding_bag: {error}, which is not in the valid range [0, {len(weight)})") from None
    options = {"mode": mode, "padding_idx": padding_idx, "closed": bool(include_last_offset)}
    return EMBEDDING_BAG(rows, per_sample_weights, input, offsets, **options)
