"""Each layer passes its settings on as PyTorch's does. The op table checks the functions beneath."""

import inspect
import io

import numpy as np
import pytest
import torch

import eagergrad as eg

ROWS, SIGNAL, IMAGE, VOLUME = (3, 4), (2, 4, 6), (2, 4, 6, 5), (2, 4, 3, 4, 3)
SHAPES = {1: SIGNAL, 2: IMAGE, 3: VOLUME}
INDICES, LABELS, SIGNS = np.array([[1, 0], [3, 1]]), np.array([1, 0, 3]), np.array([1.0, -1.0, 1.0])
CHANCES = np.linspace(0.1, 0.9, 12).reshape(ROWS)


def layer(name, *args, inputs=(ROWS,), **kwargs):
    """An input is an array, or the shape of a random one."""
    return pytest.param(name, args, kwargs, inputs, id=name)


def per_rank(name, *args, **kwargs):
    return [layer(name.format(rank), *args, inputs=[shape], **kwargs) for rank, shape in SHAPES.items()]


PLAIN = ["Hardsigmoid", "Hardswish", "Identity", "LogSigmoid", "Mish", "ReLU", "ReLU6", "SELU", "SiLU", "Sigmoid"]
LAYERS = [
    *map(layer, [*PLAIN, "Softsign", "Tanh", "Tanhshrink"]),
    *(layer(name, 0.3) for name in ("CELU", "ELU", "Hardshrink", "LeakyReLU", "Softshrink", "Softplus")),
    *(layer(name, 1) for name in ("GLU", "LogSoftmax", "Softmax", "Softmin")),
    layer("GELU", "tanh"),
    layer("Hardtanh", -0.5, 0.2),
    layer("Threshold", 0.1, 3.0),
    layer("PReLU", 4, 0.1),
    layer("Softmax2d", inputs=[IMAGE]),
    layer("Linear", 4, 2),
    layer("Bilinear", 4, 4, 2, bias=False, inputs=[ROWS, ROWS]),
    *per_rank("Conv{}d", 4, 2, 2, padding="same", padding_mode="circular", groups=2),
    layer("Conv2d", 4, 3, (3, 2), 2, 1, 2, bias=False, inputs=[IMAGE]),
    *per_rank("ConvTranspose{}d", 4, 2, 2, 2, 1, 1),
    *per_rank("BatchNorm{}d", 4, momentum=None),
    *per_rank("InstanceNorm{}d", 4, affine=True, track_running_stats=True),
    layer("BatchNorm1d", 4, 0.1, affine=False, track_running_stats=False),
    layer("LayerNorm", 4, 0.1),
    layer("RMSNorm", 4, 0.1),
    layer("GroupNorm", 2, 4, inputs=[SIGNAL]),
    layer("LocalResponseNorm", 2, 0.5, inputs=[SIGNAL]),
    *per_rank("MaxPool{}d", 2, ceil_mode=True),
    *per_rank("AvgPool{}d", 2, 2, 1, count_include_pad=False),
    *per_rank("LPPool{}d", 2, 2),
    *per_rank("AdaptiveAvgPool{}d", 2),
    *per_rank("AdaptiveMaxPool{}d", 2),
    *per_rank("ConstantPad{}d", 1, 2.5),
    *(each for kind in ("Zero", "Reflection", "Replication", "Circular") for each in per_rank(kind + "Pad{}d", 1)),
    layer("Upsample", scale_factor=1.5, mode="bilinear", inputs=[IMAGE]),
    layer("UpsamplingNearest2d", scale_factor=2, inputs=[IMAGE]),
    layer("UpsamplingBilinear2d", (3, 7), inputs=[IMAGE]),
    *(layer(name, 2, inputs=[(1, 4, 2, 2)]) for name in ("PixelShuffle", "PixelUnshuffle", "ChannelShuffle", "Unfold")),
    layer("Fold", (3, 4), 2, inputs=[SIGNAL]),
    layer("Flatten", inputs=[IMAGE]),
    layer("Unflatten", 1, (2, 2)),
    layer("Embedding", 4, 3, padding_idx=-1, max_norm=1.0, inputs=[INDICES]),
    layer("EmbeddingBag", 4, 3, mode="sum", inputs=[INDICES]),
    *(
        layer(name, inputs=[ROWS, ROWS])
        for name in ("CosineSimilarity", "PairwiseDistance", "L1Loss", "PoissonNLLLoss")
    ),
    layer("MSELoss", reduction="sum", inputs=[ROWS, ROWS]),
    layer("SmoothL1Loss", beta=0.5, inputs=[ROWS, ROWS]),
    layer("HuberLoss", delta=0.5, inputs=[ROWS, ROWS]),
    layer("CrossEntropyLoss", ignore_index=0, label_smoothing=0.1, inputs=[ROWS, LABELS]),
    *(layer(name, inputs=[ROWS, LABELS]) for name in ("NLLLoss", "MultiMarginLoss")),
    *(layer(name, inputs=[ROWS, CHANCES]) for name in ("BCEWithLogitsLoss", "MultiLabelSoftMarginLoss")),
    *(layer(name, inputs=[(3,), SIGNS]) for name in ("SoftMarginLoss", "HingeEmbeddingLoss")),
    layer("BCELoss", inputs=[CHANCES, CHANCES.round()]),
    layer("KLDivLoss", reduction="batchmean", inputs=[ROWS, CHANCES]),
    layer("GaussianNLLLoss", full=True, inputs=[ROWS, ROWS, CHANCES]),
    layer("MarginRankingLoss", 0.3, inputs=[(3,), (3,), SIGNS]),
    layer("CosineEmbeddingLoss", 0.1, inputs=[ROWS, ROWS, SIGNS]),
    *(layer(name, swap=True, inputs=[ROWS] * 3) for name in ("TripletMarginLoss", "TripletMarginWithDistanceLoss")),
    layer("FractionalMaxPool2d", 2, 2, inputs=[IMAGE]),  # with two windows, chance has no say
    layer("LazyLinear", 2),
    layer("LazyConv2d", 2, 2, groups=2, inputs=[IMAGE]),
    layer("LazyConvTranspose1d", 2, 2, inputs=[SIGNAL]),
    layer("LazyBatchNorm1d"),
]


