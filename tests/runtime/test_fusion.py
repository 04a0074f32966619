"""Large ops in fused programs, and what merging their loops may not change."""

import jax
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._runtime import fusion, policy, queue

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture(params=[False, True], ids=["apart", "merged"])
def fused_at_once(request, monkeypatch):
    monkeypatch.setattr(policy, "_CPU", policy._CPU._replace(merges_loops=request.param))
    monkeypatch.setattr(fusion.Fused, "work", 1e30)


def normal(*shape, seed=0):
    return eg.tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def test_a_heavy_loop_is_fused_after_four_steps_with_its_writes(runs, monkeypatch):
    monkeypatch.setattr(policy, "BYTES_OF_A_HEAVY_STEP", 2**22)
    x, scale = normal(256, 512), normal(512, seed=1).requires_grad_()
    grads = []
    for _ in range(6):
        runs.clear()
        out = x * scale
        out += x
        out.relu_().sum().backward()
        grads.append(scale.grad.numpy())
        scale.grad = None
    assert +runs == {"fused": 1}
    np.testing.assert_allclose(grads[-1], grads[0], rtol=1e-5, atol=1e-4)


def test_a_heavy_loop_of_changing_shapes_is_not_hurried(runs, monkeypatch):
    monkeypatch.setattr(policy, "BYTES_OF_A_HEAVY_STEP", 2**10)
    for rows in (20, 21, 20, 22, 20, 21, 22, 20, 21, 22):
        normal(rows, 64).requires_grad_().relu().sum().backward()
    assert set(+runs) == {"interpreted"}


def test_a_waiting_write_leaves_earlier_readers_their_values(fused_at_once):
    x = eg.ones(256, 512)
    before = x * 2
    x.add_(1)
    assert (before.mean().item(), x.mean().item()) == (2, 2)


@pytest.mark.parametrize("dtype", [eg.float32, eg.float64, eg.bfloat16, eg.float16, eg.complex64], ids=str)
def test_each_op_of_a_fused_program_rounds_its_result(dtype, fused_at_once, runs):
    a, b, c = (normal(4096, seed=seed).to(dtype) for seed in range(3))
    with queue.always_compiling():
        product = a * b
    for _ in range(2):  # a call waits only once its results' types are known
        queue.flush()
        runs.clear()
        difference, narrowed = a * b - product, (c.real.float() / 3).bfloat16().float()
        queue.flush()
    assert +runs == {"fused": 1}
    assert not (narrowed.numpy().view(np.uint32) & 0xFFFF).any()
    assert not difference.any()


def test_merged_ops_store_nothing_between_them():
    def chain(x, zero):
        for _ in range(4):
            x = fusion._rounded(x * x + 1, zero)
        return x

    x = jax.ShapeDtypeStruct((2**16,), np.float32)
    assert jax.jit(chain).lower(x, 0).compile().as_text().count(" fusion(") == 1


def test_the_ops_between_those_of_changing_shapes_are_fused(runs, monkeypatch):
    def decode(cache):
        for _ in range(2):  # as two layers would
            token = (cache.sum(0).sin() * 2).cos()
            grown = eg.cat([cache, token[None]])
        return grown

    monkeypatch.setattr(policy, "COMPILATION", 1e6)
    monkeypatch.setattr(policy, "COMPILED_STEP", 0)
    cache, expected = eg.ones(1, 4, dtype=eg.float64), np.ones((1, 4))
    for _ in range(60):
        runs.clear()
        cache = decode(cache)
        queue.flush()
        expected = np.vstack([expected, np.cos(np.sin(expected.sum(0)) * 2)])
    assert runs["fused"] == 2 and not runs["alone"]
    np.testing.assert_allclose(cache.numpy(), expected, atol=1e-6)
