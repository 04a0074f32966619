"""Utilities for training modules."""

from eagergrad import _lazy
from eagergrad.nn.utils.clip_grad import *

__getattr__ = _lazy.attribute_loader(__name__)
