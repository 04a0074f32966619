# Written by `python -m eagergrad._stubs`. Do not edit.
"""The NVIDIA or AMD GPUs that JAX finds."""

from eagergrad import _lazy
from eagergrad._backend import dtypes as _dtypes
from eagergrad._runtime.executable import OutOfMemoryError
from eagergrad._tensor.legacy import class_of as _class_of
from eagergrad.cuda._devices import *
from eagergrad.cuda._devices import gpus as _gpus
device_count, is_available, synchronize = (_gpus.device_count, _gpus.is_available, _gpus.synchronize)
current_device, set_device = (_gpus.current_device, _gpus.set_device)
manual_seed = manual_seed_all = _gpus.manual_seed
seed = seed_all = _gpus.seed
memory_allocated, max_memory_allocated = (_gpus.memory_allocated, _gpus.max_memory_allocated)
memory_reserved, max_memory_reserved = (_gpus.memory_reserved, _gpus.max_memory_reserved)
empty_cache, mem_get_info = (_gpus.empty_cache, _gpus.mem_get_info)
reset_peak_memory_stats = _gpus.reset_peak_memory_stats
BFloat16Tensor, HalfTensor = (_class_of(_dtypes.bfloat16, True), _class_of(_dtypes.float16, True))
FloatTensor, DoubleTensor = (_class_of(_dtypes.float32, True), _class_of(_dtypes.float64, True))
BoolTensor, ByteTensor = (_class_of(_dtypes.bool_, True), _class_of(_dtypes.uint8, True))
CharTensor, ShortTensor = (_class_of(_dtypes.int8, True), _class_of(_dtypes.int16, True))
IntTensor, LongTensor = (_class_of(_dtypes.int32, True), _class_of(_dtypes.int64, True))

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import amp, nvtx, random
    from eagergrad._compat.answers import (
        RUNTIME_ERROR as CudaError, hint as ipc_collect, false as is_current_stream_capturing
    )
    from eagergrad.cuda import is_available as is_initialized, reset_peak_memory_stats as reset_max_memory_allocated

__all__ = [
    'BFloat16Tensor', 'BoolTensor', 'ByteTensor', 'CharTensor', 'CudaError', 'DoubleTensor', 'Event', 'FloatTensor',
    'HalfTensor', 'IntTensor', 'LongTensor', 'OutOfMemoryError', 'ShortTensor', 'amp', 'current_device', 'device',
    'device_count', 'empty_cache', 'get_device_capability', 'get_device_name', 'get_device_properties', 'get_rng_state',
    'get_rng_state_all', 'initial_seed', 'ipc_collect', 'is_available', 'is_bf16_supported',
    'is_current_stream_capturing', 'is_initialized', 'manual_seed', 'manual_seed_all', 'max_memory_allocated',
    'max_memory_reserved', 'mem_get_info', 'memory_allocated', 'memory_reserved', 'nvtx', 'random',
    'reset_max_memory_allocated', 'reset_peak_memory_stats', 'seed', 'seed_all', 'set_device', 'set_rng_state',
    'set_rng_state_all', 'synchronize'
]
