"""The optimisers as functions of lists, under one name."""

from __future__ import annotations

from eagergrad import Tensor
from eagergrad.optim._lists import step_lists
from eagergrad.optim.adadelta import adadelta
from eagergrad.optim.adagrad import adagrad
from eagergrad.optim.adam import adam
from eagergrad.optim.adamax import adamax
from eagergrad.optim.adamw import adamw
from eagergrad.optim.asgd import asgd
from eagergrad.optim.nadam import nadam
from eagergrad.optim.radam import radam
from eagergrad.optim.rmsprop import rmsprop
from eagergrad.optim.rprop import rprop
from eagergrad.optim.sgd import sgd
from eagergrad.optim.sparse_adam import SparseAdam

__all__ = [
    "adadelta",
    "adagrad",
    "adam",
    "adamax",
    "adamw",
    "asgd",
    "nadam",
    "radam",
    "rmsprop",
    "rprop",
    "sgd",
    "sparse_adam",
]


def sparse_adam(
    params: list[Tensor], grads: list[Tensor], exp_avgs: list[Tensor], exp_avg_sqs: list[Tensor],
    state_steps: list[int], *, eps: float, beta1: float, beta2: float, lr: float, maximize: bool,
) -> None:  # fmt: skip
    """One step of `SparseAdam`, in place. Unlike the others, it takes counts that already include this step."""
    state = {"step": [step - 1 for step in state_steps], "exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs}
    step_lists(SparseAdam, params, grads, state, lr=lr, betas=(beta1, beta2), eps=eps, maximize=maximize)  # type: ignore[arg-type]
