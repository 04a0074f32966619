"""Utilities for training modules."""

from eagergrad import _lazy
from eagergrad.nn.utils.clip_grad import *
from eagergrad.nn.utils.convert_parameters import *
from eagergrad.nn.utils.init import *
from eagergrad.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from eagergrad.nn.utils.weight_norm import remove_weight_norm, weight_norm

_ON_FIRST_USE = {
    "fusion": ("fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"),
    "memory_format": ("convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"),
}

_lazy.attach(globals(), {name: f"{__name__}.{home}" for home, names in _ON_FIRST_USE.items() for name in names})
