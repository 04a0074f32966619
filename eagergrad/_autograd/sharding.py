"""Tensors whose array is spread over a mesh of devices. XLA chooses the layout of each op's result."""

from __future__ import annotations

from typing import Any

import jax

from eagergrad._backend import devices
from eagergrad._core.tensor import TensorBase


def shard_like(tensor: TensorBase, model: TensorBase) -> None:
    """Lay out a tensor as `model` is, where XLA had no reason to: a gradient, or a factory's result."""
    if tensor.is_sparse or model.is_sparse or tensor._spec.stored.shape != model._spec.stored.shape:
        return
    storage = tensor._storage
    array: Any = devices.laid_out(storage.array, devices.mesh_sharding(model._storage.array))
    if array is not storage.array and not isinstance(array, jax.core.Tracer):
        storage.array, storage.owned = array, False
