"""Schedules for learning rates. Their attributes are PyTorch's, so that `state_dict`s pass between the two."""

from eagergrad import _lazy
from eagergrad.optim.lr_scheduler._base import (
    EPOCH_DEPRECATION_WARNING,
    LRScheduler,
    _format_param,
    _LRScheduler,
    _warn_get_lr_called_within_step,
)
from eagergrad.optim.lr_scheduler._combined import ChainedScheduler, SequentialLR
from eagergrad.optim.lr_scheduler._cycles import CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from eagergrad.optim.lr_scheduler._decays import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from eagergrad.optim.lr_scheduler._plateau import ReduceLROnPlateau
from eagergrad.optim.optimizer import Optimizer

# Pickles name a class by its module, which must be the one that PyTorch has too.
for _class in list(globals().values()):
    if isinstance(_class, type) and issubclass(_class, LRScheduler):
        _class.__module__ = __name__

__all__ = [
    "ChainedScheduler", "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "OneCycleLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip

_lazy.attach(globals())
