"""Each scenario runs on both frameworks, and returns what it saw."""

import copy
import pickle

import numpy as np
import pytest
import torch

import eagergrad as eg

SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def filled(T, module):
    rng = np.random.default_rng(0)
    for tensor in module.state_dict().values():
        tensor.copy_(T.tensor(rng.uniform(0.5, 1, tuple(tensor.shape))))
    return module


def network(T):
    nn, model = T.nn, T.nn.Module()
    model.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    model.scale, model.again = nn.Parameter(T.ones(1)), model.body[0]
    model.register_buffer("scratch", T.zeros(1), persistent=False)
    model.count = nn.Buffer(T.zeros(1, dtype=T.int64))
    model.register_parameter("absent", None)
    model.heads = nn.ModuleDict({"b": nn.ModuleList([nn.Tanh(), nn.Tanh()]), "a": nn.ParameterList([T.ones(2)])})
    model.table = nn.ParameterDict({"w": nn.Parameter(T.ones(1, 2))})
    return filled(T, model)


def error(call):
    with pytest.raises(Exception) as caught:
        call()
    return caught.type


@scenario
def members_and_their_order(T):
    model = network(T)
    walks = (model.named_parameters(), model.named_buffers(), model.named_modules(), model.named_children())
    visited = []
    model.apply(lambda module: visited.append(type(module).__name__))
    state = model.state_dict()
    return [[name for name, _ in walk] for walk in walks], list(state), list(state._metadata), visited, repr(model)


@scenario
def bad_assignments(T):
    model = network(T)
    return [
        error(lambda: setattr(model, "scale", T.ones(1))),
        error(lambda: setattr(model, "body", 3)),
        error(lambda: setattr(model, "scratch", 3)),
        error(lambda: model.register_buffer("a.b", None)),
        error(lambda: model.add_module("scale", T.nn.Tanh())),
        error(lambda: model.get_submodule("body.7")),
        error(lambda: model.to(T.int64)),
        error(lambda: model(1)),
    ]


@scenario
def loading_reports_what_does_not_fit(T):
    model = network(T)
    state = dict(model.state_dict(), extra=T.ones(1))
    del state["body.0.bias"]
    keys = model.load_state_dict(state, strict=False)
    with pytest.raises(RuntimeError) as caught:
        model.load_state_dict(state | {"scale": T.ones(3)})
    return list(keys), str(caught.value)


@scenario
def casting_keeps_parameters_and_their_gradients(T):
    model = network(T)
    weight = model.again.weight
    weight.sum().backward()
    model.to(T.float64)
    return weight is model.body[0].weight, weight.grad, model.state_dict()


@scenario
def copies_keep_ties_and_are_independent(T):
    model = network(T)
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    model.scale.data.zero_()
    return [(twin.again is twin.body[0], twin.scale, type(twin.scale).__name__, repr(twin)) for twin in twins]


@scenario
def containers_are_edited_like_lists(T):
    nn = T.nn
    stack = nn.Sequential(nn.ReLU(), nn.Tanh()) + nn.Sequential(nn.SiLU(), nn.GELU())
    del stack[1]
    stack.insert(0, nn.Mish())
    listed = nn.ModuleList(stack[1:]).extend([nn.ELU()])
    listed[-1] = listed.pop(0)
    return repr(stack), repr(listed), repr(stack[::2] * 2), error(lambda: stack[9])


@scenario
def hooks_see_and_replace_values(T):
    module, x, seen = filled(T, T.nn.Linear(2, 1)), T.ones(1, 2, requires_grad=True), []
    module.register_forward_pre_hook(lambda _, args: args[0] * 2)
    handle = module.register_forward_hook(lambda _, args, output: output + 1)
    module.register_forward_hook(lambda _, args, kwargs, output: seen.append(output), with_kwargs=True, prepend=True)
    module.register_full_backward_pre_hook(lambda _, grads: (grads[0] * 3,))
    module.register_full_backward_hook(lambda _, inputs, outputs: seen.append((inputs, outputs)) or (-inputs[0],))
    y = module(x)
    y.sum().backward()
    handle.remove()
    return y, module(x), x.grad, module.weight.grad, seen


@scenario
def clipping(T):
    results = []
    for order in (2, 1, "inf", 0.5):
        params = [T.zeros(2, requires_grad=True) for _ in range(3)]
        params[0].grad, params[1].grad = T.tensor([3.0, -4.0]), T.tensor([0.5, 12.0])
        results.append((T.nn.utils.clip_grad_norm_(params, 2, order), params[0].grad))
    T.nn.utils.clip_grad_value_(params, 0.1)
    return results, params[1].grad


