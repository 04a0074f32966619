"""Seldom used forms of the layers and their functions."""

import importlib

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_complex_rms_norm(torch):
    x, weight = sample(torch, 2, 3, 4, dtype="complex128"), sample(torch, 3, 4, dtype="complex128")
    out = torch.nn.functional.rms_norm(x, (3, 4), weight)
    yield out, torch.autograd.grad(out.abs().sum(), (x, weight))
    yield outcome(torch.nn.functional.rms_norm, x, (3,))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("chunks", [{}, {"batch_chunk_size": 2}, {"chunking_method": "aspect_ratio"}])
@matches_pytorch
def test_chunked_linear_cross_entropy(torch, reduction, chunks):
    x, matrix, weight = sample(torch, 5, 3), sample(torch, 4, 3), sample(torch, 4, grad=False).abs()
    shared = {"reduction": reduction, "options": torch.nn.LinearCrossEntropyOptions(**chunks)}
    for target, extra in (
        (torch.tensor([0, 3, -100, 1, 3]), {}),
        (torch.tensor([0, 3, 2, 1, 3]), {"weight": weight, "ignore_index": 2}),
        (sample(torch, 5, 4, grad=False).softmax(1), {"label_smoothing": 0.1}),
    ):
        loss = torch.nn.functional.linear_cross_entropy(x, matrix, target, **shared, **extra)
        yield loss, torch.autograd.grad(loss.sum(), (x, matrix))


def test_chunks_save_no_logits():
    x, matrix, saved = sample(eg, 6, 2), sample(eg, 50, 2), []
    with eg.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each.shape) or each, lambda each: each):
        options = eg.nn.LinearCrossEntropyOptions(batch_chunk_size=3)
        eg.nn.functional.linear_cross_entropy(x, matrix, eg.arange(6), options=options)
    assert saved
    assert not [shape for shape in saved if shape[-1:] == (50,)]


@matches_pytorch
def test_bad_chunking_options(torch):
    for name, value in (("batch_chunk_size", 0), ("chunking_method", "aspect_ratio:0"), ("acc_policy", "fast")):
        yield outcome(torch.nn.LinearCrossEntropyOptions, **{name: value})


@matches_pytorch
def test_sync_batch_norm_in_one_process(torch):
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(3, bias=False), torch.nn.InstanceNorm1d(3)).double()
    weight, x = model[0].weight, sample(torch, 2, 3, 4)
    model = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert model[0].weight is weight
    yield repr(model), model(x), model.state_dict(), model.eval()(x), outcome(model[0], x[0, 0])


@matches_pytorch
def test_legacy_reductions(torch):
    reduction = importlib.import_module(f"{torch.__name__}.nn._reduction")
    yield [reduction.legacy_get_enum(a, b, False) for a in (None, True, False) for b in (None, True, False)]
    with pytest.warns(UserWarning, match="reduction='mean'"):
        reduction.legacy_get_string(None, None)
