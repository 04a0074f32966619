"""The low-level functions of the top level, and arguments that methods refuse."""

import warnings

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


def with_gradient(torch, result, leaf):
    return result, torch.autograd.grad(result.nan_to_num(0, 0, 0).square().sum(), leaf)


@matches_pytorch
def test_losses_with_numbered_reductions(torch):
    a, b, c = (sample(torch, 3, 4, seed=seed) for seed in range(3))
    signs = torch.tensor([1.0, -1.0, 1.0])
    for reduction in range(3):
        yield torch.binary_cross_entropy_with_logits(a, b.sigmoid(), None, c[0].exp().detach(), reduction)
        yield torch.kl_div(a, b.exp(), reduction), torch.poisson_nll_loss(a, b.exp(), True, True, 1e-8, reduction)
        yield torch.cosine_embedding_loss(a, b, signs, 0.1, reduction)
        yield torch.hinge_embedding_loss(a[:, 0], signs, 2, reduction)
        yield torch.margin_ranking_loss(a[:, 0], b[:, 0], signs, 0.5, reduction)
        yield torch.triplet_margin_loss(a, b, c, 2, 1, 1e-6, True, reduction)
    yield torch.ctc_loss(a.log_softmax(1)[:, None], torch.tensor([[1, 2]]), [3], [2], 0, 2)


@matches_pytorch
def test_low_level_layers(torch):
    x, weight, bias = sample(torch, 2, 2, 4), sample(torch, 2, 2, 3), sample(torch, 2)
    yield [torch.convolution(x, weight, bias, [2], [1], [1], each, [int(each)], 1) for each in (False, True)]
    yield torch.conv_tbc(sample(torch, 4, 2, 2), sample(torch, 3, 2, 2), bias, 1)
    yield [each.detach() for each in torch.native_layer_norm(x, (2, 4), None, None, 1e-5)]
    yield [torch.norm_except_dim(x, 2, dim) for dim in (-1, 0, 1, 2)]
    grid = torch.affine_grid_generator(weight, (2, 1, 2, 2), False)
    yield grid, torch.grid_sampler_2d(x[:, None], grid, 0, 1, False)


@matches_pytorch
def test_fake_quantisation(torch):
    x = sample(torch, 2, 6, dtype="float32")
    yield with_gradient(torch, torch.fake_quantize_per_tensor_affine(x, 0.3, 2, 0, 5), x)
    scale, zero = torch.tensor([0.2, 0.5]), torch.tensor([1, 3], dtype=torch.int32)
    yield with_gradient(torch, torch.fake_quantize_per_channel_affine(x, scale, zero, 0, 0, 4), x)
    yield outcome(torch.fake_quantize_per_tensor_affine, x, 0.3, 9, 0, 5)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min", "prod"])
@matches_pytorch
def test_segment_reduce(torch, reduce):
    x = sample(torch, 5, 2)
    yield with_gradient(torch, torch.segment_reduce(x, reduce, lengths=torch.tensor([2, 0, 3])), x)
    yield torch._segment_reduce(x, reduce, offsets=torch.tensor([1, 3, 3, 4]), initial=0.5)
    yield torch.segment_reduce(x.T, reduce, lengths=torch.tensor([[1, 4], [3, 2]]), axis=1)
    yield outcome(torch.segment_reduce, x, reduce, lengths=torch.tensor([2, 2]))


def test_cond_and_while_loop():
    x = eg.tensor(3.0, requires_grad=True)
    assert eg.autograd.grad(eg.cond(x < 0, eg.sin, eg.square, (x,)), x)[0] == 6
    assert eg.while_loop(lambda n, y: n < 2, lambda n, y: (n + 1, y * y), (eg.tensor(0), x))[1] == 81
    with pytest.raises(RuntimeError, match="single-element"):
        eg.cond(eg.ones(2), eg.sin, eg.cos, (x,))


@matches_pytorch
def test_small_methods_and_other_spellings(torch):
    x = torch.arange(3)
    yield x.double().dequantize(), x.is_distributed(), torch.zeros(3).module_load(x), (x > 0)._is_any_true()
    yield torch.functional.einsum is torch.einsum, torch.nn.functional.Tensor is torch.Tensor


@matches_pytorch
def test_a_second_dim_is_not_taken_for_a_flag(torch):
    x = torch.ones(2, 2)
    for name in ("sum", "mean", "prod", "max", "amin", "argmax", "median", "mode", "logsumexp", "sort", "argsort"):
        yield outcome(getattr(x, name), 0, 1)
    yield outcome(x.topk, 1, 0, 1), outcome(x.is_contiguous, 1)
    yield [outcome(method, (2, 2)) for method in (x.view_as, x.reshape_as, x.expand_as)]


def test_a_warning_names_the_line_of_the_call():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        eg.var(eg.ones(1))
        eg.nn.functional.softmax(eg.ones(2))
        assert (eg.ones(1, requires_grad=True) * 2).grad is None
    assert [each.filename for each in caught] == [__file__] * 3
