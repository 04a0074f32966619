"""Tensors whose array is spread over a mesh of devices. XLA chooses the layout of each op's result."""

from __future__ import annotations

from eagergrad._backend import devices
from eagergrad._core.tensor import TensorBase, wrap
from eagergrad._runtime.values import IRREGULAR


def shard_like(tensor: TensorBase, model: TensorBase) -> None:
    """Lay out a tensor as `model` is, where XLA had no reason to: a gradient, or a factory's result."""
    if not model._storage.value.flags & IRREGULAR or tensor.is_sparse:
        return
    sharding = devices.mesh_sharding(model._storage.contents)
    if sharding is not None and tensor._spec.stored.shape == model._spec.stored.shape:
        tensor._storage.value = wrap(devices.laid_out(tensor._storage.array, sharding), tensor.device)._storage.value
