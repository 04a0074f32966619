"""What a sparse tensor is made of, and the dense kernels that work on those parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd import primitives, rules
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion
from eagergrad._backend.namespaces import jnp
from eagergrad._core import host
from eagergrad._core.spec import sparse_spec, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import make, new_counter
from eagergrad._runtime.values import Value

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class SparseStorage(Storage):
    """Two dense tensors without history. `coalesced` says that the indices are sorted and distinct."""

    __slots__ = ("coalesced", "indices", "values")

    def __init__(self, indices: Tensor, values: Tensor, coalesced: bool) -> None:
        super().__init__(Value())
        self.indices, self.values, self.coalesced = indices, values, coalesced


def parts(tensor: Any) -> SparseStorage:
    if not tensor._spec.sparse:
        raise RuntimeError("expected sparse coordinate tensor layout but got Strided")
    return tensor._storage


def assemble(indices: Tensor, values: Tensor, shape: Sequence[int], coalesced: bool) -> Tensor:
    spec = sparse_spec(tensor_type(tuple(shape), values.dtype, values.device))
    return make(SparseStorage(indices, values, coalesced), spec, 0, new_counter())


def _pick(x: jax.Array, indices: jax.Array) -> jax.Array:
    if indices.shape[0] == 0 or indices.shape[1] == 0:
        return jnp.broadcast_to(x if indices.shape[0] == 0 else jnp.zeros((), x.dtype), _picked_shape(x, indices))
    return x[tuple(indices)]


def _picked_shape(x: jax.Array, indices: jax.Array) -> tuple[int, ...]:
    return indices.shape[1], *x.shape[indices.shape[0] :]


def _add_at(x: jax.Array, indices: jax.Array, values: jax.Array) -> jax.Array:
    if indices.shape[0] == 0:
        return x + values.sum(0, dtype=x.dtype)
    if x.dtype == bool:  # JAX scatters no sum of booleans
        return _add_at(x.astype(jnp.int32), indices, values.astype(jnp.int32)) != 0
    return x.at[tuple(indices)].add(values) if values.size else x


PICK = Op(
    "sparse_pick",
    _pick,
    grads={"x": lambda grad, x_like, indices: _add_at(jnp.zeros(x_like.shape, grad.dtype), indices, grad)},
    node="IndexBackward0",
)
ADD_AT = Op(
    "sparse_add_at",
    _add_at,
    grads={"x": rules.passthrough, "values": lambda grad, indices: _pick(grad, indices)},
    promote=promotion.common,
    exact=("indices",),
    node="IndexPutBackward0",
)


def scattered(indices: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    """Zeros of this shape, plus the values at the indices."""
    return ADD_AT(primitives.full(tensor_type(tuple(shape), values.dtype, values.device), 0), indices, values)


def distinct(*index_lists: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The sorted distinct indices among these; and for each list, where in those each of its own lies."""
    columns = [host.download(indices) for indices in index_lists]
    joined = np.concatenate(columns, axis=1)
    if joined.shape[0]:
        found, places = np.unique(joined, axis=1, return_inverse=True)
    else:
        found, places = joined[:, :1], np.zeros(joined.shape[1], np.int64)
    ends = np.cumsum([each.shape[1] for each in columns])[:-1]
    device = index_lists[0].device
    each_list = [host.upload(own.astype(np.int64), device) for own in np.split(places.reshape(1, -1), ends, axis=1)]
    return host.upload(np.array(found, order="C"), device), each_list
