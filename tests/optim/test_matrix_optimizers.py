"""Adafactor and Muon, whose rules look at whole matrices."""

import copy

import numpy as np
import pytest
import torch
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


def stepped(torch, name, shapes, options, wrap=lambda step: step):
    params = [sample(torch, *shape, dtype="float32") for shape in shapes]
    optimizer = getattr(torch.optim, name)(params, **options)
    step = wrap(optimizer.step)
    for seed in range(1, 5):
        for param in params:
            param.grad = sample(torch, *param.shape, seed=seed, grad=False, dtype="float32")
        step()
    return params, optimizer


@pytest.mark.parametrize(
    "options",
    [{}, {"lr": 0.9, "beta2_decay": -0.5, "eps": (0.9, 2.0), "d": 1.1, "weight_decay": 0.1, "maximize": True}],
)
@matches_pytorch
def test_adafactor(torch, options):
    params, optimizer = stepped(torch, "Adafactor", [(), (3,), (2, 3), (2, 3, 4)], options)
    yield params, repr(optimizer), [optimizer.state[param] for param in params]


@pytest.mark.parametrize(
    "options",
    [{}, {"nesterov": False, "adjust_lr_fn": "match_rms_adamw", "ns_steps": 2, "ns_coefficients": (2, -1, 0)}],
)
def test_muon(options):
    runs = [stepped(T, "Muon", [(3, 5), (6, 2)], {"lr": 0.1, **options}) for T in (eg, torch)]
    assert repr(runs[0][1]) == repr(runs[1][1])
    ours, theirs = ([each for param in params for each in (param, *opt.state[param].values())] for params, opt in runs)
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.tolist(), other.tolist(), atol=1e-5)


@pytest.mark.parametrize("name", ["Adafactor", "Muon"])
def test_a_compiled_step_and_a_checkpoint(name):
    (eager,), optimizer = stepped(eg, name, [(3, 5)], {"lr": 0.1})
    (compiled,), _ = stepped(eg, name, [(3, 5)], {"lr": 0.1}, eg.compile(fullgraph=True))
    np.testing.assert_allclose(compiled.tolist(), eager.tolist(), atol=1e-5)
    twin = copy.deepcopy(eager)
    resumed = getattr(eg.optim, name)([twin])
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    twin.grad = eager.grad
    optimizer.step()
    resumed.step()
    np.testing.assert_allclose(twin.tolist(), eager.tolist(), atol=1e-6)


@pytest.mark.parametrize("name", ["Adafactor", "Muon"])
@matches_pytorch
def test_mistakes(torch, name):
    def step(dtype="float64", shape=(2, 2), sparse=False, **options):
        param = sample(torch, *shape, dtype=dtype)
        param.grad = param.detach().to_sparse() if sparse else param.detach().clone()
        getattr(torch.optim, name)([param], **options).step()

    for options in (
        {"lr": -1}, {"weight_decay": -1}, {"momentum": -1}, {"beta2_decay": 1}, {"d": 0.5}, {"eps": (-1, 1), "d": 1},
        {"adjust_lr_fn": "other"}, {"ns_steps": 100}, {"ns_coefficients": (1, 2)}, {"shape": (2,)}, {"sparse": True},
        {"dtype": "complex128"},
    ):  # fmt: skip
        yield outcome(step, **options)
