import copy
import warnings

import numpy as np
import pytest
import torch

import eagergrad as eg

CONFIGURATIONS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1, "maximize": True}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adam", {"lr": 0.1}),
    ("Adam", {"lr": 0.1, "betas": (0.5, 0.6), "weight_decay": 0.1, "amsgrad": True, "maximize": True}),
    ("AdamW", {"lr": 0.1}),
    ("RMSprop", {}),
    ("RMSprop", {"momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("Adadelta", {"weight_decay": 0.1}),
    ("Adamax", {"lr": 0.1, "weight_decay": 0.1}),
    ("NAdam", {"lr": 0.1, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {"lr": 0.1, "weight_decay": 0.1}),
    ("ASGD", {"lr": 0.1, "t0": 2, "lambd": 0.1, "weight_decay": 0.1}),
    ("Rprop", {}),
]
NAMES = sorted({name for name, _ in CONFIGURATIONS})


def parameters(T, dtypes=(np.float64, np.complex128)):
    values = np.random.default_rng(0).normal(size=(2, 3))
    return [T.tensor(values.astype(dtype), requires_grad=True) for dtype in dtypes]


def take_steps(T, optimizer, steps):
    for step in steps:
        rng = np.random.default_rng(step)
        for param in optimizer.param_groups[0]["params"]:
            grad = rng.normal(size=(2, 3)) + (1j * rng.normal(size=(2, 3)) if param.is_complex() else 0)
            param.grad = T.tensor(grad, dtype=param.dtype)
        optimizer.step()


def assert_same(ours, theirs, rtol=1e-6):
    assert str(ours.dtype) == str(theirs.dtype)
    np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=rtol, atol=1e-9)


@pytest.mark.parametrize(("name", "options"), CONFIGURATIONS)
def test_parameters_and_state_follow_pytorch(name, options):
    ours, theirs = (getattr(T.optim, name)(parameters(T), **options) for T in (eg, torch))
    take_steps(eg, ours, range(8))
    take_steps(torch, theirs, range(8))
    assert repr(ours) == repr(theirs)
    for mine, other in zip(ours.param_groups[0]["params"], theirs.param_groups[0]["params"], strict=True):
        assert_same(mine, other)
        assert list(ours.state[mine]) == list(theirs.state[other])
        for key, value in theirs.state[other].items():
            assert_same(ours.state[mine][key], value)


@pytest.mark.parametrize(("name", "options"), dict(CONFIGURATIONS).items())
def test_a_new_rate_compiles_nothing_and_a_copy_continues_alike(name, options, compilations):
    optimizer = getattr(eg.optim, name)(parameters(eg), **options)
    take_steps(eg, optimizer, range(1))
    optimizer.param_groups[0]["lr"] = 0.0123
    with compilations() as seen:
        take_steps(eg, optimizer, range(1, 3))
    assert seen == []
    params = copy.deepcopy(optimizer.param_groups[0]["params"])
    resumed = getattr(eg.optim, name)(params)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    take_steps(eg, optimizer, range(3, 5))
    take_steps(eg, resumed, range(3, 5))
    for mine, other in zip(params, optimizer.param_groups[0]["params"], strict=True):
        assert_same(mine, other)


@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {}), ("SGD", {"momentum": 0.9}), ("Adagrad", {"lr_decay": 0.1}), ("SparseAdam", {"maximize": True})],
)
def test_sparse_gradients(name, options):
    def run(T):
        (weight,) = parameters(T, [np.float64])
        optimizer = getattr(T.optim, name)([weight], lr=0.1, **options)
        for rows in ([0, 0], [1, 0], [1, 1]):
            optimizer.zero_grad()
            (T.nn.functional.embedding(T.tensor(rows), weight, sparse=True) ** 2).sum().backward()
            optimizer.step()
        return weight

    assert_same(run(eg), run(torch))


