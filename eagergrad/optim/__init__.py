"""Optimisers, and schedules for their learning rates."""

from eagergrad import _lazy
from eagergrad.optim.adam import Adam
from eagergrad.optim.adamw import AdamW
from eagergrad.optim.optimizer import Optimizer
from eagergrad.optim.sgd import SGD

__getattr__ = _lazy.attribute_loader(__name__)
