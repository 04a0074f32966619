"""Collectives that autograd differentiates."""

from eagergrad import _lazy
from eagergrad.distributed.nn.functional import *

_lazy.attach(globals())
