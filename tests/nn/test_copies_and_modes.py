"""Ordinary programs around modules, in which a difference would raise no error."""

import copy
import io

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_a_deep_copy_of_a_parameter_has_only_its_values(torch):
    flat = torch.arange(4.0)
    first, second = torch.nn.Parameter(flat[1:]), torch.nn.Parameter(flat[:2], requires_grad=False)
    first.grad, first.note = torch.ones(3), "dropped"
    twin, tied, other = copy.deepcopy([first, first, second])
    twin.data.zero_()
    yield twin is tied, type(twin).__name__, twin.grad, hasattr(twin, "note"), twin.storage_offset(), other, first


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_batch_norm_differentiates_by_the_statistics_that_it_used(compiled):
    def gradients(trains_in_between):
        norm, x = eg.nn.BatchNorm1d(3).double(), sample(eg, 4, 3)
        output = (eg.compile(norm, fullgraph=True) if compiled else norm).eval()(x)
        if trains_in_between:
            norm.train()(sample(eg, 4, 3, seed=1) * 9 + 5)
        return [each.tolist() for each in eg.autograd.grad(output.square().sum(), (x, *norm.parameters()))]

    assert gradients(True) == gradients(False)


@matches_pytorch
def test_a_lazy_parameter_refuses_to_act_as_an_empty_tensor(torch):
    layer = torch.nn.LazyLinear(2)
    weight = layer.weight
    yield outcome(weight.numel), outcome(torch.nn.init.normal_, weight), outcome(weight.sum)
    yield outcome(lambda: weight * 2) in (ValueError, TypeError)
    file = io.BytesIO()
    torch.save(layer.state_dict(), file)
    twin = copy.deepcopy(layer.double())
    twin.load_state_dict(layer.state_dict())
    optimizer = torch.optim.SGD(twin.parameters())
    twin(torch.ones(3, dtype=torch.float64)).sum().backward()
    optimizer.step()
    yield twin.weight.numel(), twin.weight.grad, torch.nn.parameter.is_lazy(layer.weight)


@matches_pytorch
def test_an_adaptive_softmax_leaves_unused_clusters_without_a_gradient(torch):
    layer = torch.nn.AdaptiveLogSoftmaxWithLoss(4, 7, [2, 5], 2.0)
    layer(torch.ones(2, 4), torch.tensor([0, 3])).loss.backward()
    yield [parameter.grad is None for parameter in layer.parameters()]


@matches_pytorch
def test_unpadding_leaves_its_argument_batch_first(torch):
    padded = sample(torch, 3, 2) * 1
    yield torch.nn.utils.rnn.unpad_sequence(padded, torch.tensor([3, 1])), padded
