"""Fusion, orthogonal weights, causal biases and Sobol points, beside PyTorch."""

import importlib

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


def filled(torch, module):
    state = module.double().state_dict()
    module.load_state_dict(
        {
            name: sample(torch, *each.shape, seed=seed).abs()
            for seed, (name, each) in enumerate(state.items())
            if each.ndim
        },
        strict=False,
    )
    return module


@pytest.mark.parametrize("bias", [True, False])
@matches_pytorch
def test_fusion(torch, bias):
    nn = torch.nn
    for conv, transpose in ((nn.Conv2d(2, 3, 2, bias=bias), False), (nn.ConvTranspose2d(2, 3, 2, bias=bias), True)):
        conv, norm, x = filled(torch, conv), filled(torch, nn.BatchNorm2d(3, affine=bias)), sample(torch, 1, 2, 3, 3)
        yield outcome(nn.utils.fuse_conv_bn_eval, conv, norm)
        fused = nn.utils.fuse_conv_bn_eval(conv.eval(), norm.eval(), transpose)
        assert torch.allclose(fused(x), norm(conv(x)))
        yield fused.weight, fused.bias
    linear, norm = filled(torch, nn.Linear(2, 3, bias)).eval(), filled(torch, nn.BatchNorm1d(3)).eval()
    yield list(nn.utils.fuse_linear_bn_eval(linear, norm).parameters())
    yield outcome(nn.utils.fuse_linear_bn_eval, linear, nn.BatchNorm1d(2).eval())


@matches_pytorch
def test_memory_format_of_weights(torch):
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.Conv3d(2, 3, 2))
    torch.nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)
    yield [layer.weight.stride() for layer in model]
    torch.nn.utils.convert_conv3d_weight_memory_format(model, torch.channels_last_3d)
    yield model[1].weight.stride()


@pytest.mark.parametrize("trivialization", [True, False])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
@matches_pytorch
def test_orthogonal(torch, kind, trivialization):
    for rows, columns in ((3, 3), (3, 2), (2, 3)):
        layer = filled(torch, torch.nn.Linear(columns, rows))
        torch.nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=trivialization)
        yield layer.weight, list(layer.state_dict())
        functions = layer.parametrizations.weight
        if trivialization:  # its last columns are random
            functions[0].base = torch.linalg.qr(sample(torch, 3, 3, grad=False)).Q
        functions.original.data += sample(torch, rows, columns, grad=False).tril(-1)
        yield layer.weight, torch.autograd.grad(layer(sample(torch, columns)).sum(), functions.original)
        yield outcome(setattr, layer, "weight", torch.eye(rows, columns, dtype=torch.float64)), layer.weight
        yield outcome(setattr, layer, "weight", torch.eye(4))


@matches_pytorch
def test_transferring_parametrizations(torch):
    source, target = (filled(torch, torch.nn.Linear(2, 3)) for _ in range(2))
    torch.nn.utils.parametrizations.weight_norm(source)
    torch.nn.utils.parametrize.register_parametrization(source, "bias", torch.nn.Tanh())
    torch.nn.utils.parametrize.transfer_parametrizations_and_params(source, target)
    yield target.weight, target.bias, [a is b for a, b in zip(source.parameters(), target.parameters(), strict=True)]


@pytest.mark.parametrize("lengths", [(2, 4), (3, 3)])
@matches_pytorch
def test_causal_biases(torch, lengths):
    bias = importlib.import_module(f"{torch.__name__}.nn.attention.bias")
    attend = torch.nn.functional.scaled_dot_product_attention
    query, key = sample(torch, 1, 2, lengths[0], 4), sample(torch, 1, 2, lengths[1], 4, seed=1)
    for mask in (bias.causal_upper_left(*lengths), bias.causal_lower_right(*lengths)):
        result = attend(query, key, key, attn_mask=mask, scale=0.3)
        yield result, type(result).__name__, torch.autograd.grad(result.sum(), key), repr(mask), int(mask.variant)
        yield attend(query, key, key, mask), outcome(attend, query, key, key, mask, is_causal=True)
    with pytest.warns(UserWarning, match="seq_len_q > seq_len_kv"):
        bias.causal_lower_right(3, 2)


@matches_pytorch
def test_sobol_points(torch):
    engine = torch.quasirandom.SobolEngine(40)
    yield engine.draw(), engine.draw(3), engine.draw_base2(2), outcome(engine.draw_base2, 2), engine.num_generated
    yield engine.fast_forward(1000).draw(5, dtype=torch.float64), engine.reset().draw(2, out=torch.empty(0))
    yield repr(torch.quasirandom.SobolEngine(2, True, 3)), outcome(torch.quasirandom.SobolEngine, 0)


def test_scrambled_sobol_points_stay_balanced():
    first, again, other = (
        eg.quasirandom.SobolEngine(5, True, seed).draw_base2(6, dtype=eg.float64) for seed in (1, 1, 2)
    )
    assert eg.equal(first, again) and not eg.equal(first, other)
    assert (first * 64).long().sort(0).values.T.tolist() == [list(range(64))] * 5
