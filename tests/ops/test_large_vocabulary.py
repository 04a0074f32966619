"""Losses over many classes allocate nothing of that size but their results."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from side_by_side import matches_pytorch, sample

import eagergrad as eg
from eagergrad._backend.value_checks import collecting
from eagergrad._ops.nn.classification import CROSS_ENTROPY


@pytest.mark.parametrize("reduction", ["mean", "none"])
@matches_pytorch
def test_losses_over_many_classes(torch, reduction):
    F, target = torch.nn.functional, torch.tensor([[299, 7], [0, 5]])
    x, weight = sample(torch, 2, 300, 2), sample(torch, 300, grad=False).abs()
    for loss in (
        F.cross_entropy(x, target, weight, ignore_index=7, reduction=reduction, label_smoothing=0.1),
        F.nll_loss(x[0].T, torch.tensor([-100, 3]), reduction=reduction),
    ):
        yield loss, torch.autograd.grad(loss.square().sum(), x)
    yield F.cross_entropy(torch.zeros(2, 0), torch.tensor([-100, -100]), reduction=reduction)


@pytest.mark.parametrize(
    ("spec", "are_labels_sharded"), [(P("devices"), True), (P("devices"), False), (P(None, "devices"), False)]
)
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_sharded_logits(axis_type, spec, are_labels_sharded):
    sharding = NamedSharding(jax.make_mesh((2,), ("devices",), axis_types=(axis_type,)), spec)
    x, target = sample(eg, 4, 300), eg.tensor([299, -100, 0, 5])
    labels = target.to(NamedSharding(sharding.mesh, P(spec[0]))) if are_labels_sharded else target
    losses = [eg.nn.functional.cross_entropy(*each) for each in ((x.to(sharding), labels), (x, target))]
    assert losses[0].item() == pytest.approx(losses[1].item())
    np.testing.assert_allclose(*(eg.autograd.grad(loss, x)[0].numpy() for loss in losses), atol=1e-12)


def test_cross_entropy_has_no_large_temporary():
    x, target = jax.ShapeDtypeStruct((64, 10000), np.float32), jax.ShapeDtypeStruct((64,), np.int64)
    options, (rule,) = {"ignore_index": -100, "reduction": "mean"}, CROSS_ENTROPY.rules.values()
    for kernel in (
        lambda x, target: CROSS_ENTROPY.forward(x, target, None, None, **options),
        lambda x, target: rule(x[0, 0], None, x, target, None, None, **options),
    ):
        with jax.enable_x64(True), collecting(None):
            sizes = jax.jit(kernel).lower(x, target).compile().memory_analysis()
        assert sizes.temp_size_in_bytes < sizes.output_size_in_bytes / 10
