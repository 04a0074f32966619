"""Collectives that autograd differentiates."""

from eagergrad import _lazy
from eagergrad.distributed.nn.functional import *

__getattr__ = _lazy.attribute_loader(__name__)
