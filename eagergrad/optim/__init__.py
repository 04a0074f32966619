"""Optimisers, and schedules for their learning rates."""

from eagergrad import _lazy
from eagergrad.optim._adafactor import Adafactor
from eagergrad.optim._muon import Muon
from eagergrad.optim.adadelta import Adadelta
from eagergrad.optim.adagrad import Adagrad
from eagergrad.optim.adam import Adam
from eagergrad.optim.adamax import Adamax
from eagergrad.optim.adamw import AdamW
from eagergrad.optim.asgd import ASGD
from eagergrad.optim.lbfgs import LBFGS
from eagergrad.optim.nadam import NAdam
from eagergrad.optim.optimizer import Optimizer
from eagergrad.optim.radam import RAdam
from eagergrad.optim.rmsprop import RMSprop
from eagergrad.optim.rprop import Rprop
from eagergrad.optim.sgd import SGD
from eagergrad.optim.sparse_adam import SparseAdam

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Muon", "NAdam", "Optimizer",
    "RAdam", "RMSprop", "Rprop", "SparseAdam", "lr_scheduler", "swa_utils", "swap_in_optimizer_params_and_state",
]  # fmt: skip

# Pickles name a class by its module, and these two have no public one of their own.
Adafactor.__module__ = Muon.__module__ = __name__

_lazy.attach(globals(), {"swap_in_optimizer_params_and_state": "eagergrad.optim._stateless"})
