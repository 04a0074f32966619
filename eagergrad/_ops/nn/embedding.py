"""Lookups in a table of vectors, and one-hot codes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import inplace
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.arrays import widened
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.value_checks import require
from eagergrad._core import host
from eagergrad._core.kernel import Kernel
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.arguments import label

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["embedding", "one_hot"]


def check_lookup(weight: Any, indices: jax.Array) -> None:
    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if indices.dtype not in (jnp.int64, jnp.int32):
        raise RuntimeError(
            "Expected tensor for argument #1 'indices' to have one of the following scalar types: Long, Int; "
            f"but got {label(indices)} instead"
        )
    rows = weight.shape[0]
    error = IndexError if rows else RuntimeError
    require((indices >= 0) & (indices < rows), error, f"index out of range in self: {{}} for {rows} rows", indices)


def lookup(weight: jax.Array, indices: jax.Array) -> jax.Array:
    if not weight.size:
        return jnp.zeros((*indices.shape, weight.shape[1]), weight.dtype)
    return weight.at[indices].get(mode="clip")


def _embedding(weight: jax.Array, indices: jax.Array, *, padding_idx: int | None, by_frequency: bool) -> jax.Array:
    check_lookup(weight, indices)
    return lookup(weight, indices)


def embedding_grad(
    grad: jax.Array, weight_like: Any, indices: jax.Array, padding_idx: int | None, by_frequency: bool
) -> jax.Array:
    total = jnp.zeros(weight_like.shape, grad.dtype).at[indices].add(grad)
    if by_frequency:
        total = total / jnp.maximum(jnp.zeros((len(total), 1), grad.dtype).at[indices].add(1), 1)
    return total if padding_idx is None else total.at[padding_idx].set(0)


EMBEDDING = Op(
    "embedding",
    _embedding,
    grads={"weight": embedding_grad},
    kink=Kink(
        "the padding row gets no gradient, and `scale_grad_by_freq` averages where the derivative sums",
        lambda indices, padding_idx, by_frequency: (
            by_frequency | (indices == (-1 if padding_idx is None else padding_idx))
        ),
    ),
)


def _renormed(weight: jax.Array, indices: jax.Array, max_norm: jax.Array, *, norm_type: float) -> jax.Array:
    check_lookup(weight, indices)
    if not jnp.issubdtype(weight.dtype, jnp.inexact):
        raise RuntimeError(f"max_norm: the weight should be either floating point or complex. Got {label(weight)}")
    rows = widened(lookup(weight, indices))
    norms = jnp.linalg.norm(rows, norm_type, axis=-1, keepdims=True)
    limit = jnp.asarray(max_norm, norms.dtype)
    return weight.at[indices].set(jnp.where(norms > limit, rows * (limit / (norms + 1e-7)), rows).astype(weight.dtype))


def _one_hot(labels: jax.Array, *, classes: int) -> jax.Array:
    if labels.dtype != jnp.int64:
        raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor.")
    require(labels >= 0, RuntimeError, "Class values must be non-negative.")
    require(labels < classes, RuntimeError, "Class values must be smaller than num_classes.")
    return (labels[..., None] == jnp.arange(classes, dtype=jnp.int64)).astype(jnp.int64)


_RENORM = Kernel("embedding_renorm_", _renormed)
ONE_HOT = Op("one_hot", _one_hot)


def renorm_rows(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    """Scale down, in place and off the tape, the rows at `indices` whose norm exceeds `max_norm`."""
    inplace.update(_RENORM, [weight], indices, float(max_norm), norm_type=float(norm_type))


def padding_row(padding_idx: int | None, weight: Tensor) -> int | None:
    if padding_idx is None:
        return None
    rows = weight.size(0)
    if not -rows <= padding_idx < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return padding_idx % rows


def sparse_lookup(weight: Tensor, indices: Tensor, padding_idx: int | None, scale_grad_by_freq: bool) -> Tensor:
    from eagergrad._ops.sparse.embedding import sparse_embedding

    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if scale_grad_by_freq:
        raise RuntimeError("embedding_backward: scale_grad_by_freq not supported with sparse gradients")
    return sparse_embedding(weight, indices, padding_idx)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the indices in `input`. With `max_norm`, those rows are first rescaled in place.

    The other arguments are those of `nn.Embedding`.

    Shapes:
        Integers (...) and a `weight` of (rows, features) -> (..., features).

    Example:
        >>> F.embedding(torch.tensor([2, 0]), torch.eye(3))
        tensor([[0., 0., 1.],
                [1., 0., 0.]])
    """
    if not (isinstance(input, TensorBase) and isinstance(weight, TensorBase)):
        check_tensors("embedding", indices=input, weight=weight)
    padding_idx = padding_row(padding_idx, weight)
    if max_norm is not None:
        renorm_rows(weight, input, max_norm, norm_type)
    if sparse:
        return sparse_lookup(weight, input, padding_idx, scale_grad_by_freq)
    return EMBEDDING(weight, input, padding_idx=padding_idx, by_frequency=scale_grad_by_freq)


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dim that is one at each element's value. By default its size is the largest value plus one.

    Shapes:
        int64 (...) -> int64 (..., num_classes).

    Example:
        >>> F.one_hot(torch.tensor([2, 0]), num_classes=4)
        tensor([[0, 0, 1, 0],
                [1, 0, 0, 0]])
    """
    check_tensors("one_hot", input=input)
    if num_classes <= 0 and not input.numel():
        raise RuntimeError("Can not infer total number of classes from empty tensor.")
    if num_classes == -1:
        num_classes = int(host.download(input).max()) + 1
    return ONE_HOT(input, classes=max(num_classes, 0))
