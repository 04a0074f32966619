"""Datasets, samplers and the loader that batches them."""

from eagergrad import _lazy
from eagergrad.utils.data.dataloader import *
from eagergrad.utils.data.dataset import *
from eagergrad.utils.data.distributed import *
from eagergrad.utils.data.sampler import *

_lazy.attach(globals())
