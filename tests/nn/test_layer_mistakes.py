"""What layers refuse or warn of, and the less usual layers and members, beside PyTorch."""

import importlib
import warnings

import pytest
from side_by_side import matches_pytorch, outcome, sample

# Each takes `nn` and a function that makes ones, and comes with a phrase of its error or warning.
MISTAKES = [
    (lambda nn, x: nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2])(x(1, 4), 5 * x(1).long()), r"should be in \[0, 4\]"),
    (lambda nn, x: nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2])(x(2, 4), x(1).long()), "same size in the batch"),
    (lambda nn, x: nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2])(x(1, 4), x(1, 1).long()), "multi-target"),
    (lambda nn, x: nn.CircularPad1d(1)(x(3)), "expected 2D or 3D input"),
    (lambda nn, x: nn.Container(), "deprecated"),
    (lambda nn, x: nn.ConvTranspose2d(1, 1, 1)(x(1, 1, 2, 2), [2]), "must have 2 or 4 elements"),
    (lambda nn, x: nn.FractionalMaxPool2d(2), "either an output size"),
    (lambda nn, x: nn.FractionalMaxPool3d(0, 2), "greater than 0"),
    (lambda nn, x: nn.GRU(2, 2, proj_size=0), "only supported for LSTM"),
    (lambda nn, x: nn.Hardtanh(min_value=0), "renamed to `min_val`"),
    (lambda nn, x: nn.InstanceNorm1d(2)(x(1, 3, 2)), "does not match num_features"),
    (lambda nn, x: nn.InstanceNorm1d(2).load_state_dict({"running_mean": x(2)}, False), "Unexpected running stats"),
    (lambda nn, x: nn.LinearCrossEntropyLoss(2, 3, weight=x(2)), "expected weight shape"),
    (lambda nn, x: nn.MultiMarginLoss(weight=x(2, 2)), "None or 1D"),
    (lambda nn, x: nn.NLLLoss2d(), "deprecated"),
    (lambda nn, x: nn.ParameterDict({1: x(2)}), "not a string"),
    (lambda nn, x: nn.Sequential().__iadd__([nn.ReLU()]), "only objects of Sequential"),
    (lambda nn, x: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4), 1), "batch_first was not True"),
    (lambda nn, x: nn.Unflatten(0, (1.0, 2)), "type float at pos 0"),
    (lambda nn, x: nn.factory_kwargs({"dtype": None, "factory_kwargs": {"dtype": None}}), "specified twice"),
    (lambda nn, x: nn.utils.clip_grad_norm([], 1), "deprecated"),
    (lambda nn, x: nn.utils.clip_grad_norm_(nn.ReLU().parameters(), 1), "empty generator"),
    (lambda nn, x: nn.utils.parametrizations.spectral_norm(nn.Linear(2, 2), dim=3), "Dimension out of range"),
    (lambda nn, x: nn.utils.spectral_norm(nn.LazyLinear(2)), "uninitialized parameters"),
    (lambda nn, x: nn.utils.stateless.functional_call(nn.ReLU(), {}, x(2)), "deprecated"),
    (lambda nn, x: nn.utils.weight_norm(nn.Linear(2, 2)), "deprecated"),
]


@pytest.mark.parametrize(("mistake", "phrase"), MISTAKES)
@matches_pytorch
def test_a_mistake_is_refused_or_warned_of(torch, mistake, phrase):
    with warnings.catch_warnings(action="error"), pytest.raises(Exception, match=phrase) as caught:
        mistake(torch.nn, torch.ones)
    yield caught.type


def filled(torch, module):
    module.double().load_state_dict({name: sample(torch, *each.shape) for name, each in module.state_dict().items()})
    return module


@pytest.mark.parametrize("rank", [1, 2, 3])
@matches_pytorch
def test_lazy_instance_norms(torch, rank):
    layer = getattr(torch.nn.modules.instancenorm, f"LazyInstanceNorm{rank}d")(dtype=torch.float64)
    yield layer(sample(torch, 2, 3, *[2] * rank)), layer.state_dict(), repr(layer)


@matches_pytorch
def test_a_lazy_linear_layer_checks_its_input_against_its_checkpoint(torch):
    layer = torch.nn.LazyLinear(2)
    layer.load_state_dict(torch.nn.Linear(3, 2).state_dict())
    yield outcome(layer, torch.ones(4)), layer(torch.ones(3)).shape, layer.in_features


@pytest.mark.parametrize("positions", [(), (2,)])
@matches_pytorch
def test_linear_cross_entropy_loss(torch, positions):
    loss = filled(torch, torch.nn.LinearCrossEntropyLoss(3, 4, out_features=positions, bias=True, label_smoothing=0.1))
    result = loss(sample(torch, 5, 3), (sample(torch, 5, *positions) > 0).long())
    yield result, torch.autograd.grad(result, list(loss.parameters())), repr(loss)


@matches_pytorch
def test_merging_attention_masks(torch):
    attention, query, padding = torch.nn.MultiheadAttention(4, 2), torch.ones(2, 3, 4), sample(torch, 2, 3)
    for mask in (None, sample(torch, 3, 3), sample(torch, 4, 3, 3)):
        yield attention.merge_masks(mask, None, query), attention.merge_masks(mask, padding, query)


@matches_pytorch
def test_operators_of_containers(torch):
    chain = same = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Tanh())
    chain *= 2
    table = torch.nn.ParameterDict({"b": torch.ones(1)})
    yield chain is same, repr(chain), list(table.__ror__(table.fromkeys(["c", "a"], torch.ones(1))))


@matches_pytorch
def test_what_libraries_reach_for(torch):
    modules = torch.nn.modules
    for home, name in (("linear", "LazyLinear"), ("conv", "LazyConvTranspose2d"), ("batchnorm", "LazyBatchNorm3d")):
        assert getattr(importlib.import_module(f"{modules.__name__}.{home}"), name) is getattr(torch.nn, name)
    assert isinstance(torch.nn.ZeroPad2d(1), torch.nn.ConstantPad2d)
    layer = modules.conv._ConvTransposeNd(2, 4, (3,), (2,), (0,), (1,), True, (0,), 1, True, "zeros")
    yield layer.weight.shape, layer._output_padding(torch.ones(1, 2, 3), [8], [2], [0], [3], 1)
    rnn = filled(torch, torch.nn.LSTM(2, 3))
    rnn._flat_weights = [getattr(rnn, name) for name in rnn._flat_weights_names]
    yield rnn._flat_weights, modules.utils._list_with_default([None, 2], [1, 5, 6])