@scenario
def parameters_as_a_vector(T):
    module = filled(T, T.nn.Linear(2, 2))
    T.nn.utils.vector_to_parameters(T.nn.utils.parameters_to_vector(module.parameters()).flip(0), module.parameters())
    optimizer = T.optim.Adam(module.parameters())
    module(T.ones(2)).sum().backward()
    optimizer.step()
    return module.state_dict()


def normalised(T, wrap, unwrap):
    module = filled(T, wrap(T.nn.ConvTranspose1d(2, 3, 2)))
    x = T.arange(4.0).view(2, 2)
    (module(x) * module(x)).sum().backward()
    trained = copy.deepcopy(module.state_dict()), [each.grad for each in module.parameters()]
    unwrap(module.eval())
    return trained, module.state_dict(), type(module).__name__


@scenario
def normalisation_by_hooks(T):
    utils = T.nn.utils
    whole = normalised(T, lambda module: utils.weight_norm(module, dim=None), utils.remove_weight_norm)
    pairs = (utils.weight_norm, utils.remove_weight_norm), (utils.spectral_norm, utils.remove_spectral_norm)
    return (
        whole,
        [normalised(T, *pair) for pair in pairs],
        utils.spectral_norm(T.nn.Linear(1, 1)).state_dict()._metadata,
    )


@scenario
def normalisation_by_parametrisations(T):
    def unwrap(module):
        T.nn.utils.parametrize.remove_parametrizations(module, "weight")

    ready = T.nn.utils.parametrizations
    older = filled(T, T.nn.utils.weight_norm(T.nn.Linear(2, 2)))
    newer = ready.weight_norm(T.nn.Linear(2, 2))
    newer.load_state_dict(older.state_dict())
    return [normalised(T, wrap, unwrap) for wrap in (ready.weight_norm, ready.spectral_norm)], newer.weight, repr(newer)


@scenario
def a_users_parametrisation(T):
    class Positive(T.nn.Module):
        def forward(self, x):
            return x.exp()

        def right_inverse(self, x):
            return x.log()

    parametrize, module = T.nn.utils.parametrize, filled(T, T.nn.Linear(2, 2))
    weight = module.weight
    parametrize.register_parametrization(module, "weight", Positive())
    before = copy.deepcopy(module)
    module.weight = T.full((2, 2), 3.0)
    with parametrize.cached():
        is_cached = module.weight is module.weight
    refusals = (
        error(lambda: pickle.dumps(module)),
        error(lambda: parametrize.register_parametrization(module, "x", Positive())),
    )
    return weight is module.parametrizations.weight.original, weight, before.weight, is_cached, refusals[1]


@scenario
def a_lazy_layer_trains_with_an_earlier_optimizer(T):
    module = T.nn.Sequential(T.nn.LazyLinear(2), T.nn.LazyBatchNorm1d()).double()
    optimizer = T.optim.SGD(module.parameters(), lr=1)
    x = T.arange(9.0).double().view(3, 3)
    module(x)
    filled(T, module)(x).pow(3).sum().backward()
    optimizer.step()
    return repr(module), module.state_dict()


@scenario
def adaptive_softmax(T):
    module = filled(T, T.nn.AdaptiveLogSoftmaxWithLoss(4, 7, [2, 5], 2.0, head_bias=True))
    x = T.linspace(-1, 1, 12).view(3, 4)
    output, loss = module(x, T.tensor([6, 0, 2]))
    loss.backward()
    refusal = error(lambda: module(x, T.tensor([7, 0, 2])))
    return output, module.log_prob(x), module.predict(x), [each.grad for each in module.parameters()], refusal


@scenario
def averaged_models(T):
    swa, model = T.optim.swa_utils, filled(T, T.nn.BatchNorm1d(2))
    averages = [swa.AveragedModel(model), swa.AveragedModel(model, None, None, swa.get_ema_multi_avg_fn(0.9), True)]
    for _ in range(3):
        for tensor in (model.weight.data, model.running_mean):
            tensor.mul_(2)
        for average in averages:
            average.update_parameters(model)
    swa.update_bn([T.eye(2), 3 * T.eye(2)], averages[0])
    return [average.state_dict() for average in averages]


@scenario
def data_parallel_without_an_accelerator(T):
    wrapped = filled(T, T.nn.DataParallel(T.nn.Linear(2, 1)))
    return wrapped.state_dict(), wrapped(T.ones(2).to(wrapped.module.weight.device))


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert (str(ours.dtype), ours.shape) == (str(theirs.dtype), theirs.shape)
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-4, atol=1e-5)
    elif isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == theirs


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("run", SCENARIOS)
def test_as_in_pytorch(run):
    assert_same(run(eg), run(torch))


def test_several_processes_need_a_process_group():
    with pytest.raises(ValueError, match="Default process group has not been initialized"):
        eg.nn.parallel.DistributedDataParallel(eg.nn.Tanh())
