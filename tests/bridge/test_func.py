"""`func`, side by side with PyTorch's."""

import numpy as np
import pytest
import torch

import eagergrad as eg

CASES = []
case = CASES.append


def data(t, *shape, seed=0, grad=False):
    return t.tensor(np.random.default_rng(seed).standard_normal(shape), requires_grad=grad)


def model_of(t, seed=0):
    model = t.nn.Sequential(t.nn.Linear(3, 2), t.nn.Tanh()).double()
    model.load_state_dict({"0.weight": data(t, 2, 3, seed=seed), "0.bias": data(t, 2, seed=seed)})
    return model


@case
def gradients(t):
    def f(tree, y, unused):
        return (tree["b"] * tree["a"][0].sin() * y).sum(), y * 2

    x = data(t, 3)
    yield t.func.grad(f, (0, 1, -1), has_aux=True)({"b": x, "a": [x]}, x, x)
    yield t.func.grad_and_value(lambda x: x.sin().sum())(data(t, 3, grad=True))
    with t.no_grad():
        yield t.func.grad(lambda x: x.sin().sum())(data(t, 3, grad=True))


@case
def nested_gradients_are_not_confused(t):
    grad, x = t.func.grad, data(t)
    yield grad(grad(grad(t.sin)))(x)
    yield grad(lambda x: x * grad(lambda y: x + y * x)(x))(x)
    w = data(t, grad=True)
    yield t.autograd.grad(grad(lambda x: (x * w).sin())(x), w)


@case
def products(t):
    x, v = data(t, 3), data(t, 3, seed=1)
    out, pull_back = t.func.vjp(lambda a, b: {"y": a * b, "z": a.sin()}, x, v)
    yield out, pull_back({"y": v, "z": x})
    yield t.func.jvp(lambda a: (a.sin(), v * 1), (x,), (v,))
    yield t.func.jvp(t.func.grad(lambda a: a.sin().sum()), (x,), (v,))
    yield t.func.jvp(lambda a: t.func.jvp(t.sin, (a,), (a,))[1], (x,), (v,))


@case
def jacobians(t):
    def f(a, b):
        return (a.sin() * b, a.sum() * b), a * 1

    x, y = data(t, 3), data(t, 1, seed=1)
    yield t.func.jacrev(f, (0, 1), has_aux=True)(x, y)
    yield t.func.jacfwd(f, (0, 1), has_aux=True)(x, y)
    yield t.func.hessian(lambda a: a.sin().prod())(x)
    yield t.func.jacfwd(t.func.jacrev(t.sin))(x)
    yield t.func.grad(lambda a: t.func.jacrev(t.sin, chunk_size=2)(a).sum())(x)


@case
def mapping(t):
    def f(a, tree, scale):
        row = a.clone()
        row[1:] += tree["b"][:2]
        return {"row": row * scale, "constant": t.ones(2)}

    yield t.vmap(f, (1, {"b": 0}, None), {"row": -1, "constant": 0})(data(t, 3, 4), {"b": data(t, 4, 3)}, 2)
    yield t.vmap(t.vmap(t.dot, (0, None)), (None, 0), chunk_size=3)(data(t, 4, 3), data(t, 4, 3, seed=1))
    yield t.vmap(t.sin)(data(t, 0, 3))
    x = data(t, 4, 3)
    yield t.vmap(lambda row: row.mul_(2))(x), x


@case
def gradients_through_mapping(t):
    model, x = model_of(t), data(t, 4, 3, grad=True)
    scaled = model[0].bias * 2  # a captured tensor whose history leads to another
    y = t.vmap(lambda row: model(row) * scaled)(x)
    wanted = [x, *model.parameters()]
    yield y, t.autograd.grad(y.sin().sum(), wanted, retain_graph=True)
    (slope,) = t.autograd.grad(y.sum(), x, create_graph=True)
    yield t.autograd.grad(slope.pow(2).sum(), wanted)
    yield t.autograd.grad(t.vmap(t.func.grad(lambda row: model(row).sum()))(x.detach()).pow(2).sum(), wanted[1:])
    yield t.autograd.grad(t.vmap(t.vmap(lambda each: each * model[0].bias))(x).sin().sum(), [x, wanted[2]])


