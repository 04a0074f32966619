"""Bad shapes, dtypes, numbers and labels raise PyTorch's class of exception, and change nothing."""

import pytest
import torch
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Tools:
    def __init__(self, framework):
        self.nn, self.F, self.tensor = framework.nn, framework.nn.functional, framework.tensor
        self.x, self.image, self.vector = framework.ones(2, 3), framework.ones(1, 2, 4, 4), framework.ones(3)
        self.filters, self.labels = framework.ones(2, 2, 3, 3), framework.tensor([0, 2])


MISTAKES = {
    "linear-list": lambda t: t.F.linear([1.0], t.x),
    "linear-bias": lambda t: t.F.linear(t.x, t.x, t.vector),
    "linear-integer-input": lambda t: t.F.linear(t.x.long(), t.x),
    "linear-3d-weight": lambda t: t.F.linear(t.x, t.x[None]),
    "bilinear-batch": lambda t: t.F.bilinear(t.x, t.x[:1], t.filters[0]),
    "relu-number": lambda t: t.F.relu(1.0),
    "relu-bool": lambda t: t.F.relu(t.x.bool()),
    "relu-leaf": lambda t: t.F.relu(t.x.requires_grad_(), True),
    "gelu-integer": lambda t: t.F.gelu(t.labels),
    "prelu-dtype": lambda t: t.F.prelu(t.x, t.vector.double()),
    "softmax-float-dim": lambda t: t.F.softmax(t.x, 1.0),
    "conv-dtype": lambda t: t.F.conv2d(t.image.double(), t.filters),
    "conv-bytes": lambda t: t.F.conv2d(t.image.byte(), t.filters),
    "conv-groups": lambda t: t.F.conv2d(t.image, t.filters, groups=3),
    "conv-weight-rank": lambda t: t.F.conv2d(t.image, t.filters[0]),
    "conv-three-strides": lambda t: t.F.conv2d(t.image, t.filters, stride=(1, 1, 1)),
    "conv-float-stride": lambda t: t.F.conv2d(t.image, t.filters, stride=1.5),
    "conv-padding-name": lambda t: t.F.conv2d(t.image, t.filters, padding="full"),
    "conv-empty-image": lambda t: t.F.conv2d(t.image[:, :, :0], t.filters, padding=2),
    "transpose-channels": lambda t: t.F.conv_transpose2d(t.image[:, :1], t.filters),
    "pool-rank": lambda t: t.F.max_pool2d(t.x, 2),
    "pool-zero-window": lambda t: t.F.avg_pool2d(t.image, 0),
    "pool-float-window": lambda t: t.F.max_pool2d(t.image, 2.0),
    "adaptive-rank": lambda t: t.F.adaptive_avg_pool2d(t.x, (1, 1)),
    "unpool-size": lambda t: t.F.max_unpool2d(t.image, t.image.long(), 2, output_size=(20, 20)),
    "layer-norm-integer": lambda t: t.F.layer_norm(t.x.long(), (3,)),
    "layer-norm-dtype": lambda t: t.F.layer_norm(t.x, (3,), t.vector.double()),
    "layer-norm-bare-size": lambda t: t.F.layer_norm(t.x, 3),
    "batch-norm-dtype": lambda t: t.F.batch_norm(t.x, t.vector.double(), t.vector.double(), training=True),
    "batch-norm-weight": lambda t: t.F.batch_norm(t.x, None, None, t.vector[:2], training=True),
    "batch-norm-one-statistic": lambda t: t.F.batch_norm(t.x, t.vector, None, training=True),
    "group-norm-vector": lambda t: t.F.group_norm(t.vector, 1),
    "labels-float": lambda t: t.F.cross_entropy(t.x, t.labels.float()),
    "labels-bool": lambda t: t.F.cross_entropy(t.x, t.labels.bool()),
    "labels-list": lambda t: t.F.cross_entropy(t.x, [0, 2]),
    "labels-one-hot-integers": lambda t: t.F.cross_entropy(t.x, t.x.long()),
    "labels-too-large": lambda t: t.F.cross_entropy(t.x, t.labels + 1, label_smoothing=0.1),
    "labels-of-pixels": lambda t: t.F.cross_entropy(t.image, 2 * t.image[:, 0].long()),
    "labels-spatial-size": lambda t: t.F.cross_entropy(t.image, t.image[:, 0, :2].long()),
    "logits-integer": lambda t: t.F.cross_entropy(t.x.long(), t.labels),
    "class-weight-dtype": lambda t: t.F.cross_entropy(t.x, t.labels, t.vector.double()),
    "class-weight-grad": lambda t: t.F.nll_loss(t.x, t.labels, t.vector.requires_grad_()),
    "bce-integer-target": lambda t: t.F.binary_cross_entropy(t.x, t.x.long()),
    "bce-nan": lambda t: t.F.binary_cross_entropy(t.x * float("nan"), t.x),
    "bce-logits-integer-target": lambda t: t.F.binary_cross_entropy_with_logits(t.x, t.x.long()),
    "bce-logits-pos-weight": lambda t: t.F.binary_cross_entropy_with_logits(t.x, t.x, pos_weight=t.vector[:2]),
    "mse-integer": lambda t: t.F.mse_loss(t.labels, t.labels),
    "embedding-renorm-index": lambda t: t.F.embedding(t.labels, t.x, max_norm=1.0),
    "embedding-bag-index": lambda t: t.F.embedding_bag(t.labels[None], t.x),
    "embedding-empty-table": lambda t: t.F.embedding(t.labels, t.x[:0]),
    "attention-width": lambda t: t.F.scaled_dot_product_attention(t.x, t.x.T, t.x.T),
    "attention-vector": lambda t: t.F.scaled_dot_product_attention(t.vector, t.x, t.x),
    "attention-heads": lambda t: t.F.scaled_dot_product_attention(t.filters[0], t.filters[0].mT.permute(1, 0, 2), t.x),
    "attention-dropout": lambda t: t.F.scaled_dot_product_attention(t.x, t.x, t.x, dropout_p=2.0),
    "pad-too-many": lambda t: t.F.pad(t.vector, (1, 1, 1, 1)),
    "pad-reflect-rank": lambda t: t.F.pad(t.image, (1, 1), "reflect"),
    "pad-float": lambda t: t.F.pad(t.x, (1.0, 1.0)),
    "interpolate-rank": lambda t: t.F.interpolate(t.x, 2),
    "interpolate-sizes": lambda t: t.F.interpolate(t.image, (2, 2, 2)),
    "interpolate-integer": lambda t: t.F.interpolate(t.image.long(), 2, mode="bilinear"),
    "labels-ignore-none": lambda t: t.F.cross_entropy(t.x, t.labels, ignore_index=None),
    "labels-ignore-float": lambda t: t.F.nll_loss(t.x, t.labels, ignore_index=1.5),
    "labels-no-classes": lambda t: t.F.nll_loss(t.x[0, 0], t.labels[0]),
    "bce-number-weight": lambda t: t.F.binary_cross_entropy_with_logits(t.x, t.x, pos_weight=2.0),
    "huber-nan": lambda t: t.F.huber_loss(t.x, t.x, delta=float("nan")),
    "soft-margin-broadcast": lambda t: t.F.soft_margin_loss(t.x[:, :1], t.vector),
    "soft-margin-integer": lambda t: t.F.soft_margin_loss(t.labels, t.vector[:2]),
    "soft-margin-target-grad": lambda t: t.F.soft_margin_loss(t.x, t.vector.requires_grad_()),
    "group-norm-lone-values": lambda t: t.F.group_norm(t.x[:1], 3),
    "group-norm-float-groups": lambda t: t.F.group_norm(t.image, 2.0),
    "rms-norm-rank": lambda t: t.F.rms_norm(t.vector, (1, 3)),
    "conv-empty-filter": lambda t: t.F.conv2d(t.image, t.filters[..., :0]),
    "pool-float-divisor": lambda t: t.F.avg_pool2d(t.image, 2, divisor_override=1.5),
    "rrelu-nan": lambda t: t.F.rrelu(t.x, float("nan")),
    "grid-dtype": lambda t: t.F.grid_sample(t.image, t.image[..., :2].double()),
    "grid-mode": lambda t: t.F.grid_sample(t.image, t.image[..., :2], "cubic"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_class_of_the_error(name):
    expected = outcome(MISTAKES[name], Tools(torch))
    assert isinstance(expected, type), "PyTorch accepts it"
    with pytest.raises(expected) as caught:
        MISTAKES[name](Tools(eg))
    assert "cannot take" not in str(caught.value), "the message is JAX's"


PHRASES = [
    (lambda t: t.nn.GRUCell(3, 4)(t.x, t.x), "inconsistent hidden_size: got 3, expected 4"),
    (lambda t: t.nn.GRUCell(3, 3)(t.x, t.x[:1]), "doesn't match hidden0 batch size 1"),
    (lambda t: t.F.max_pool1d(t.x, 2, 0), "stride must be greater than zero, but got 0"),
    (lambda t: t.F.max_pool1d(t.x, 2, padding=2), "padding should be at most half of kernel size"),
    (lambda t: t.F.max_pool1d(t.x, 5), "Invalid computed output size: 0"),
    (lambda t: t.F.avg_pool3d(t.x, 2), "non-empty 4D or 5D"),
    (lambda t: t.F.avg_pool3d(t.filters, 3, padding=1), "smaller than kernel size"),
    (lambda t: t.F.adaptive_avg_pool2d(t.image, (2,)), "output_size must be 2"),
    (lambda t: t.F.adaptive_avg_pool3d(t.image[None, :0], 2), "non-zero size for non-batch dimensions"),
    (lambda t: t.F.fractional_max_pool2d(t.image, (2,), 2), "kernel_size must either be a single Int"),
    (lambda t: t.F.fractional_max_pool2d(t.image, 2, 4), "pool height 2 too large relative to input height 4"),
    (lambda t: t.F.max_unpool3d(t.image, t.image.long(), 2, 0), "strides should be greater than zero"),
    (lambda t: t.F.conv2d(t.image, t.filters, groups=3), "expected weight to be at least 3 at dimension 0"),
    (lambda t: t.F.conv2d(t.image, t.filters, padding=(1, 1, 1)), "expected padding to be a single integer value"),
    (lambda t: t.F.pad(t.image[:, :0], (1, 1, 1, 1), "reflect"), "possibly 0 batch size"),
    (lambda t: t.F.pad(t.image, (-3, -3, 0, 0), "circular"), "resulting in an empty dimension"),
    (lambda t: t.F.channel_shuffle(t.image, 0), "groups to divide channels in must be positive"),
    (lambda t: t.F.nll_loss(t.image, t.image[:, 0].byte()), "expected scalar type Long but found Byte"),
    (lambda t: t.F.binary_cross_entropy_with_logits(t.x.long(), t.x), "not implemented for 'Long'"),
    (lambda t: t.F.embedding(t.labels, t.vector, sparse=True), "must be 2-D"),
    (lambda t: t.F.embedding(t.labels, t.x.T.long(), max_norm=1.0), "floating point or complex"),
    (lambda t: t.F.scaled_dot_product_attention(t.x, t.x, t.x, t.x[:, :2], is_causal=True), "Explicit attn_mask"),
]


@pytest.mark.parametrize(("mistake", "phrase"), PHRASES, ids=[phrase for _, phrase in PHRASES])
@matches_pytorch
def test_the_key_phrase_of_the_error(torch, mistake, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        mistake(Tools(torch))


@matches_pytorch
def test_empty_channels_and_outputs(torch):
    F, bias = torch.nn.functional, torch.ones(3, requires_grad=True)
    out = F.conv2d(torch.ones(2, 0, 4, 4), torch.ones(3, 0, 3, 3), bias)
    yield out, torch.autograd.grad(out.sum(), bias)
    yield F.pad(torch.ones(2, 0, 4), (1, 1), "circular"), F.fractional_max_pool2d(torch.ones(1, 4, 4), 2, (0, 1))
    image, draws = torch.arange(25.0).view(1, 5, 5), torch.tensor([[[0.1, 0.9]], [[0.9, 0.1]]])
    yield F.fractional_max_pool2d(image, 2, 3, _random_samples=draws)


@matches_pytorch
def test_a_number_must_fit_the_dtype_of_the_computation(torch):
    F = torch.nn.functional
    for dtype, number in (
        (torch.int8, 127), (torch.int8, 300), (torch.uint8, 255), (torch.int32, 2**40), (torch.float16, 1e6),
        (torch.float32, 1e6), (torch.float32, 1e300), (torch.float64, 1e300),
    ):  # fmt: skip
        x = torch.ones(2, dtype=dtype)
        yield [outcome(function, x, x, alpha=number) for function in (torch.add, torch.rsub)]
        yield outcome(torch.add, x, x.double(), alpha=number), outcome(torch.addcmul, x, x, x, value=number)
        yield outcome(F.pad, x, (1, 0), value=number), outcome(F.threshold, x, 2, number)
        yield outcome(F.hardtanh, x, 0, number)
        if dtype.is_floating_point:
            yield outcome(torch.lerp, x, x, number), outcome(F.leaky_relu, x, number), outcome(F.hardshrink, x, number)
        else:
            yield outcome(torch.pow, x, number)
    yield outcome(F.elu, x, 1j), outcome(torch.lerp, x, x, 1j), outcome(torch.round, x, decimals=1.5)
    yield [outcome(test, x, out=x.clone()) for test in (torch.signbit, torch.isposinf, torch.isneginf)]


@matches_pytorch
def test_weights_of_another_dtype_leave_the_result_its_own(torch):
    F, x, weight = torch.nn.functional, torch.tensor([0.25, 0.5]), torch.tensor([2.0, 3.0], dtype=torch.float64)
    yield F.binary_cross_entropy(x, x, weight), F.binary_cross_entropy_with_logits(x, x, pos_weight=weight)
    yield F.rms_norm(x, (2,), weight), F.rms_norm(weight, (2,), x), F.soft_margin_loss(x, weight)


@matches_pytorch
def test_deprecated_forms_warn(torch):
    F, x = torch.nn.functional, torch.ones(1, 2, 3)
    with pytest.warns(UserWarning, match="'elementwise_mean' is deprecated"):
        loss = F.mse_loss(x, 3 * x, reduction="elementwise_mean")
    with pytest.warns(UserWarning, match="unit-size grids"):
        grid = F.affine_grid(x, (1, 1, 1, 2), align_corners=True)
    torch.set_warn_always(True)
    try:
        with pytest.warns(UserWarning, match="uint8 condition"):
            torch.where(x.byte(), x, x)
    finally:
        torch.set_warn_always(False)
    yield loss, grid


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="target size") as caught:
        eg.nn.MSELoss()(eg.ones(2), eg.ones(1))
    assert caught[0].filename == __file__


def test_a_refused_batch_norm_leaves_its_running_statistics():
    mean, variance = eg.zeros(3), eg.ones(2)
    with pytest.raises(RuntimeError, match="running_var should contain 3 elements"):
        eg.nn.functional.batch_norm(eg.ones(2, 3), mean, variance, training=True)
    assert (mean.tolist(), mean._version) == ([0, 0, 0], 0)


def test_a_refused_lookup_renormalises_no_row():
    table = eg.ones(2, 3)
    with pytest.raises(IndexError, match="2 for 2 rows"):
        eg.nn.functional.embedding(eg.tensor([0, 2]), table, max_norm=1.0)
    assert (table.tolist(), table._version) == ([[1, 1, 1]] * 2, 0)
