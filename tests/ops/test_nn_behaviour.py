"""What the rows of the nn ops cannot check: random draws, memory formats, half precision and side effects."""

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg

F = eg.nn.functional


@pytest.fixture(autouse=True)
def seed():
    eg.manual_seed(0)


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_keeps_the_mean_and_its_gradient_uses_the_same_mask(inplace):
    x = eg.ones(10_000, requires_grad=True)
    y = F.dropout(x.clone(), 0.75, inplace=inplace)
    y.sum().backward()
    assert set(y.tolist()) == {0, 4} and y.mean().item() == pytest.approx(1, abs=0.06)
    assert eg.equal(x.grad, y)


def test_dropout_repeats_only_from_a_seed_and_compiles_once(compilations):
    x = eg.ones(100)
    first = F.dropout(x)
    with compilations() as seen:
        second = F.dropout(x)
        F.dropout(x, 0.3)
    eg.manual_seed(0)
    assert not seen and not eg.equal(first, second) and eg.equal(first, F.dropout(x))


def test_channel_dropout_drops_whole_channels():
    channels = F.dropout2d(eg.ones(20, 20, 2, 2)).flatten(0, 1).flatten(1).tolist()
    assert {tuple(each) for each in channels} == {(0,) * 4, (2,) * 4}


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    x = eg.randn(20_000, requires_grad=True)
    y = F.alpha_dropout(x, 0.3, training=True)
    assert (y.mean().item(), y.var().item()) == pytest.approx((0, 1), abs=0.04)
    y.sum().backward()
    assert eg.equal(x.grad == 0, y == y.mode().values)


def test_rrelu_draws_slopes_from_its_range():
    x = eg.full((1000,), -1.0, requires_grad=True)
    y = F.rrelu(x, 0.1, 0.3, training=True)
    y.sum().backward()
    assert eg.equal(x.grad, -y) and (x.grad.min().item(), x.grad.max().item()) == pytest.approx((0.1, 0.3), abs=0.005)


def test_attention_with_dropout_has_the_gradient_of_its_own_draw():
    def attend(query, key, value):
        eg.manual_seed(1)
        return F.scaled_dot_product_attention(query, key, value, dropout_p=0.5)

    inputs = [sample(eg, 3, 2, seed=seed) for seed in range(3)]
    assert not eg.allclose(attend(*inputs), F.scaled_dot_product_attention(*inputs))
    assert eg.autograd.gradcheck(attend, inputs)


def test_hard_gumbel_samples_follow_the_softmax():
    chances = eg.tensor([0.1, 0.2, 0.7])
    draws = F.gumbel_softmax(chances.log().expand(5000, 3), hard=True)
    assert set(draws.flatten().tolist()) == {0, 1} and draws.mean(0).tolist() == pytest.approx(
        chances.tolist(), abs=0.03
    )


@matches_pytorch
def test_which_results_stay_channels_last(torch):
    F = torch.nn.functional
    x = sample(torch, 2, 4, 4, 4, grad=False, dtype="float32").contiguous(memory_format=torch.channels_last)
    yield F.conv2d(x, x).stride(), F.conv2d(x.contiguous(), x, padding=1).stride(), F.max_pool2d(x, 2).stride()
    yield F.batch_norm(x, None, None, training=True).stride(), F.instance_norm(x).stride(), F.group_norm(x, 2).stride()
    yield F.adaptive_avg_pool3d(x, 2).stride(), F.conv3d(x, x[None], padding=1).stride(), F.glu(x, 1).stride()
    yield F.interpolate(x, 2).stride(), [F.pad(x, (1, 0, 0, 1), mode).stride() for mode in ("reflect", "circular")]


@matches_pytorch
def test_half_precision_sums_do_not_saturate(torch):
    F, x = torch.nn.functional, sample(torch, 2, 1000, dtype="bfloat16")
    yield F.softmax(x, 1).float().sum(1).bfloat16(), F.layer_norm(x + 3, (1000,), torch.ones(1000))
    yield F.cross_entropy(x, torch.tensor([0, 1])), F.mse_loss(x, -x)


@matches_pytorch
def test_max_norm_rescales_the_rows_that_are_read(torch):
    table = sample(torch, 4, 3)
    rows = torch.nn.functional.embedding(torch.tensor([1, 3, 1]), table, max_norm=0.5)
    rows.sum().backward()
    yield rows, table, table.grad


@matches_pytorch
def test_the_gradients_of_a_convolution_as_functions(torch):
    x, weight, grad = sample(torch, 2, 4, 6, 5), sample(torch, 6, 2, 3, 2), sample(torch, 2, 6, 3, 5)
    slide = (2, 1), 1, (1, 2), 2
    yield torch.nn.grad.conv2d_input(x.shape, weight, grad, *slide)
    yield torch.nn.grad.conv2d_weight(x, weight.shape, grad, *slide)
    assert outcome(torch.nn.grad.conv2d_weight, x, weight.shape, grad[:, :, :2], *slide) is RuntimeError
