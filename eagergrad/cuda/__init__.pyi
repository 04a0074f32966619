# Written by `python -m eagergrad._stubs`. Do not edit.
"""The NVIDIA or AMD GPUs that JAX finds."""

import typing as _typing
from eagergrad import _lazy
from eagergrad._backend import dtypes as _dtypes
from eagergrad._runtime.executable import OutOfMemoryError
from eagergrad._tensor.legacy import class_of as _class_of
from eagergrad.backends._streams import StreamContext, set_stream, stream
from eagergrad.cuda._devices import *
from eagergrad.cuda._devices import gpus as _gpus
from eagergrad.cuda._devices import memory as _memory
from eagergrad._core.random import Generator as _Generator
device_count, is_available, init = (_gpus.device_count, _gpus.is_available, _gpus.init)
current_device, set_device, synchronize = (_gpus.current_device, _gpus.set_device, _gpus.synchronize)
manual_seed, manual_seed_all = (_gpus.manual_seed, _gpus.manual_seed_all)
seed, seed_all, initial_seed = (_gpus.seed, _gpus.seed_all, _gpus.initial_seed)
get_rng_state, get_rng_state_all = (_gpus.get_rng_state, _gpus.get_rng_state_all)
set_rng_state, set_rng_state_all = (_gpus.set_rng_state, _gpus.set_rng_state_all)
memory_allocated, max_memory_allocated = (_memory.memory_allocated, _memory.max_memory_allocated)
memory_reserved, max_memory_reserved = (_memory.memory_reserved, _memory.max_memory_reserved)
memory_stats, memory_summary, mem_get_info = (_memory.memory_stats, _memory.memory_summary, _memory.mem_get_info)
empty_cache, reset_peak_memory_stats = (_gpus.empty_cache, _memory.reset_peak_memory_stats)
BFloat16Tensor, HalfTensor = (_class_of(_dtypes.bfloat16, True), _class_of(_dtypes.float16, True))
FloatTensor, DoubleTensor = (_class_of(_dtypes.float32, True), _class_of(_dtypes.float64, True))
BoolTensor, ByteTensor = (_class_of(_dtypes.bool_, True), _class_of(_dtypes.uint8, True))
CharTensor, ShortTensor = (_class_of(_dtypes.int8, True), _class_of(_dtypes.int16, True))
IntTensor, LongTensor = (_class_of(_dtypes.int32, True), _class_of(_dtypes.int64, True))
default_generators: tuple[_Generator, ...]

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import amp, memory, nvtx, random, streams
    from eagergrad._compat.answers import (
        RUNTIME_ERROR as CudaError, hint as ipc_collect, false as is_current_stream_capturing
    )
    from eagergrad.cuda import (
        is_available as is_initialized, max_memory_reserved as max_memory_cached, memory_reserved as memory_cached,
        reset_peak_memory_stats as reset_max_memory_allocated, reset_peak_memory_stats as reset_max_memory_cached
    )

__all__ = [
    'BFloat16Tensor', 'BoolTensor', 'ByteTensor', 'CharTensor', 'CudaError', 'DoubleTensor', 'Event', 'FloatTensor',
    'HalfTensor', 'IntTensor', 'LongTensor', 'OutOfMemoryError', 'ShortTensor', 'Stream', 'StreamContext', 'amp',
    'current_device', 'current_stream', 'default_generators', 'default_stream', 'device', 'device_count', 'device_of',
    'empty_cache', 'get_device_capability', 'get_device_name', 'get_device_properties', 'get_rng_state',
    'get_rng_state_all', 'init', 'initial_seed', 'ipc_collect', 'is_available', 'is_bf16_supported',
    'is_current_stream_capturing', 'is_initialized', 'is_tf32_supported', 'manual_seed', 'manual_seed_all',
    'max_memory_allocated', 'max_memory_cached', 'max_memory_reserved', 'mem_get_info', 'memory', 'memory_allocated',
    'memory_cached', 'memory_reserved', 'memory_stats', 'memory_summary', 'nvtx', 'random',
    'reset_max_memory_allocated', 'reset_max_memory_cached', 'reset_peak_memory_stats', 'seed', 'seed_all',
    'set_device', 'set_rng_state', 'set_rng_state_all', 'set_stream', 'stream', 'streams', 'synchronize'
]
