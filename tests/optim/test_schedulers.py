import copy
import warnings

import numpy as np
import pytest
import torch
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

SCHEDULES = {
    "lambda": lambda S, o: S.LambdaLR(o, [lambda e: 0.9**e, lambda e: 1 / (e + 1)]),
    "multiplicative": lambda S, o: S.MultiplicativeLR(o, lambda e: 0.9),
    "step": lambda S, o: S.StepLR(o, 3, 0.5),
    "multi_step": lambda S, o: S.MultiStepLR(o, [2, 5, 5]),
    "constant": lambda S, o: S.ConstantLR(o),
    "linear": lambda S, o: S.LinearLR(o, 0.1, 0.8, 6),
    "exponential": lambda S, o: S.ExponentialLR(o, 0.8),
    "polynomial": lambda S, o: S.PolynomialLR(o, 9, 2.0),
    "cosine": lambda S, o: S.CosineAnnealingLR(o, 4, 0.001),
    "restarts": lambda S, o: S.CosineAnnealingWarmRestarts(o, 2, 2, 0.001),
    "cyclic": lambda S, o: S.CyclicLR(o, 0.01, [0.1, 0.2], 2, 3, mode="triangular2"),
    "cyclic_exp": lambda S, o: S.CyclicLR(o, 0.01, 0.1, 3, mode="exp_range", gamma=0.9, cycle_momentum=False),
    "one_cycle": lambda S, o: S.OneCycleLR(o, [0.1, 0.2], epochs=2, steps_per_epoch=7),
    "three_phase": lambda S, o: S.OneCycleLR(o, 0.1, 14, anneal_strategy="linear", three_phase=True),
    "sequential": lambda S, o: S.SequentialLR(o, [S.LinearLR(o), S.CosineAnnealingLR(o, 5), S.StepLR(o, 2)], [3, 8]),
    "restarts_first": lambda S, o: S.SequentialLR(o, [S.CosineAnnealingWarmRestarts(o, 2), S.StepLR(o, 2)], [5]),
    "chained": lambda S, o: S.ChainedScheduler([S.ConstantLR(o), S.ExponentialLR(o, 0.9)]),
    "swa": lambda S, o: swa(S).SWALR(o, [0.05, 0.5], 6),
    "swa_linear": lambda S, o: swa(S).SWALR(o, 0.05, 3, "linear"),
    "swa_at_once": lambda S, o: swa(S).SWALR(o, 0.05, 0),
    "plateau": lambda S, o: S.ReduceLROnPlateau(o, patience=1, cooldown=1, factor=0.5, min_lr=[0.02, 0]),
    "plateau_max": lambda S, o: S.ReduceLROnPlateau(o, "max", patience=0, threshold=1.5, threshold_mode="abs"),
}


def swa(schedulers):
    return (torch if schedulers is torch.optim.lr_scheduler else eg).optim.swa_utils


def start(T, name, kind="SGD", lr=0.1):
    groups = [{"params": [T.zeros(1, requires_grad=True)], "lr": rate} for rate in (lr, 0.3)]
    optimizer = getattr(T.optim, kind)(groups)
    return optimizer, SCHEDULES[name](T.optim.lr_scheduler, optimizer)


def follow(optimizer, scheduler, epochs):
    seen = []
    for epoch in epochs:
        momenta = [group.get("betas", [group.get("momentum")])[0] for group in optimizer.param_groups]
        rates = [float(group["lr"]) for group in optimizer.param_groups]
        seen.append([*rates, *map(float, scheduler.get_last_lr()), *momenta])
        optimizer.step()
        scheduler.step(*([abs(epoch - 3)] if hasattr(scheduler, "patience") else []))
    return seen


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_rates_and_momenta_follow_pytorch(name, kind):
    ours, theirs = (follow(*start(T, name, kind), range(14)) for T in (eg, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(("first", "second"), [(eg, torch), (torch, eg)])
@pytest.mark.parametrize("name", SCHEDULES)
def test_the_other_framework_resumes_from_the_state(name, first, second):
    running, resumed = start(first, name), start(second, name)
    follow(*running, range(4))
    for source, target in zip(running, resumed, strict=True):
        target.load_state_dict(copy.deepcopy(source.state_dict()))
    np.testing.assert_allclose(follow(*resumed, range(4, 12)), follow(*running, range(4, 12)), rtol=1e-9, atol=1e-15)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", list(SCHEDULES)[:10])
def test_jumping_to_an_epoch_and_resuming_by_last_epoch(name):
    def run(T):
        optimizer, scheduler = start(T, name)
        seen = []
        for epoch in (7, 2.5 if name == "restarts" else 2, None):
            scheduler.step(epoch)
            seen.append(scheduler.get_last_lr())
        resumed = T.optim.lr_scheduler.CosineAnnealingLR(optimizer, 9, last_epoch=3)
        return seen + [row[:2] for row in follow(optimizer, resumed, range(3))]

    np.testing.assert_allclose(run(eg), run(torch), rtol=1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["sequential", "chained"])
@matches_pytorch
def test_a_combination_can_start_a_sequence(torch, name):
    optimizer, inner = start(torch, name)
    S = torch.optim.lr_scheduler
    yield follow(optimizer, S.SequentialLR(optimizer, [inner, S.StepLR(optimizer, 2)], [6]), range(9))


@pytest.mark.parametrize("last_epoch", [0, 3, 5])
@matches_pytorch
def test_warm_restarts_resume_by_last_epoch(torch, last_epoch):
    optimizer, _ = start(torch, "restarts")
    resumed = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2, 2, last_epoch=last_epoch)
    yield follow(optimizer, resumed, range(8))


def test_a_tensor_rate_is_updated_in_place():
    rate = eg.tensor(0.5)
    follow(*start(eg, "step", lr=rate), range(3))
    assert rate.item() == 0.25


PHRASES = ("has been overridden", "Detected call", "how-to-adjust-learning-rate", "epoch parameter", "`get_last_lr()`")


def complaints(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = outcome(function, *args)
    phrases = {phrase for phrase in PHRASES for each in caught if phrase in str(each.message)}
    return phrases, result if isinstance(result, type) else None


@pytest.mark.parametrize("name", SCHEDULES)
@matches_pytorch
def test_mistakes_are_warned_of(torch, name):
    metric = [1.0] * name.startswith("plateau")
    optimizer, scheduler = start(torch, name)
    yield complaints(scheduler.step, *metric)
    yield complaints(scheduler.step, *metric)
    yield complaints(scheduler.step, *metric, 3)
    yield complaints(scheduler.get_lr)
    optimizer, scheduler = start(torch, name)
    step = optimizer.step
    optimizer.step = lambda: step()
    optimizer.step()
    yield complaints(scheduler.step, *metric)
