# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import (
        NO_GROUP as GroupMember, ReduceOp, NO_GROUP as group, false as is_available, false as is_gloo_available,
        false as is_initialized, false as is_mpi_available, false as is_nccl_available,
        false as is_torchelastic_launched
    )

__all__ = [
    'GroupMember', 'ReduceOp', 'group', 'is_available', 'is_gloo_available', 'is_initialized', 'is_mpi_available',
    'is_nccl_available', 'is_torchelastic_launched'
]
