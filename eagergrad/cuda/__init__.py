"""The NVIDIA or AMD GPUs that JAX finds."""

from eagergrad import _lazy
from eagergrad._backend import dtypes as _dtypes
from eagergrad._runtime.executable import OutOfMemoryError
from eagergrad._tensor.legacy import class_of as _class_of
from eagergrad.cuda._devices import *
from eagergrad.cuda._devices import gpus as _gpus

device_count, is_available, synchronize = _gpus.device_count, _gpus.is_available, _gpus.synchronize
current_device, set_device = _gpus.current_device, _gpus.set_device
manual_seed = manual_seed_all = _gpus.manual_seed
seed = seed_all = _gpus.seed
memory_allocated, max_memory_allocated = _gpus.memory_allocated, _gpus.max_memory_allocated
memory_reserved, max_memory_reserved = _gpus.memory_reserved, _gpus.max_memory_reserved
empty_cache, mem_get_info = _gpus.empty_cache, _gpus.mem_get_info
reset_peak_memory_stats = _gpus.reset_peak_memory_stats

BFloat16Tensor, HalfTensor = _class_of(_dtypes.bfloat16, True), _class_of(_dtypes.float16, True)
FloatTensor, DoubleTensor = _class_of(_dtypes.float32, True), _class_of(_dtypes.float64, True)
BoolTensor, ByteTensor = _class_of(_dtypes.bool_, True), _class_of(_dtypes.uint8, True)
CharTensor, ShortTensor = _class_of(_dtypes.int8, True), _class_of(_dtypes.int16, True)
IntTensor, LongTensor = _class_of(_dtypes.int32, True), _class_of(_dtypes.int64, True)

_lazy.attach(globals())
