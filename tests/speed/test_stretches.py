"""Nodes that share a program give what they give one by one: the same bits, errors and side effects."""

import functools

import numpy as np
import pytest

import eagergrad as eg
from eagergrad._autograd import stretches


@pytest.fixture(autouse=True)
def fresh_allowance(monkeypatch):
    monkeypatch.setattr(stretches._Program, "allowance", stretches._ALLOWANCE)
    monkeypatch.setattr(stretches, "_program", functools.cache(stretches._Program))


def leaf(*shape, seed=0, dtype=eg.float32):
    return eg.tensor(np.random.default_rng(seed).standard_normal(shape), dtype=dtype, requires_grad=True)


def chain(x, w, length=4):
    for _ in range(length):
        x = (x * w).sin()
    return x


def recurrent():
    w, inputs, h = leaf(4, 4), leaf(12, 3, 4, seed=1), eg.zeros(3, 4)
    for t in range(12):
        h = eg.tanh(h @ w.t() + inputs[t] * 0.3)
    h.square().mean().backward()
    return w.grad, inputs.grad


def stencil():
    start = leaf(33)
    u = start * 1
    for step in range(3):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[step] = 0.0
        u[4:8].mul_(start[:4])
    (u * u).sum().backward()
    return (start.grad,)


def pieces():
    x, w = leaf(4, 6), leaf(2, seed=1)
    first, _, last = (x * 2).chunk(3, 1)
    rows = chain(first, last).unbind()
    chain(rows[0] * rows[2], w).sum().backward()
    return x.grad, w.grad


def transformer():
    x, w, F = leaf(8, 64, 160), leaf(480, 160, seed=1), eg.nn.functional
    parts = F.linear(F.layer_norm(x, (160,)), w).chunk(3, -1)
    attended = F.scaled_dot_product_attention(*(part.view(8, 64, 4, 40).transpose(1, 2) for part in parts))
    (x + F.gelu(attended.transpose(1, 2).reshape(x.shape))).square().mean().backward()
    return x.grad, w.grad


def convnet():
    x, filters, w, F = leaf(4, 8, 8, 8), leaf(6, 8, 3, 3, seed=1), leaf(5, 54, seed=2), eg.nn.functional
    pooled = F.max_pool2d(F.batch_norm(F.conv2d(x, filters), None, None, training=True).relu_(), 2)
    F.linear(pooled.flatten(1), w).square().mean().backward()
    return x.grad, filters.grad, w.grad


def chosen_inputs():
    x, w = leaf(5), leaf(5, seed=1)
    middle = chain(x, w)
    return (*eg.autograd.grad(chain(middle, w).sum(), (x, middle)), w.grad)


def second_order():
    x, w = leaf(5, dtype=eg.complex64), leaf(5, seed=1, dtype=eg.bfloat16)
    (slope,) = eg.autograd.grad(chain(x * 1j, w, 2).abs().max(0).values, x, create_graph=True)
    slope.abs().sum().backward()
    return x.grad, w.grad


def hooked():
    x, w, seen = leaf(5), leaf(5, seed=1), []
    early = chain(x, w)
    late = chain(early, w)
    early.retain_grad()
    late.register_hook(lambda grad: early.register_hook(lambda grad: seen.append(grad) or grad * 2) and None)
    chain(late, w).sum().backward()
    return x.grad, w.grad, early.grad, *seen


def overwritten():
    x, w, last = leaf(5), leaf(5, seed=1), leaf(5, seed=2)
    spoiled = x.exp()
    loss = (chain(spoiled + 1, w) * last).sum()
    spoiled.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
    return x.grad, w.grad, last.grad


def saved_grad():
    x, w = leaf(5), leaf(5, seed=1)
    w.grad = eg.ones(5)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        chain(x * w.grad, w).sum().backward()
    chain(x, w).sum().backward()
    return x.grad, w.grad


def retyped():
    x, w = leaf(5), leaf(5, seed=1)
    middle = chain(x, w) + 1
    middle.data = middle.data.double()
    with pytest.raises(RuntimeError, match="expected type"):
        chain(middle, w).sum().backward()
    return x.grad, w.grad


@pytest.mark.parametrize(
    "program",
    [recurrent, stencil, pieces, transformer, convnet, chosen_inputs, second_order, hooked, overwritten, saved_grad,
     retyped],
)  # fmt: skip
def test_a_stretch_changes_nothing_but_the_launches(program, launches, monkeypatch):
    def results():
        return [None if each is None else (each.tolist(), each.stride()) for each in program()]

    together = results()
    assert "backward" in launches
    monkeypatch.setattr(stretches, "SHORTEST", 10**9)
    launches.clear()
    assert results() == together
    assert "backward" not in launches


def test_the_stretches_of_a_loop_share_a_program(launches, compilations):
    x, w = leaf(5), leaf(5, seed=1)
    loss = chain(x, w, 500).sum()
    launches.clear()
    with compilations() as seen:
        loss.backward()
    assert len(launches) < 40
    assert seen.count("jit(backward)") <= 5
    assert seen.count("jit(batch)") <= 4


def test_large_nodes_shorten_a_stretch(launches, monkeypatch):
    monkeypatch.setattr(stretches, "_MOST_ELEMENTS", 16 * 5)
    chain(leaf(5), leaf(5, seed=1), 24).sum().backward()
    assert launches.count("backward") >= 3


def test_new_numbers_and_indices_reuse_the_program(compilations):
    x, w = leaf(4, 5), leaf(5, seed=1)

    def gradient(row, scale):
        return eg.autograd.grad(chain(x[row] * scale, w).sum(), x)[0].numpy()

    gradient(1, 0.5)
    with compilations() as seen:
        found = gradient(2, 0.0)
        moved = gradient(3, 2.0)
    assert seen == []
    assert not found.any()
    assert moved.any(1).tolist() == [False, False, False, True]


def test_past_the_allowance_a_stretch_must_recur(launches, monkeypatch):
    monkeypatch.setattr(stretches._Program, "allowance", 0)
    monkeypatch.setattr(stretches, "_SIGHTINGS_TO_EARN", 2)
    x, w = leaf(5), leaf(5, seed=1)
    for expected in (0, 0, 1):
        chain(x, w).sum().backward()
        assert launches.count("backward") == expected