@case
def per_sample_gradients_and_ensembles(t):
    model, x = model_of(t), data(t, 4, 3)
    params = {name: value.detach() for name, value in model.named_parameters()}
    yield t.vmap(t.func.grad(lambda p, row: t.func.functional_call(model, p, row).sum()), (None, 0))(params, x)
    stacked = t.func.stack_module_state([model_of(t, seed) for seed in (1, 2)])
    y = t.vmap(lambda p, b: t.func.functional_call(model, (p, b), (x,)))(*stacked)
    yield y, t.autograd.grad(y.sum(), list(stacked[0].values()))


@case
def functional_calls(t):
    model = t.nn.Sequential(t.nn.Linear(3, 3, bias=False), t.nn.Linear(3, 3, bias=False), t.nn.BatchNorm1d(3)).double()
    model[1].weight = own = model[0].weight
    given = {"0.weight": data(t, 3, 3), "2.running_mean": t.zeros(3, dtype=t.float64)}
    yield t.func.functional_call(model, given, data(t, 4, 3)), given, model[2].running_mean
    assert model[1].weight is own


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert (tuple(ours.shape), ours.requires_grad) == (tuple(theirs.shape), theirs.requires_grad)
        np.testing.assert_allclose(ours.tolist(), theirs.clone().tolist(), rtol=1e-9, atol=1e-12)
        return
    assert type(ours) is type(theirs)
    for pair in zip(*((each.items() if isinstance(each, dict) else each) for each in (ours, theirs)), strict=True):
        assert pair[0] == pair[1] if isinstance(pair[1], str) else assert_same(*pair) is None


@pytest.mark.parametrize("body", CASES)
def test_matches_pytorch(body):
    assert_same(list(body(eg)), list(body(torch)))


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda t, x: t.func.grad(t.sin)(x), "to return a scalar Tensor"),
        (lambda t, x: t.func.grad(t.sum, 1)(x), "Got argnum=1"),
        (lambda t, x: t.func.grad(t.sum, has_aux=True)(x), "should be a tuple"),
        (lambda t, x: t.func.jvp(t.sin, x, x), "Expected primals to be a tuple"),
        (lambda t, x: t.vmap(t.add)(x, x[:1]), "same size in the mapped dimension"),
        (lambda t, x: t.vmap(t.add)(x, 1), "cannot vmap over non-Tensor"),
        (lambda t, x: t.vmap(t.sin, out_dims=None)(x), "when out_dim is None"),
        (lambda t, x: t.vmap(t.rand_like)(x), "randomness error mode"),
        (lambda t, x: t.vmap(lambda i: x[i[None]])(t.tensor([0, 3])), "out of bounds"),
        (lambda t, x: t.func.functional_call(model_of(t), {}, x, strict=True), "Missing key"),
    ],
)
def test_errors_match_pytorch(call, phrase):
    with pytest.raises(Exception, match=phrase) as theirs:
        call(torch, data(torch, 3))
    with pytest.raises(theirs.type, match=phrase):
        call(eg, data(eg, 3))


def test_vmap_runs_the_function_once_even_for_a_gradient():
    calls, model = [], model_of(eg)
    eg.vmap(lambda row: calls.append(1) or model(row))(data(eg, 4, 3)).sum().backward()
    assert calls == [1] and model[0].weight.grad is not None


@pytest.mark.parametrize("reads_a_value", [False, True])
def test_vmap_randomness(reads_a_value):
    def draw(row):
        return eg.rand(3) + (row.item() if reads_a_value else row)

    same, different = (eg.vmap(draw, randomness=mode)(eg.zeros(2)).tolist() for mode in ("same", "different"))
    assert same[0] == same[1] and different[0] != different[1]
    assert eg.vmap(draw, randomness="same")(eg.zeros(2)).tolist() != same


def test_vmap_refuses_a_write_to_a_tensor_that_is_not_mapped():
    total = eg.zeros(3)
    with pytest.raises(RuntimeError, match="inplace arithmetic"):
        eg.vmap(total.add_)(eg.ones(2, 3))
    assert total.tolist() == [0, 0, 0] and total._version == 0