@pytest.mark.parametrize("line_search", [None, "strong_wolfe"])
@pytest.mark.parametrize("options", [{}, {"max_iter": 3, "max_eval": 4}, {"history_size": 2, "lr": 0.01}, {"lr": 30}])
def test_lbfgs_evaluates_the_points_that_pytorch_does(line_search, options):
    if line_search is None and options.get("lr") == 30:
        options = {"lr": 0.5}

    def run(T):
        x, y, unused = (T.tensor([value], dtype=T.float64, requires_grad=True) for value in (-1.2, 1.0, 3.0))
        optimizer = T.optim.LBFGS([x, y, unused], line_search_fn=line_search, **{"max_iter": 6, **options})
        points = []

        def closure():
            optimizer.zero_grad()
            points.append((x.item(), y.item()))
            loss = ((1 - x) ** 2 + 10 * (y - x**2) ** 2).sum()
            loss.backward()
            return loss

        points += [(optimizer.step(closure).item(), x.item()) for _ in range(3)]
        return points

    np.testing.assert_allclose(run(eg), run(torch), rtol=1e-6, atol=1e-9)


def test_a_subclass_gets_groups_state_and_hooks():
    class Sign(eg.optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @eg.no_grad()
        def step(self):
            for group in self.param_groups:
                for param in group["params"]:
                    self.state[param]["last"] = param.grad.sign()
                    param.sub_(self.state[param]["last"], alpha=group["lr"])

    a, b = eg.ones(1, requires_grad=True), eg.ones(1, requires_grad=True)
    optimizer, calls = Sign([{"params": [a]}, {"params": b, "lr": 0.25}], lr=0.5), []
    optimizer.register_step_pre_hook(lambda *_: calls.append(a.item()))
    optimizer.register_step_post_hook(lambda *_: calls.append(a.item()))
    (a - b).backward()
    optimizer.step()
    assert (calls, b.item(), optimizer.state_dict()["state"][1]["last"].item()) == ([1, 0.5], 1.25, -1)


@pytest.mark.parametrize("T", [eg, torch])
@pytest.mark.parametrize(("saver", "loader"), [("SGD", "Adam"), ("Adam", "SGD"), ("Adamax", "Adam"), ("Adam", "NAdam")])
def test_the_state_of_another_optimizer_is_refused(T, saver, loader):
    first, second = (getattr(T.optim, name)(parameters(T)) for name in (saver, loader))
    take_steps(T, first, range(1))
    with pytest.raises(KeyError):
        second.load_state_dict(first.state_dict())
        take_steps(T, second, range(1))


def test_an_old_checkpoint_gets_the_options_that_it_ran_with():
    def run(T):
        optimizer = T.optim.Adam(parameters(T), maximize=True)
        take_steps(T, optimizer, range(1))
        saved = copy.deepcopy(optimizer.state_dict())
        saved["state"][0]["step"] = 1
        for name in ("maximize", "foreach", "fused", "capturable", "differentiable", "decoupled_weight_decay"):
            del saved["param_groups"][0][name]
        optimizer.load_state_dict(saved)
        take_steps(T, optimizer, range(1, 3))
        return optimizer.param_groups[0]["params"][0]

    assert_same(run(eg), run(torch))


def test_a_step_between_forward_and_backward_is_caught():
    weight = eg.ones(2, requires_grad=True)
    loss, weight.grad = (weight * weight).sum(), eg.ones(2)
    eg.optim.RMSprop([weight]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("T", [eg, torch])
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *((name, {"lr": -1.0}, "Invalid learning rate") for name in [*NAMES, "LBFGS", "SparseAdam"]),
        ("Adam", {"betas": (0.9, 1.0)}, "Invalid beta parameter at index 1"),
        ("Adam", {"betas": (0, 0.9)}, "both floats or both Tensors"),
        ("Adadelta", {"rho": 2}, "Invalid rho value"),
        ("NAdam", {"momentum_decay": -1}, "Invalid momentum_decay value"),
        ("SGD", {"nesterov": True}, "Nesterov momentum requires"),
    ],
)
def test_bad_options(T, name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(T.optim, name)(parameters(T, [np.float64]), **options)


@pytest.mark.parametrize(("name", "options"), dict(CONFIGURATIONS).items())
def test_a_compiled_step_follows_a_schedule_as_an_eager_one_does(name, options):
    def run(wrap):
        (weight,) = parameters(eg, [np.float64])
        optimizer = getattr(eg.optim, name)([weight], **options)
        scheduler = eg.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

        @wrap
        def step():
            optimizer.zero_grad()
            weight.sin().sum().backward()
            optimizer.step()

        for _ in range(4):
            step()
            scheduler.step()
        return weight

    with warnings.catch_warnings(action="error"):
        assert_same(run(eg.compile(fullgraph=True)), run(lambda step: step))
