# Written by `python -m eagergrad._stubs`. Do not edit.
"""PyTorch's eager autograd, hosted on JAX: `import eagergrad as torch`."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi
from eagergrad import __future__, _lazy, autograd
from eagergrad._autograd.anomaly import is_anomaly_check_nan_enabled, is_anomaly_enabled
from eagergrad._autograd.modes import (
    enable_grad, inference_mode, is_grad_enabled, is_inference_mode_enabled, is_strict, no_grad, set_grad_enabled,
    set_strict
)
from eagergrad._backend.devices import device, get_default_device, set_default_device
from eagergrad._backend.dtypes import (
    bfloat16, complex64, complex128, dtype, finfo, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
    float8_e8m0fnu, float16, float32, float64, iinfo, int8, int16, int32, int64, uint8, uint16, uint32, uint64
)
from eagergrad._backend.dtypes import bool_ as bool
from eagergrad._backend.promotion import can_cast, promote_types
from eagergrad._backend.settings import (
    get_default_dtype, get_float32_matmul_precision, set_default_dtype, set_float32_matmul_precision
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
__version__ = '0.1.0'
half, float, double, cfloat, cdouble = (float16, float32, float64, complex64, complex128)
short, int, long = (int16, int32, int64)
strided, sparse_coo = (layout.strided, layout.sparse_coo)
contiguous_format, preserve_format = (memory_format.contiguous_format, memory_format.preserve_format)
channels_last, channels_last_3d = (memory_format.channels_last, memory_format.channels_last_3d)
newaxis = None

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import (
        accelerator, amp, backends, check, compiler, cpu, cuda, distributed, distributions, fft, func, functional, fx,
        hub, jit, library, linalg, mps, mtia, multiprocessing, nn, onnx, ops, optim, overrides, profiler, quasirandom,
        random, return_types, serialization, signal, sparse, special, storage, testing, torch_version, types, utils,
        version, xpu
    )
    from eagergrad import mm as dsmm, contiguous_format as legacy_contiguous_format
    from eagergrad._bridge.as_jax import as_jax
    from eagergrad._bridge.call_jax import call_jax
    from eagergrad._bridge.dlpack import from_dlpack
    from eagergrad._cli.process import install
    from eagergrad._compat.answers import (
        itself as _VF, false as compiled_with_cxx11_abi, get_device_module, TRUE as has_lapack, FALSE as has_mkl,
        FALSE as has_openmp, TRUE as has_spectral, hint as init_num_threads, false as is_vulkan_available,
        false as set_flush_denormal, FLOAT as sym_float, INT as sym_int, MAX as sym_max, MIN as sym_min, NOT as sym_not,
        SUM as sym_sum, itself as torch
    )
    from eagergrad._compat.helpers import (
        assert_true as _assert, assert_async as _assert_async, check as _check, check_is_size as _check_is_size,
        check_all as _check_tensor_all, check_all_with as _check_tensor_all_with, check_with as _check_with,
        shape_as_tensor as _shape_as_tensor, softmax_gradient as _softmax_backward_data
    )
    from eagergrad._compile import compile
    from eagergrad._native.control import cond, sym_ite, while_loop
    from eagergrad._native.layers import (
        affine_grid_generator, conv_tbc, convolution, grid_sampler_2d, grid_sampler_3d, native_layer_norm,
        norm_except_dim
    )
    from eagergrad._native.losses import (
        binary_cross_entropy_with_logits, cosine_embedding_loss, ctc_loss, hinge_embedding_loss, kl_div,
        margin_ranking_loss, poisson_nll_loss, triplet_margin_loss
    )
    from eagergrad._native.rounding import fake_quantize_per_channel_affine, fake_quantize_per_tensor_affine
    from eagergrad._native.segments import _segment_reduce, segment_reduce
    from eagergrad.amp import GradScaler, autocast
    from eagergrad.amp._state import (
        clear_autocast_cache, get_autocast_cpu_dtype, get_autocast_dtype, get_autocast_gpu_dtype,
        is_autocast_cache_enabled, is_autocast_cpu_enabled, is_autocast_enabled, set_autocast_cache_enabled,
        set_autocast_dtype, set_autocast_enabled
    )
    from eagergrad.backends._runtime import (
        are_deterministic_algorithms_enabled, get_deterministic_debug_mode, get_num_interop_threads, get_num_threads,
        is_deterministic_algorithms_warn_only_enabled, set_deterministic_debug_mode, set_num_interop_threads,
        set_num_threads, use_deterministic_algorithms
    )
    from eagergrad.distributions.dirichlet import _sample_dirichlet
    from eagergrad.distributions.gamma import _standard_gamma
    from eagergrad.func import vmap
    from eagergrad.serialization import load, save
    from eagergrad.storage import (
        BFloat16Storage, BoolStorage, ByteStorage, CharStorage, ComplexDoubleStorage, ComplexFloatStorage,
        DoubleStorage, FloatStorage, HalfStorage, IntStorage, LongStorage, ShortStorage, Storage, from_file
    )
    from eagergrad.utils.dlpack import to_dlpack
_foreach_abs: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_abs_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_acos: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_acos_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_add: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_add_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_addcdiv: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_addcdiv_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_addcmul: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_addcmul_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_asin: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_asin_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_atan: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_atan_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_ceil: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_ceil_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_clamp_max: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_clamp_max_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_clamp_min: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_clamp_min_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_clone: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_copy_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_cos: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_cos_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_cosh: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_cosh_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_div: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_div_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_erf: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_erf_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_erfc: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_erfc_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_exp: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_exp_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_expm1: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_expm1_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_floor: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_floor_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_frac: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_frac_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_lerp: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_lerp_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_lgamma: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_lgamma_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log10: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log10_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log1p: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log1p_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log2: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log2_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_log_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_max: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_maximum: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_maximum_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_minimum: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_minimum_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_mm: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_mul: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_mul_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_neg: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_neg_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_norm: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_pow: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_pow_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_powsum: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_reciprocal: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_reciprocal_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_round: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_round_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_rsqrt: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_rsqrt_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sigmoid: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sigmoid_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sign: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sign_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sin: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sin_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sinh: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sinh_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sqrt: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sqrt_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sub: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_sub_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_tan: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_tan_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_tanh: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_tanh_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_trunc: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_trunc_: _typing.Callable[..., _typing.Sequence[Tensor]]
_foreach_zero_: _typing.Callable[..., _typing.Sequence[Tensor]]
abs_ = Tensor.abs_
acos_ = Tensor.acos_
acosh_ = Tensor.acosh_
addmv_ = Tensor.addmv_
arccos_ = Tensor.arccos_
arccosh_ = Tensor.arccosh_
arcsin_ = Tensor.arcsin_
arcsinh_ = Tensor.arcsinh_
arctan_ = Tensor.arctan_
arctanh_ = Tensor.arctanh_
as_strided_ = Tensor.as_strided_
asin_ = Tensor.asin_
asinh_ = Tensor.asinh_
atan_ = Tensor.atan_
atanh_ = Tensor.atanh_
ceil_ = Tensor.ceil_
clamp_ = Tensor.clamp_
clamp_max_ = Tensor.clamp_max_
clamp_min_ = Tensor.clamp_min_
clip_ = Tensor.clip_
conj_physical_ = Tensor.conj_physical_
cos_ = Tensor.cos_
cosh_ = Tensor.cosh_
deg2rad_ = Tensor.deg2rad_
erf_ = Tensor.erf_
erfc_ = Tensor.erfc_
exp2_ = Tensor.exp2_
exp_ = Tensor.exp_
expm1_ = Tensor.expm1_
fix_ = Tensor.fix_
floor_ = Tensor.floor_
frac_ = Tensor.frac_
gcd_ = Tensor.gcd_
i0_ = Tensor.i0_
index_put_ = Tensor.index_put_
lcm_ = Tensor.lcm_
ldexp_ = Tensor.ldexp_
log10_ = Tensor.log10_
log1p_ = Tensor.log1p_
log2_ = Tensor.log2_
log_ = Tensor.log_
logit_ = Tensor.logit_
nan_to_num_ = Tensor.nan_to_num_
neg_ = Tensor.neg_
negative_ = Tensor.negative_
rad2deg_ = Tensor.rad2deg_
reciprocal_ = Tensor.reciprocal_
relu_ = Tensor.relu_
resize_as_ = Tensor.resize_as_
resize_as_sparse_ = Tensor.resize_as_sparse_
round_ = Tensor.round_
rsqrt_ = Tensor.rsqrt_
sigmoid_ = Tensor.sigmoid_
sin_ = Tensor.sin_
sinc_ = Tensor.sinc_
sinh_ = Tensor.sinh_
sqrt_ = Tensor.sqrt_
square_ = Tensor.square_
tan_ = Tensor.tan_
tanh_ = Tensor.tanh_
trunc_ = Tensor.trunc_
xlogy_ = Tensor.xlogy_

__all__ = [
    'BFloat16Storage', 'BFloat16Tensor', 'BoolStorage', 'BoolTensor', 'ByteStorage', 'ByteTensor', 'CharStorage',
    'CharTensor', 'ComplexDoubleStorage', 'ComplexFloatStorage', 'DoubleStorage', 'DoubleTensor', 'FloatStorage',
    'FloatTensor', 'Generator', 'GradScaler', 'HalfStorage', 'HalfTensor', 'IntStorage', 'IntTensor', 'LongStorage',
    'LongTensor', 'OutOfMemoryError', 'ShortStorage', 'ShortTensor', 'Size', 'Storage', 'Tensor', 'TypedStorage',
    'UntypedStorage', '_VF', '__future__', '__version__', '_assert', '_assert_async', '_check', '_check_is_size',
    '_check_tensor_all', '_check_tensor_all_with', '_check_with', '_foreach_abs', '_foreach_abs_', '_foreach_acos',
    '_foreach_acos_', '_foreach_add', '_foreach_add_', '_foreach_addcdiv', '_foreach_addcdiv_', '_foreach_addcmul',
    '_foreach_addcmul_', '_foreach_asin', '_foreach_asin_', '_foreach_atan', '_foreach_atan_', '_foreach_ceil',
    '_foreach_ceil_', '_foreach_clamp_max', '_foreach_clamp_max_', '_foreach_clamp_min', '_foreach_clamp_min_',
    '_foreach_clone', '_foreach_copy_', '_foreach_cos', '_foreach_cos_', '_foreach_cosh', '_foreach_cosh_',
    '_foreach_div', '_foreach_div_', '_foreach_erf', '_foreach_erf_', '_foreach_erfc', '_foreach_erfc_', '_foreach_exp',
    '_foreach_exp_', '_foreach_expm1', '_foreach_expm1_', '_foreach_floor', '_foreach_floor_', '_foreach_frac',
    '_foreach_frac_', '_foreach_lerp', '_foreach_lerp_', '_foreach_lgamma', '_foreach_lgamma_', '_foreach_log',
    '_foreach_log10', '_foreach_log10_', '_foreach_log1p', '_foreach_log1p_', '_foreach_log2', '_foreach_log2_',
    '_foreach_log_', '_foreach_max', '_foreach_maximum', '_foreach_maximum_', '_foreach_minimum', '_foreach_minimum_',
    '_foreach_mm', '_foreach_mul', '_foreach_mul_', '_foreach_neg', '_foreach_neg_', '_foreach_norm', '_foreach_pow',
    '_foreach_pow_', '_foreach_powsum', '_foreach_reciprocal', '_foreach_reciprocal_', '_foreach_round',
    '_foreach_round_', '_foreach_rsqrt', '_foreach_rsqrt_', '_foreach_sigmoid', '_foreach_sigmoid_', '_foreach_sign',
    '_foreach_sign_', '_foreach_sin', '_foreach_sin_', '_foreach_sinh', '_foreach_sinh_', '_foreach_sqrt',
    '_foreach_sqrt_', '_foreach_sub', '_foreach_sub_', '_foreach_tan', '_foreach_tan_', '_foreach_tanh',
    '_foreach_tanh_', '_foreach_trunc', '_foreach_trunc_', '_foreach_zero_', '_sample_dirichlet', '_segment_reduce',
    '_shape_as_tensor', '_softmax_backward_data', '_standard_gamma', 'abs', 'abs_', 'absolute', 'accelerator', 'acos',
    'acos_', 'acosh', 'acosh_', 'adaptive_avg_pool1d', 'adaptive_max_pool1d', 'add', 'addbmm', 'addcdiv', 'addcmul',
    'addmm', 'addmv', 'addmv_', 'addr', 'adjoint', 'affine_grid_generator', 'alias_copy', 'all', 'allclose',
    'alpha_dropout', 'alpha_dropout_', 'amax', 'amin', 'aminmax', 'amp', 'angle', 'any', 'arange', 'arccos', 'arccos_',
    'arccosh', 'arccosh_', 'arcsin', 'arcsin_', 'arcsinh', 'arcsinh_', 'arctan', 'arctan2', 'arctan_', 'arctanh',
    'arctanh_', 'are_deterministic_algorithms_enabled', 'argmax', 'argmin', 'argsort', 'argwhere', 'as_jax',
    'as_strided', 'as_strided_', 'as_strided_copy', 'as_strided_scatter', 'as_tensor', 'asarray', 'asin', 'asin_',
    'asinh', 'asinh_', 'atan', 'atan2', 'atan_', 'atanh', 'atanh_', 'atleast_1d', 'atleast_2d', 'atleast_3d',
    'autocast', 'autograd', 'avg_pool1d', 'backends', 'baddbmm', 'bartlett_window', 'batch_norm', 'bernoulli',
    'bfloat16', 'bilinear', 'binary_cross_entropy_with_logits', 'bincount', 'binomial', 'bitwise_and',
    'bitwise_left_shift', 'bitwise_not', 'bitwise_or', 'bitwise_right_shift', 'bitwise_xor', 'blackman_window',
    'block_diag', 'bmm', 'bool', 'broadcast_shapes', 'broadcast_tensors', 'broadcast_to', 'bucketize', 'call_jax',
    'can_cast', 'cartesian_prod', 'cat', 'cdist', 'cdouble', 'ceil', 'ceil_', 'celu', 'celu_', 'cfloat', 'chain_matmul',
    'channel_shuffle', 'channels_last', 'channels_last_3d', 'check', 'cholesky', 'cholesky_inverse', 'cholesky_solve',
    'chunk', 'clamp', 'clamp_', 'clamp_max', 'clamp_max_', 'clamp_min', 'clamp_min_', 'clear_autocast_cache', 'clip',
    'clip_', 'clone', 'column_stack', 'combinations', 'compile', 'compiled_with_cxx11_abi', 'compiler', 'complex',
    'complex128', 'complex64', 'concat', 'concatenate', 'cond', 'conj', 'conj_physical', 'conj_physical_',
    'constant_pad_nd', 'contiguous_format', 'conv1d', 'conv2d', 'conv3d', 'conv_tbc', 'conv_transpose1d',
    'conv_transpose2d', 'conv_transpose3d', 'convolution', 'copysign', 'corrcoef', 'cos', 'cos_', 'cosh', 'cosh_',
    'cosine_embedding_loss', 'cosine_similarity', 'count_nonzero', 'cov', 'cpu', 'cross', 'ctc_loss', 'cuda', 'cummax',
    'cummin', 'cumprod', 'cumsum', 'cumulative_trapezoid', 'default_generator', 'deg2rad', 'deg2rad_', 'det', 'detach',
    'detach_', 'detach_copy', 'device', 'diag', 'diag_embed', 'diagflat', 'diagonal', 'diagonal_copy',
    'diagonal_scatter', 'diff', 'digamma', 'dist', 'distributed', 'distributions', 'div', 'divide', 'dot', 'double',
    'dropout', 'dropout_', 'dsmm', 'dsplit', 'dstack', 'dtype', 'e', 'einsum', 'embedding', 'embedding_renorm_',
    'empty', 'empty_like', 'empty_permuted', 'empty_strided', 'enable_grad', 'eq', 'equal', 'erf', 'erf_', 'erfc',
    'erfc_', 'erfinv', 'exp', 'exp2', 'exp2_', 'exp_', 'expand_copy', 'expm1', 'expm1_', 'eye',
    'fake_quantize_per_channel_affine', 'fake_quantize_per_tensor_affine', 'feature_alpha_dropout',
    'feature_alpha_dropout_', 'feature_dropout', 'feature_dropout_', 'fft', 'fill', 'fill_', 'finfo', 'fix', 'fix_',
    'flatten', 'flip', 'fliplr', 'flipud', 'float', 'float16', 'float32', 'float64', 'float8_e4m3fn', 'float8_e4m3fnuz',
    'float8_e5m2', 'float8_e5m2fnuz', 'float8_e8m0fnu', 'float_power', 'floor', 'floor_', 'floor_divide', 'fmax',
    'fmin', 'fmod', 'frac', 'frac_', 'frexp', 'frobenius_norm', 'from_dlpack', 'from_file', 'from_jax', 'from_numpy',
    'frombuffer', 'full', 'full_like', 'func', 'functional', 'fx', 'gather', 'gcd', 'gcd_', 'ge', 'geqrf', 'ger',
    'get_autocast_cpu_dtype', 'get_autocast_dtype', 'get_autocast_gpu_dtype', 'get_default_device', 'get_default_dtype',
    'get_deterministic_debug_mode', 'get_device', 'get_device_module', 'get_float32_matmul_precision',
    'get_num_interop_threads', 'get_num_threads', 'get_rng_state', 'gradient', 'greater', 'greater_equal',
    'grid_sampler', 'grid_sampler_2d', 'grid_sampler_3d', 'group_norm', 'gru', 'gru_cell', 'gt', 'half',
    'hamming_window', 'hann_window', 'hardshrink', 'has_lapack', 'has_mkl', 'has_openmp', 'has_spectral', 'hash_tensor',
    'heaviside', 'hinge_embedding_loss', 'histc', 'histogram', 'histogramdd', 'hsplit', 'hstack', 'hub', 'hypot', 'i0',
    'i0_', 'igamma', 'igammac', 'iinfo', 'imag', 'index_add', 'index_copy', 'index_fill', 'index_put', 'index_put_',
    'index_reduce', 'index_select', 'inf', 'inference_mode', 'init_num_threads', 'initial_seed', 'inner', 'install',
    'instance_norm', 'int', 'int16', 'int32', 'int64', 'int8', 'inverse', 'is_anomaly_check_nan_enabled',
    'is_anomaly_enabled', 'is_autocast_cache_enabled', 'is_autocast_cpu_enabled', 'is_autocast_enabled', 'is_complex',
    'is_conj', 'is_deterministic_algorithms_warn_only_enabled', 'is_floating_point', 'is_grad_enabled', 'is_inference',
    'is_inference_mode_enabled', 'is_neg', 'is_nonzero', 'is_same_size', 'is_signed', 'is_storage', 'is_strict',
    'is_tensor', 'is_vulkan_available', 'is_warn_always_enabled', 'isclose', 'isfinite', 'isin', 'isinf', 'isnan',
    'isneginf', 'isposinf', 'isreal', 'istft', 'jit', 'kaiser_window', 'kl_div', 'kron', 'kthvalue', 'layer_norm',
    'layout', 'lcm', 'lcm_', 'ldexp', 'ldexp_', 'le', 'legacy_contiguous_format', 'lerp', 'less', 'less_equal',
    'lgamma', 'library', 'linalg', 'linspace', 'load', 'log', 'log10', 'log10_', 'log1p', 'log1p_', 'log2', 'log2_',
    'log_', 'log_softmax', 'logaddexp', 'logaddexp2', 'logcumsumexp', 'logdet', 'logical_and', 'logical_not',
    'logical_or', 'logical_xor', 'logit', 'logit_', 'logspace', 'logsumexp', 'long', 'lstm', 'lstm_cell', 'lt', 'lu',
    'lu_solve', 'lu_unpack', 'manual_seed', 'margin_ranking_loss', 'masked_fill', 'masked_scatter', 'masked_select',
    'matmul', 'matrix_exp', 'matrix_power', 'max', 'max_pool1d', 'max_pool1d_with_indices', 'max_pool2d', 'max_pool3d',
    'maximum', 'mean', 'median', 'memory_format', 'meshgrid', 'min', 'minimum', 'mm', 'mode', 'moveaxis', 'movedim',
    'mps', 'msort', 'mtia', 'mul', 'multinomial', 'multiply', 'multiprocessing', 'mv', 'mvlgamma', 'nan', 'nan_to_num',
    'nan_to_num_', 'nanmean', 'nanmedian', 'nanquantile', 'nansum', 'narrow', 'narrow_copy', 'native_channel_shuffle',
    'native_layer_norm', 'ne', 'neg', 'neg_', 'negative', 'negative_', 'newaxis', 'nextafter', 'nn', 'no_grad',
    'nonzero', 'nonzero_static', 'norm', 'norm_except_dim', 'normal', 'not_equal', 'nuclear_norm', 'numel', 'ones',
    'ones_like', 'onnx', 'ops', 'optim', 'orgqr', 'ormqr', 'outer', 'overrides', 'pairwise_distance', 'pca_lowrank',
    'pdist', 'permute', 'permute_copy', 'pi', 'pinverse', 'pixel_shuffle', 'pixel_unshuffle', 'poisson',
    'poisson_nll_loss', 'polar', 'polygamma', 'positive', 'pow', 'prelu', 'preserve_format', 'prod', 'profiler',
    'promote_types', 'put', 'qr', 'quantile', 'quasirandom', 'rad2deg', 'rad2deg_', 'rand', 'rand_like', 'randint',
    'randint_like', 'randn', 'randn_like', 'random', 'randperm', 'range', 'ravel', 'real', 'reciprocal', 'reciprocal_',
    'relu', 'relu_', 'remainder', 'renorm', 'repeat_interleave', 'reshape', 'resize_as_', 'resize_as_sparse_',
    'resolve_conj', 'resolve_neg', 'result_type', 'return_types', 'rms_norm', 'rnn_relu', 'rnn_relu_cell', 'rnn_tanh',
    'rnn_tanh_cell', 'roll', 'rot90', 'round', 'round_', 'row_stack', 'rrelu', 'rrelu_', 'rsqrt', 'rsqrt_', 'rsub',
    'save', 'scalar_tensor', 'scatter', 'scatter_add', 'scatter_reduce', 'searchsorted', 'seed', 'segment_reduce',
    'select', 'select_copy', 'select_scatter', 'selu', 'selu_', 'serialization', 'set_autocast_cache_enabled',
    'set_autocast_dtype', 'set_autocast_enabled', 'set_default_device', 'set_default_dtype', 'set_default_tensor_type',
    'set_deterministic_debug_mode', 'set_float32_matmul_precision', 'set_flush_denormal', 'set_grad_enabled',
    'set_num_interop_threads', 'set_num_threads', 'set_printoptions', 'set_rng_state', 'set_strict', 'set_warn_always',
    'sgn', 'short', 'sigmoid', 'sigmoid_', 'sign', 'signal', 'signbit', 'sin', 'sin_', 'sinc', 'sinc_', 'sinh', 'sinh_',
    'slice_copy', 'slice_scatter', 'slogdet', 'softmax', 'sort', 'sparse', 'sparse_coo', 'sparse_coo_tensor', 'special',
    'split', 'split_copy', 'split_with_sizes', 'split_with_sizes_copy', 'sqrt', 'sqrt_', 'square', 'square_', 'squeeze',
    'squeeze_copy', 'stack', 'std', 'std_mean', 'stft', 'storage', 'strided', 'sub', 'subtract', 'sum', 'svd',
    'svd_lowrank', 'swapaxes', 'swapdims', 'sym_float', 'sym_int', 'sym_ite', 'sym_max', 'sym_min', 'sym_not',
    'sym_sum', 't', 't_copy', 'take', 'take_along_dim', 'tan', 'tan_', 'tanh', 'tanh_', 'tensor', 'tensor_split',
    'tensordot', 'testing', 'threshold', 'threshold_', 'tile', 'to_dlpack', 'topk', 'torch', 'torch_version', 'trace',
    'transpose', 'transpose_copy', 'trapezoid', 'trapz', 'triangular_solve', 'tril', 'tril_indices',
    'triplet_margin_loss', 'triu', 'triu_indices', 'true_divide', 'trunc', 'trunc_', 'typename', 'types', 'uint16',
    'uint32', 'uint64', 'uint8', 'unbind', 'unbind_copy', 'unflatten', 'unfold_copy', 'unique', 'unique_consecutive',
    'unravel_index', 'unsafe_chunk', 'unsafe_split', 'unsafe_split_with_sizes', 'unsqueeze', 'unsqueeze_copy',
    'use_deterministic_algorithms', 'utils', 'vander', 'var', 'var_mean', 'vdot', 'version', 'view_as_complex',
    'view_as_complex_copy', 'view_as_real', 'view_as_real_copy', 'view_copy', 'vmap', 'vsplit', 'vstack', 'where',
    'while_loop', 'xlogy', 'xlogy_', 'xpu', 'zero_', 'zeros', 'zeros_like'
]
