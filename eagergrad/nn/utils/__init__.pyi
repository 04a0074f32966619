# Written by `python -m eagergrad._stubs`. Do not edit.
"""Utilities for training modules."""

from eagergrad import _lazy
from eagergrad.nn.utils.clip_grad import *
from eagergrad.nn.utils.convert_parameters import *
from eagergrad.nn.utils.init import *
from eagergrad.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from eagergrad.nn.utils.weight_norm import remove_weight_norm, weight_norm

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import (
        clip_grad, convert_parameters, fusion, init, memory_format, parametrizations, parametrize, prune, rnn, stateless
    )
    from eagergrad.nn.utils.fusion import (
        fuse_conv_bn_eval, fuse_conv_bn_weights, fuse_linear_bn_eval, fuse_linear_bn_weights
    )
    from eagergrad.nn.utils.memory_format import (
        convert_conv2d_weight_memory_format, convert_conv3d_weight_memory_format
    )

__all__ = [
    'clip_grad', 'clip_grad_norm', 'clip_grad_norm_', 'clip_grad_value_', 'clip_grads_with_norm_',
    'convert_conv2d_weight_memory_format', 'convert_conv3d_weight_memory_format', 'convert_parameters',
    'fuse_conv_bn_eval', 'fuse_conv_bn_weights', 'fuse_linear_bn_eval', 'fuse_linear_bn_weights', 'fusion',
    'get_total_norm', 'init', 'memory_format', 'parameters_to_vector', 'parametrizations', 'parametrize', 'prune',
    'remove_spectral_norm', 'remove_weight_norm', 'rnn', 'skip_init', 'spectral_norm', 'stateless',
    'vector_to_parameters', 'weight_norm'
]
