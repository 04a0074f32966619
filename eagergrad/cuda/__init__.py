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

device_count, is_available, init = _gpus.device_count, _gpus.is_available, _gpus.init
current_device, set_device, synchronize = _gpus.current_device, _gpus.set_device, _gpus.synchronize

manual_seed, manual_seed_all = _gpus.manual_seed, _gpus.manual_seed_all
seed, seed_all, initial_seed = _gpus.seed, _gpus.seed_all, _gpus.initial_seed
get_rng_state, get_rng_state_all = _gpus.get_rng_state, _gpus.get_rng_state_all
set_rng_state, set_rng_state_all = _gpus.set_rng_state, _gpus.set_rng_state_all

memory_allocated, max_memory_allocated = _memory.memory_allocated, _memory.max_memory_allocated
memory_reserved, max_memory_reserved = _memory.memory_reserved, _memory.max_memory_reserved
memory_stats, memory_summary, mem_get_info = _memory.memory_stats, _memory.memory_summary, _memory.mem_get_info
empty_cache, reset_peak_memory_stats = _gpus.empty_cache, _memory.reset_peak_memory_stats

BFloat16Tensor, HalfTensor = _class_of(_dtypes.bfloat16, True), _class_of(_dtypes.float16, True)
FloatTensor, DoubleTensor = _class_of(_dtypes.float32, True), _class_of(_dtypes.float64, True)
BoolTensor, ByteTensor = _class_of(_dtypes.bool_, True), _class_of(_dtypes.uint8, True)
CharTensor, ShortTensor = _class_of(_dtypes.int8, True), _class_of(_dtypes.int16, True)
IntTensor, LongTensor = _class_of(_dtypes.int32, True), _class_of(_dtypes.int64, True)

_load = _lazy.attribute_loader(__name__)

if _typing.TYPE_CHECKING:
    from eagergrad._core.random import Generator as _Generator

    default_generators: tuple[_Generator, ...]
else:

    def __getattr__(name: str) -> _typing.Any:
        if name == "default_generators":  # counting the GPUs starts them, which an import must not
            return tuple(map(_gpus.generator, range(device_count())))
        return _load(name)
