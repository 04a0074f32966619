# Written by `python -m eagergrad._stubs`. Do not edit.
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

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import (
        adadelta, adagrad, adam, adamax, adamw, asgd, lbfgs, lr_scheduler, nadam, optimizer, radam, rmsprop, rprop, sgd,
        sparse_adam, swa_utils
    )
    from eagergrad.optim._stateless import swap_in_optimizer_params_and_state

__all__ = [
    'ASGD', 'Adadelta', 'Adafactor', 'Adagrad', 'Adam', 'AdamW', 'Adamax', 'LBFGS', 'Muon', 'NAdam', 'Optimizer',
    'RAdam', 'RMSprop', 'Rprop', 'SGD', 'SparseAdam', 'adadelta', 'adagrad', 'adam', 'adamax', 'adamw', 'asgd', 'lbfgs',
    'lr_scheduler', 'nadam', 'optimizer', 'radam', 'rmsprop', 'rprop', 'sgd', 'sparse_adam', 'swa_utils',
    'swap_in_optimizer_params_and_state'
]
