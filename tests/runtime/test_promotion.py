"""What is compiled, and when."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._runtime import cache, policy, queue

F = eg.nn.functional
pytestmark = pytest.mark.usefixtures("interpreted")


def trainer(width=16):
    eg.manual_seed(0)
    model = eg.nn.Sequential(eg.nn.Linear(width, width), eg.nn.Dropout(0.1), eg.nn.Tanh(), eg.nn.Linear(width, 4))
    optimizer, x, y = eg.optim.Adam(model.parameters()), eg.randn(width, width), eg.randint(4, (width,))

    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


@pytest.mark.parametrize("reads", [False, True])
def test_a_loop_of_fixed_shapes_ends_up_interpreting_nothing(reads, runs, compilations):
    step = trainer()
    for _ in range(1500):
        step().item() if reads else step()
    runs.clear()
    with compilations() as seen:
        for _ in range(10):
            step().item() if reads else step()
    assert (+runs, seen) == ({"fused": 10, "alone": 10}, [])  # the passes, and the optimiser's one kernel


def test_inference_is_fused_too(runs):
    x = eg.ones(4)
    with eg.no_grad():
        for _ in range(3000):
            runs.clear()
            (x.sin() * 2 + x).cos().sum().item()
    assert +runs == {"fused": 1}


def test_large_work_is_compiled_at_once(runs):
    x = eg.tensor(np.ones((4000, 4000), np.float32))
    F.gelu(x.sin()).softmax(1)
    assert runs["alone"]


def test_changing_shapes_compile_and_trace_nothing():
    layers = eg.nn.Embedding(9, 8), eg.nn.LSTM(8, 8), eg.nn.Conv2d(1, 2, 3), eg.nn.BatchNorm2d(2), eg.nn.LayerNorm(8)
    embed, recur, convolve, batch_norm, layer_norm = layers

    def step(length):
        h = layer_norm(recur(embed(eg.randint(9, (length, 4))))[0])
        h = F.dropout(F.gelu(F.scaled_dot_product_attention(h, h, h, is_causal=True)))
        images = F.interpolate(
            F.max_pool2d(batch_norm(convolve(h[:, None])).relu(), 2), scale_factor=2.0, mode="bilinear"
        )
        scores = eg.cat([F.avg_pool2d(images, 2).flatten(1), h[:, 0].sort(1).values.cumsum(1)], 1)
        kept = scores[eg.arange(length) % 2 == 0]
        (F.cross_entropy(kept, kept.topk(2).indices[:, 1]) + kept.pow(2).mean()).backward()

    step(3)
    events = []

    def listener(event, duration, **details):
        events.append((event, details))

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        for length in range(20, 25):
            step(length)
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert events == []


def test_a_primitive_that_the_interpreter_lacks_goes_to_xla(runs):
    assert eg.linalg.eigvals(eg.tensor([[4.0]])).tolist() == [4]
    assert runs["alone"] == 1


def test_a_run_repeats_to_the_bit_through_all_tiers(start_afresh, runs):
    def losses():
        start_afresh()
        step = trainer(64)
        return [step().item() for _ in range(1300)]

    assert losses() == losses()
    assert runs["interpreted"] and runs["fused"]


def test_a_sharded_tensor_slows_no_other(runs):
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("rows",))
    assert eg.ones(8).to(jax.sharding.NamedSharding(mesh, jax.P("rows"))).sum().item() == 8
    runs.clear()
    eg.ones(3).sum().item()
    assert +runs == {"interpreted": 2}


DRAWS = {
    "rand": lambda: eg.rand(2000),
    "randn": lambda: eg.randn(2000),
    "randn64": lambda: eg.randn(2000, dtype=eg.float64),
    "randint": lambda: eg.randint(1000, (2000,)),
    "randperm": lambda: eg.randperm(2000),
    "dropout": lambda: F.dropout(eg.ones(2000)),
    "exponential": lambda: eg.empty(2000).exponential_(),
    "poisson": lambda: eg.poisson(eg.arange(200.0) / 4),
    "multinomial": lambda: eg.multinomial(eg.arange(50.0), 500, replacement=True),
    "gamma": lambda: eg.distributions.Gamma(eg.ones(200), 1.0).sample(),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_random_draws_agree_between_the_tiers(draw):
    eg.manual_seed(3)
    on_numpy = draw().numpy()
    eg.manual_seed(3)
    with queue.always_compiling():
        np.testing.assert_allclose(draw().numpy(), on_numpy, rtol=2e-6, atol=1e-12)


@pytest.mark.parametrize("join", [eg.stack, eg.cat])
def test_thousands_of_operands_share_a_few_small_kernels(join, compiled, compilations):
    parts = [eg.tensor([float(number)], requires_grad=True) for number in range(2000)]
    with compilations() as seen:
        joined = join(parts)
        joined.backward(joined.detach())
        eg.nn.utils.clip_grad_norm_(parts, 1e9)
        eg.optim.SGD(parts, lr=0.5).step()
    assert joined.flatten().tolist() == list(range(2000))
    assert [each.item() for each in parts] == [number / 2 for number in range(2000)]
    assert joined.grad_fn.name() == f"{join.__name__.title()}Backward0"
    assert len(seen) < 20
    assert (
        max(len(each.arrays) for each in cache.entries.values() if hasattr(each, "arrays")) <= 2 * policy.MOST_OPERANDS
    )


def test_a_long_join_promotes_and_fails_as_a_short_one():
    parts = [eg.tensor([2049])] * 100 + [eg.ones(1, dtype=eg.float16)] * 20 + [eg.ones(1)] * 100
    assert eg.cat(parts)[64].item() == 2049
    with pytest.raises(RuntimeError, match="at entry 150"):
        eg.stack([*parts[:150], eg.ones(2)])
    with pytest.raises(RuntimeError, match="tensor number 150"):
        eg.cat([*[eg.ones(1, 1)] * 150, eg.ones(1, 2)])


@pytest.mark.parametrize(("setting", "expected"), [("always", "True"), ("", "False"), ("never", "must be 'auto'")])
def test_the_variable_that_compiles_at_first_sight(setting, expected):
    program = "import eagergrad, jax; print(isinstance((eagergrad.ones(2) + 1)._storage.contents, jax.Array))"
    environment = {**os.environ, "EAGERGRAD_JIT": setting}
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert expected in run.stdout + run.stderr


def test_the_checker_checks_compiled_kernels(runs):
    x = eg.tensor([0.5, 2.0], requires_grad=True)
    assert eg.check.gradients(lambda x: x.sin() * x, (x,))
    with eg.check.every_node():
        x.cos().sum().backward()
    assert runs["alone"] and not runs["interpreted"]


def negate_each_size(sizes):
    for size in sizes:
        eg.tensor(np.ones(size, np.float32)).neg()
    queue.flush()


def test_the_cache_is_bounded_by_memory_and_keeps_most_of_a_cycle(compiled, compilations, monkeypatch):
    monkeypatch.setattr(policy, "CACHE_BYTES", 40 * (policy.EXECUTABLE_BYTES + policy.EXECUTABLE_BYTES_PER_STEP))
    monkeypatch.setattr("eagergrad._runtime.recompilation._has_warned", True)
    for _ in range(3):
        with compilations() as seen:
            negate_each_size(range(1, 45))
        assert sum(entry.nbytes for entry in cache.entries.values()) <= policy.CACHE_BYTES
    assert 4 <= len(seen) <= 22


def test_calls_that_run_once_do_not_push_out_compiled_ones(compilations, monkeypatch):
    monkeypatch.setattr(policy, "MOST_CACHE_ENTRIES", 32)
    with queue.always_compiling():
        negate_each_size([500])
    negate_each_size(range(1, 200))
    assert len(cache.entries) <= 32
    with compilations() as seen, queue.always_compiling():
        negate_each_size([500])
    assert seen == []
