"""The optimisers as functions of lists."""

import importlib
import inspect

import pytest
from side_by_side import matches_pytorch, outcome, sample

OPTIONS = {
    "lr": 0.1, "rho": 0.9, "eps": 1e-6, "weight_decay": 0.1, "lr_decay": 0.1, "beta1": 0.8, "beta2": 0.9, "lambd": 0.01,
    "t0": 1.0, "alpha": 0.7, "momentum_decay": 0.01, "momentum": 0.5, "dampening": 0.2, "step_size_min": 1e-3,
    "step_size_max": 2.0, "etaminus": 0.5, "etaplus": 1.2, "d": 1.0, "beta2_decay": -0.8, "eps1": 1e-9, "eps2": 1e-3,
    "maximize": True, "amsgrad": True, "centered": True, "nesterov": False,
}  # fmt: skip
ELEMENTWISE = ["adadelta", "adagrad", "adam", "adamax", "adamw", "asgd", "nadam", "radam", "rmsprop", "rprop", "sgd"]


def _function(torch, name, module="_functional"):
    function = getattr(importlib.import_module(f"{torch.__name__}.optim.{module}"), name)
    parameters = inspect.signature(function).parameters
    return function, parameters, {key: value for key, value in OPTIONS.items() if key in parameters}


@pytest.mark.parametrize("name", ELEMENTWISE)
@matches_pytorch
def test_steps(torch, name):
    function, parameters, options = _function(torch, name)
    assert function is _function(torch, name, name)[0]
    yield [(each.name, each.kind, each.default) for each in parameters.values()]
    params = [sample(torch, 2, 3), sample(torch, 4)]

    def start(key, param):
        if key in ("state_steps", "mus", "etas", "mu_products"):
            return torch.tensor(0.0 if key == "state_steps" else 0.5)
        return None if name == "sgd" else torch.full_like(param, 0.25)

    keys = [key for key, each in parameters.items() if each.default is each.empty and key not in options][2:]
    state = [[start(key, param) for param in params] for key in keys]
    for seed in (1, 2, 3):
        with torch.no_grad():
            function(params, [sample(torch, *each.shape, seed=seed, grad=False) for each in params], *state, **options)
    yield params, state, [param.grad for param in params]


@matches_pytorch
def test_adafactor(torch):
    function, _, options = _function(torch, "adafactor", "_adafactor")
    params, grads = ([sample(torch, *shape, seed=seed, grad=False) for shape in ((2, 3), (4,))] for seed in (0, 1))
    zeros = params[0].new_zeros
    state = [zeros(2, 1), None], [zeros(1, 3), None], [None, zeros(4)], [zeros(()), zeros(())]
    function(params, grads, *state, **options)
    yield params, state


@matches_pytorch
def test_sparse_adam(torch):
    function, _, options = _function(torch, "sparse_adam")
    param, steps = sample(torch, 3, 2, grad=False), [1]
    state = [torch.ones_like(param)], [torch.ones_like(param)]
    function([param], [param.tril(-1).to_sparse()], *state, steps, **options)
    yield param, state, steps


@matches_pytorch
def test_grad_mode_and_scaling(torch):
    function, _, options = _function(torch, "sgd")
    start = sample(torch, 3)
    yield outcome(function, [start], [torch.ones_like(start)], [None], **options)
    weight = start.clone()
    function([weight], [start**2], [torch.ones_like(start)], **options)
    yield torch.autograd.grad(weight.sum(), start)
    for found in (1.0, 0.0):
        param, grad, buffer = torch.ones(3, 4).unbind()
        scaling = {"grad_scale": torch.tensor(4.0), "found_inf": torch.tensor(found)}
        yield outcome(function, [param], [grad], [buffer], **scaling, **options)
        function([param], [grad], [buffer], fused=True, **scaling, **options)
        yield param, grad, buffer


@matches_pytorch
def test_counts_must_be_tensors(torch):
    function, _, options = _function(torch, "adagrad")
    with pytest.raises(RuntimeError, match="singleton tensors"):
        function([torch.ones(2)], [torch.ones(2)], [torch.ones(2)], [0], **options)


@matches_pytorch
def test_a_fused_step_does_the_scalers_part(torch):
    param = torch.ones(2)
    optimizer = torch.optim.SGD([param], lr=0.5, fused=True)
    for found in (1.0, 0.0):
        param.grad, optimizer.grad_scale, optimizer.found_inf = torch.ones(2), torch.tensor(4.0), torch.tensor(found)
        optimizer.step()
        yield param, param.grad
