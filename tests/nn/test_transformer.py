"""Multi-head attention and the Transformer classes, against PyTorch."""

import pytest
from side_by_side import matches_pytorch, outcome, sample
from twin_modules import described, gradients, seeded

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PADDING = [[False, False, False], [False, False, True]]


@pytest.mark.parametrize("need_weights", [True, False])
@matches_pytorch
def test_self_attention_with_both_masks(torch, need_weights):
    layer, x = seeded(torch, torch.nn.MultiheadAttention(4, 2, batch_first=True)), sample(torch, 2, 3, 4)
    future = torch.ones(3, 3, dtype=torch.bool).triu(1)
    out, weights = layer(x, x, x, torch.tensor(PADDING), need_weights, future)
    yield described(layer), out, weights, gradients(torch, [out], [x, *layer.parameters()])
    yield layer(x, x, x, need_weights=need_weights, attn_mask=future, is_causal=True)
    yield layer(x[1], x[1], x[0], torch.tensor(PADDING[1]), need_weights, sample(torch, 2, 3, 3))


@matches_pytorch
def test_cross_attention_with_every_option(torch):
    layer = torch.nn.MultiheadAttention(4, 2, 0.5, False, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5)
    inputs = [sample(torch, 1, 2, 4), sample(torch, 3, 2, 3), sample(torch, 3, 2, 5)]
    masks = {"attn_mask": sample(torch, 4, 1, 3), "key_padding_mask": sample(torch, 2, 3)}
    outputs = seeded(torch, layer).eval()(*inputs, **masks, average_attn_weights=False)
    yield described(layer), outputs, gradients(torch, outputs, [*inputs, *masks.values(), *layer.parameters()])


@matches_pytorch
def test_static_keys_and_values(torch):
    x, weight, out = sample(torch, 3, 2, 4), sample(torch, 12, 4), sample(torch, 4, 4)
    static = {"static_k": sample(torch, 4, 5, 2), "static_v": sample(torch, 4, 5, 2, seed=1)}
    attend = torch.nn.functional.multi_head_attention_forward
    yield attend(x, x, x, 4, 2, weight, None, None, None, False, 0.0, out, None, **static)


@pytest.mark.parametrize("need_weights", [True, False])
def test_attention_drops_weights_only_in_training(need_weights):
    layer, x = eg.nn.MultiheadAttention(4, 2, 0.5), sample(eg, 3, 2, 4, dtype="float32")

    def run():
        return layer(x, x, x, need_weights=need_weights)[0]

    assert not eg.equal(run(), run())
    layer.eval()
    assert eg.equal(run(), run())


@pytest.mark.parametrize("settings", [{}, {"norm_first": True, "activation": "gelu", "bias": False}])
@matches_pytorch
def test_transformer(torch, settings):
    model = seeded(torch, torch.nn.Transformer(4, 2, 2, 1, 6, 0.0, batch_first=True, **settings))
    source, target, padding = sample(torch, 2, 3, 4), sample(torch, 2, 3, 4, seed=1), torch.tensor(PADDING)
    future = model.generate_square_subsequent_mask(3, dtype=torch.float64)
    out = model(source, target, tgt_mask=future, src_key_padding_mask=padding, memory_key_padding_mask=padding)
    yield described(model), future, out, gradients(torch, [out], [source, target, *model.parameters()])


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("padding", [PADDING, [[False, False, False], [False, True, False]]])
@matches_pytorch
def test_the_encoder_in_inference_zeroes_what_pytorch_skips(torch, nested, padding):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    encoder = seeded(torch, torch.nn.TransformerEncoder(layer, 1, enable_nested_tensor=nested)).eval()
    with torch.no_grad():
        yield encoder(sample(torch, 2, 3, 4), src_key_padding_mask=torch.tensor(padding))


@matches_pytorch
def test_mistakes(torch):
    nn, x = torch.nn, torch.ones(3, 2, 4)
    layer, model = nn.MultiheadAttention(4, 2), nn.Transformer(4, 2, 1, 1, 6)
    for mistake in (
        lambda: nn.MultiheadAttention(4, 3),
        lambda: nn.MultiheadAttention(4, 0),
        lambda: nn.TransformerEncoderLayer(4, 2, activation="tanh"),
        lambda: layer(x[None], x, x),
        lambda: layer(x, x[0], x[0]),
        lambda: layer(x[..., :2], x, x),
        lambda: layer(x, x, x[:2]),
        lambda: layer(x, x[:, :1], x[:, :1]),
        lambda: layer(x, x, x, is_causal=True),
        lambda: layer(x, x, x, attn_mask=torch.ones(3, 2)),
        lambda: layer(x, x, x, attn_mask=torch.ones(2, 3, 3)),
        lambda: layer(x, x, x, attn_mask=torch.ones(3)),
        lambda: layer(x, x, x, attn_mask=torch.ones(3, 3, dtype=torch.int64)),
        lambda: layer(x, x, x, key_padding_mask=torch.ones(3, 2)),
        lambda: layer(x, x, x, key_padding_mask=torch.ones(3)),
        lambda: model(x, x[:, :1]),
        lambda: model(x, x[..., :2]),
    ):
        raised = outcome(mistake)
        assert isinstance(raised, type), mistake
        yield mistake.__code__.co_firstlineno, raised
