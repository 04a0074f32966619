# Written by `python -m eagergrad._stubs`. Do not edit.
"""The module in which PyTorch defines groups and collectives, where libraries also look for them."""

from eagergrad import _lazy, distributed

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import false as is_mpi_available, false as is_xccl_available
    from eagergrad.distributed import (
        Backend, DistBackendError, DistError, DistNetworkError, DistStoreError, GroupMember, P2POp, ProcessGroup,
        ReduceOp, Work, all_gather, all_gather_into_tensor, all_gather_object, all_gather_single, all_reduce,
        all_to_all, all_to_all_single, barrier, batch_isend_irecv, broadcast, broadcast_object_list, checkpoint,
        constants, default_pg_timeout, destroy_process_group, device_mesh, gather, gather_object, get_backend,
        get_default_backend_for_device, get_global_rank, get_group_rank, get_process_group_ranks, get_rank,
        get_world_size, group, init_process_group, irecv, is_available, is_backend_available, is_gloo_available,
        is_initialized, is_nccl_available, is_torchelastic_launched, isend, monitored_barrier, new_group, recv, reduce,
        reduce_scatter, reduce_scatter_single, reduce_scatter_tensor, scatter, scatter_object_list, send, tensor, utils
    )
    from eagergrad.distributed._world import _get_default_group

__all__ = [
    'Backend', 'DistBackendError', 'DistError', 'DistNetworkError', 'DistStoreError', 'GroupMember', 'P2POp',
    'ProcessGroup', 'ReduceOp', 'Work', '_get_default_group', 'all_gather', 'all_gather_into_tensor',
    'all_gather_object', 'all_gather_single', 'all_reduce', 'all_to_all', 'all_to_all_single', 'barrier',
    'batch_isend_irecv', 'broadcast', 'broadcast_object_list', 'checkpoint', 'constants', 'default_pg_timeout',
    'destroy_process_group', 'device_mesh', 'distributed', 'gather', 'gather_object', 'get_backend',
    'get_default_backend_for_device', 'get_global_rank', 'get_group_rank', 'get_process_group_ranks', 'get_rank',
    'get_world_size', 'group', 'init_process_group', 'irecv', 'is_available', 'is_backend_available',
    'is_gloo_available', 'is_initialized', 'is_mpi_available', 'is_nccl_available', 'is_torchelastic_launched',
    'is_xccl_available', 'isend', 'monitored_barrier', 'new_group', 'recv', 'reduce', 'reduce_scatter',
    'reduce_scatter_single', 'reduce_scatter_tensor', 'scatter', 'scatter_object_list', 'send', 'tensor', 'utils'
]
