# Written by `python -m eagergrad._stubs`. Do not edit.
"""Collectives among processes, as in `torch.distributed`, on `jax.distributed` and XLA's collectives."""

import os as _os
from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad.distributed._channel import DistBackendError, DistError, DistNetworkError, DistStoreError
from eagergrad.distributed._collectives import *
from eagergrad.distributed._objects import *
from eagergrad.distributed._point_to_point import *
from eagergrad.distributed._process_group import ProcessGroup, Work
from eagergrad.distributed._programs import ReduceOp
from eagergrad.distributed._world import *
from eagergrad.distributed.constants import default_pg_timeout
def is_available() -> bool:
    """True: this package needs nothing beyond JAX."""
def is_gloo_available() -> bool:
    """True: XLA's collectives on CPUs are gloo's."""
def is_nccl_available() -> bool:
    """Whether JAX finds a GPU."""
def is_backend_available(backend: str) -> bool:
    """Whether `init_process_group` can use this backend."""
def is_torchelastic_launched() -> bool:
    """Whether a launcher, such as `eagergrad run --nproc-per-node`, started this process."""
def get_default_backend_for_device(device: _devices.DeviceLike) -> str:
    """The backend of a type of device: gloo for a CPU, and nccl for a GPU."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import checkpoint, constants, device_mesh, distributed_c10d, fsdp, nn, rpc, tensor, utils
    from eagergrad._compat.answers import (
        false as is_mpi_available, false as is_ucc_available, false as is_xccl_available
    )
    from eagergrad.distributed.device_mesh import DeviceMesh, init_device_mesh

__all__ = [
    'Backend', 'DeviceMesh', 'DistBackendError', 'DistError', 'DistNetworkError', 'DistStoreError', 'GroupMember',
    'P2POp', 'ProcessGroup', 'ReduceOp', 'Work', 'all_gather', 'all_gather_into_tensor', 'all_gather_object',
    'all_gather_single', 'all_reduce', 'all_to_all', 'all_to_all_single', 'barrier', 'batch_isend_irecv', 'broadcast',
    'broadcast_object_list', 'checkpoint', 'constants', 'default_pg_timeout', 'destroy_process_group', 'device_mesh',
    'distributed_c10d', 'fsdp', 'gather', 'gather_object', 'get_backend', 'get_default_backend_for_device',
    'get_global_rank', 'get_group_rank', 'get_process_group_ranks', 'get_rank', 'get_world_size', 'group',
    'init_device_mesh', 'init_process_group', 'irecv', 'is_available', 'is_backend_available', 'is_gloo_available',
    'is_initialized', 'is_mpi_available', 'is_nccl_available', 'is_torchelastic_launched', 'is_ucc_available',
    'is_xccl_available', 'isend', 'monitored_barrier', 'new_group', 'nn', 'recv', 'reduce', 'reduce_scatter',
    'reduce_scatter_single', 'reduce_scatter_tensor', 'rpc', 'scatter', 'scatter_object_list', 'send', 'tensor', 'utils'
]
