"""Utilities for training modules."""

from eagergrad import _lazy
from eagergrad.nn.utils.clip_grad import *
from eagergrad.nn.utils.convert_parameters import *
from eagergrad.nn.utils.init import *
from eagergrad.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from eagergrad.nn.utils.weight_norm import remove_weight_norm, weight_norm

__getattr__ = _lazy.attribute_loader(__name__)