def arrays(inputs):
    rng = np.random.default_rng(0)
    return [rng.normal(size=each) if isinstance(each, tuple) else each for each in inputs]


def passed_to(T, source, obj):
    file = io.BytesIO()
    source.save(obj, file)
    return T.load(io.BytesIO(file.getvalue()), weights_only=False)


def outputs(T, module, inputs):
    tensors = [T.tensor(each) for each in arrays(inputs)]
    results = [module.train(mode)(*tensors) for mode in (True, False)]
    if results[0].requires_grad:
        (results[0] * results[1].detach()).sum().backward()
    return [each.detach().numpy() for each in (*results, *module.buffers(), *(p.grad for p in module.parameters()))]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "args", "kwargs", "inputs"), LAYERS)
def test_a_layer_matches_pytorchs(name, args, kwargs, inputs, every_sample):
    theirs, ours = (getattr(T.nn, name)(*args, **kwargs).double() for T in (torch, eg))
    assert repr(ours) == repr(theirs)
    if name.startswith("Lazy"):
        theirs(*map(torch.tensor, arrays(inputs)))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(passed_to(eg, torch, theirs.state_dict()))
    if name.endswith("3d") and not every_sample:  # they share `forward` with the other ranks, and compile slowly
        return
    for got, expected in zip(outputs(eg, ours, inputs), outputs(torch, theirs, inputs), strict=True):
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-9)
    assert repr(ours) == repr(theirs)

    # Each framework can run the other's pickled layer.
    for T, source, module in ((eg, torch, theirs), (torch, eg, ours)):
        got = passed_to(T, source, module)(*map(T.tensor, arrays(inputs)))
        expected = module(*map(source.tensor, arrays(inputs)))
        np.testing.assert_allclose(got.detach().numpy(), expected.detach().numpy(), rtol=1e-6, atol=1e-9)


def test_signatures_match_pytorchs():
    def parameters(cls):
        listed = inspect.signature(cls.__init__).parameters.values()
        return [(each.name, each.kind, None if callable(each.default) else each.default) for each in listed]

    classes = {
        name: each for name, each in vars(eg.nn).items() if isinstance(each, type) and issubclass(each, eg.nn.Module)
    }
    forwarding = (
        "Lazy",
        "RNN",
        "GRU",
        "LSTM",
        "TransformerEncoderLayer",
        "NLLLoss2d",
        "Container",
    )  # on one side, these take *args
    names = [name for name in classes if not name.startswith(forwarding)]
    assert len(names) > 100
    assert [name for name in names if parameters(classes[name]) != parameters(getattr(torch.nn, name))] == []


@pytest.mark.parametrize("name", ["Dropout", "Dropout1d", "AlphaDropout", "RReLU"])
def test_random_layers_act_only_in_training(name):
    eg.manual_seed(0)
    module, x = getattr(eg.nn, name)(), -eg.ones(8, 8, 2)
    assert len(set(module(x).flatten().tolist())) > 1
    assert module.eval()(x).tolist() == getattr(torch.nn, name)().eval()(-torch.ones(8, 8, 2)).tolist()


INITIALISERS = {
    "Linear": lambda T, w: T.nn.Linear(100, 200).weight,
    "Linear.bias": lambda T, w: T.nn.Linear(3, 20000).bias,
    "Conv2d": lambda T, w: T.nn.Conv2d(40, 120, 3, groups=2).weight,
    "ConvTranspose2d": lambda T, w: T.nn.ConvTranspose2d(100, 25, 3).weight,
    "Embedding": lambda T, w: T.nn.Embedding(100, 200).weight,
    "xavier_uniform_": lambda T, w: T.nn.init.xavier_uniform_(w, T.nn.init.calculate_gain("tanh")),
    "xavier_normal_": lambda T, w: T.nn.init.xavier_normal_(w),
    "kaiming_uniform_": lambda T, w: T.nn.init.kaiming_uniform_(w, 0.5, "fan_out"),
    "kaiming_normal_": lambda T, w: T.nn.init.kaiming_normal_(w, nonlinearity="relu"),
    "trunc_normal_": lambda T, w: T.nn.init.trunc_normal_(w, 0.5, 2.0, -1.0, 3.0),
    "orthogonal_": lambda T, w: T.nn.init.orthogonal_(w, 2.0),
    "sparse_": lambda T, w: T.nn.init.sparse_(w, 0.5),
}


@pytest.mark.parametrize("name", INITIALISERS)
def test_initial_values_are_distributed_as_pytorchs(name):
    def quantiles(T):
        T.manual_seed(0)
        values = INITIALISERS[name](T, T.empty(100, 200, requires_grad=True)).detach().numpy()
        return np.quantile(values, [0.05, 0.2, 0.5, 0.8, 0.95])

    expected = quantiles(torch)
    np.testing.assert_allclose(quantiles(eg), expected, atol=0.05 * expected[-1])
