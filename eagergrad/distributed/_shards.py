"""Between the part of a tensor that one rank holds, and the `jax.Array` that spans all the ranks."""

from __future__ import annotations

from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from eagergrad import Tensor
from eagergrad._backend import devices
from eagergrad._backend.scopes import x64
from eagergrad._core import host
from eagergrad._core.tensor import wrap
from eagergrad.distributed._process_group import ProcessGroup, tensor_of
from eagergrad.distributed._programs import AXIS

# For each JAX mesh of ranks, the `DeviceMesh` that it stands for.
device_meshes: dict[Any, Any] = {}


def sharding_over(device_mesh: Any, dim: int | None) -> NamedSharding:
    """Split along `dim`, or with None replicated."""
    if device_mesh.ndim != 1:
        raise NotImplementedError("eagergrad lacks tensors that are distributed over a mesh of several dims")
    mesh = device_mesh.get_group()._channel.meshes.get(device_mesh.device_type)
    if mesh is None:
        raise RuntimeError(f"The process group has no connection among devices of type '{device_mesh.device_type}'")
    device_meshes[mesh] = device_mesh
    return NamedSharding(mesh, PartitionSpec() if dim is None else PartitionSpec(*[None] * dim, AXIS))


def is_distributed(tensor: Tensor) -> bool:
    sharding = devices.mesh_sharding(tensor._storage.contents) if tensor._storage.value.flags else None
    return sharding is not None and sharding.mesh in device_meshes


def sharding_of(tensor: Tensor) -> Any:
    return host.logical_array(tensor).sharding


def split_dim(sharding: Any) -> int | None:
    return next((dim for dim, axes in enumerate(sharding.spec) if axes), None)


def group_of(sharding: Any) -> ProcessGroup:
    return device_meshes[sharding.mesh].get_group()


def _own_device(sharding: Any) -> Any:
    (device,) = sharding.addressable_devices
    return device


def local_part(tensor: Tensor) -> Tensor:
    """It shares the tensor's memory, which therefore can no longer be donated."""
    array = host.export(tensor)
    return tensor_of(array.addressable_data(0), devices.of_array(array.addressable_data(0)))


def assembled(part: Tensor, sharding: Any) -> Tensor:
    """The distributed tensor of which this rank has `part`. Nothing is sent."""
    shape = list(part.shape)
    if (dim := split_dim(sharding)) is not None:
        shape[dim] *= sharding.mesh.size
    with x64(True):
        own = jax.device_put(host.export(part), _own_device(sharding))
        array = jax.make_array_from_single_device_arrays(tuple(shape), sharding, [own])
    return wrap(array, devices.of_array(array))


def split(whole: Tensor, sharding: Any) -> Tensor:
    """A row for each rank, which has its part of `whole`."""
    dim, count = split_dim(sharding), sharding.mesh.size
    if dim is None:
        return whole.expand(count, *whole.shape)
    return whole.unflatten(dim, (count, whole.shape[dim] // count)).movedim(dim, 0)


def joined(rows: Tensor, sharding: Any) -> Tensor:
    """The inverse of `split`, in memory of its own."""
    dim = split_dim(sharding)
    whole = rows[0] if dim is None else rows.movedim(0, dim).flatten(dim, dim + 1)
    return whole.contiguous().clone()


def own_share(whole: Tensor, sharding: Any) -> Tensor:
    """The distributed tensor that has each rank's part of its own `whole`."""
    return assembled(split(whole.detach(), sharding)[group_of(sharding).rank()], sharding)
