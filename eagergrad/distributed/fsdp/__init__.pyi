# Written by `python -m eagergrad._stubs`. Do not edit.
"""Models whose parameters, gradients and optimiser state are sharded over the ranks."""

from eagergrad import _lazy
from eagergrad.distributed.fsdp._fully_shard import FSDPModule, fully_shard, register_fsdp_forward_method
from eagergrad.distributed.fsdp._unit import MixedPrecisionPolicy

__all__ = ['FSDPModule', 'MixedPrecisionPolicy', 'fully_shard', 'register_fsdp_forward_method']
