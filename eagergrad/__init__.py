"""PyTorch's eager autograd, hosted on JAX: `import eagergrad as torch`."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from eagergrad import __future__, _lazy, autograd
from eagergrad._autograd.anomaly import is_anomaly_check_nan_enabled, is_anomaly_enabled
from eagergrad._autograd.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    is_strict,
    no_grad,
    set_grad_enabled,
    set_strict,
)
from eagergrad._backend.devices import device, get_default_device, set_default_device
from eagergrad._backend.dtypes import (
    bfloat16,
    complex64,
    complex128,
    dtype,
    finfo,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
    float8_e8m0fnu,
    float16,
    float32,
    float64,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from eagergrad._backend.dtypes import bool_ as bool
from eagergrad._backend.promotion import can_cast, promote_types
from eagergrad._backend.settings import (
    get_default_dtype,
    get_float32_matmul_precision,
    set_default_dtype,
    set_float32_matmul_precision,
)
from eagergrad._backend.warn_once import *
from eagergrad._core.geometry import Size
from eagergrad._core.layouts import layout, memory_format
from eagergrad._core.random import Generator, default_generator
from eagergrad._native import HOMES as _NATIVE_HOMES
from eagergrad._ops import float8 as _float8
from eagergrad._ops.copying import *
from eagergrad._ops.creation.functions import *
from eagergrad._ops.indexing.functions import *
from eagergrad._ops.linalg.functions import *
from eagergrad._ops.nn.functions import *
from eagergrad._ops.pointwise.functions import *
from eagergrad._ops.reductions.functions import *
from eagergrad._ops.shaping.functions import *
from eagergrad._ops.sparse.conversion import sparse_coo_tensor
from eagergrad._ops.views.functions import *
from eagergrad._overrides.functions import publish as _publish
from eagergrad._runtime.executable import OutOfMemoryError
from eagergrad._tensor import Tensor
from eagergrad._tensor.in_place_functions import NAMES as _IN_PLACE_FUNCTIONS
from eagergrad._tensor.legacy import *
from eagergrad._tensor.printing import *
from eagergrad._tensor.queries import *
from eagergrad._tensor.storages import *

__version__ = "0.1.0"

half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
strided, sparse_coo = layout.strided, layout.sparse_coo
contiguous_format, preserve_format = memory_format.contiguous_format, memory_format.preserve_format
channels_last, channels_last_3d = memory_format.channels_last, memory_format.channels_last_3d
newaxis = None

_publish(globals())

_STORAGES = """BFloat16Storage BoolStorage ByteStorage CharStorage ComplexDoubleStorage ComplexFloatStorage
    DoubleStorage FloatStorage HalfStorage IntStorage LongStorage ShortStorage Storage from_file"""
_AUTOCAST_STATE = """clear_autocast_cache get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype
    is_autocast_cache_enabled is_autocast_cpu_enabled is_autocast_enabled set_autocast_cache_enabled set_autocast_dtype
    set_autocast_enabled"""
_RUNTIME_SETTINGS = """are_deterministic_algorithms_enabled get_deterministic_debug_mode get_num_interop_threads
    get_num_threads is_deterministic_algorithms_warn_only_enabled set_deterministic_debug_mode set_num_interop_threads
    set_num_threads use_deterministic_algorithms"""

# Submodules such as `nn` and `linalg`, and these names, load on first use, which keeps the import quick.
_load_named = _lazy.attribute_loader(
    __name__,
    {
        **dict.fromkeys(_IN_PLACE_FUNCTIONS, "eagergrad._tensor.in_place_functions"),
        "install": "eagergrad._cli.process",
        "as_jax": "eagergrad._bridge.as_jax",
        "call_jax": "eagergrad._bridge.call_jax",
        "compile": "eagergrad._compile",
        "vmap": "eagergrad.func",
        "_sample_dirichlet": "eagergrad.distributions.dirichlet",
        "_standard_gamma": "eagergrad.distributions.gamma",
        "from_dlpack": "eagergrad._bridge.dlpack",
        "to_dlpack": "eagergrad.utils.dlpack",
        **_NATIVE_HOMES,
        "autocast": "eagergrad.amp",
        "GradScaler": "eagergrad.amp",
        **dict.fromkeys(_AUTOCAST_STATE.split(), "eagergrad.amp._state"),
        **dict.fromkeys(_RUNTIME_SETTINGS.split(), "eagergrad.backends._runtime"),
        **dict.fromkeys(_STORAGES.split(), "eagergrad.storage"),
        "load": "eagergrad.serialization",
        "save": "eagergrad.serialization",
    },
)


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("_foreach_"):
        foreach = _importlib.import_module("eagergrad._ops.foreach")
        if hasattr(foreach, name):
            return globals().setdefault(name, getattr(foreach, name))
    return _load_named(name)
