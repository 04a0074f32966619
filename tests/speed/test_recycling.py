"""A heavy step's buffers serve the next one, but never one that anything can still read."""

import time

import jax
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._backend import cache, heap
from eagergrad._core import recycling

SIZE = 2**19  # the fewest float32 elements that are recycled


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    if not heap.retain_freed_memory():
        pytest.skip("buffers are recycled only where malloc is tuned")
    monkeypatch.setattr(recycling, "pool", recycling.Pool())
    monkeypatch.setattr(recycling, "_HEAVY", 2**23)
    monkeypatch.setattr(recycling, "_IDLE_SECONDS", 60)
    yield recycling.pool
    recycling.pool._arrays.clear()
    cache.entries.clear()


def step(scale, size=SIZE):
    x = eg.full((size,), float(scale), requires_grad=True)
    y = (x * x + 1).relu_()
    (y * x).sum().backward()
    return y.detach(), x.grad


def is_right(scale, y, grad):
    return (np.asarray(y) == scale**2 + 1).all() and (np.asarray(grad) == 3 * scale**2 + 1).all()


def pooled(pool):
    return sum(map(len, pool._arrays.values()))


def test_later_steps_compile_nothing_and_need_no_new_buffers(pool, compilations, monkeypatch):
    step(0)
    with compilations() as seen:
        step(1)
        step(2)
        monkeypatch.setattr(recycling, "_blank", lambda type: pytest.fail("the pool had no spare array"))
        step(3)
        results = step(4)
    assert seen == []
    assert pooled(pool)
    assert is_right(4, *results)


@pytest.mark.parametrize(
    "keep",
    [
        lambda tensor: tensor,
        lambda tensor: tensor[1:],
        lambda tensor: tensor.clone(),
        lambda tensor: tensor.jax(),
        lambda tensor: jax.device_put(tensor.jax(), jax.devices()[0]),
        lambda tensor: np.asarray(tensor.jax()),
    ],
    ids=["tensor", "view", "lazy copy", "array", "alias of the array", "NumPy view"],
)
def test_what_is_kept_stays_as_it_was(keep):
    kept = [list(map(keep, step(scale))) for scale in range(5)]
    assert all(is_right(scale, *results) for scale, results in enumerate(kept))


def test_light_steps_keep_nothing(pool, monkeypatch):
    monkeypatch.setattr(recycling, "_HEAVY", 2**28)
    for scale in range(3):
        step(scale)
    assert not pooled(pool)


def test_the_buffers_of_other_shapes_are_let_go(pool):
    for size in (SIZE, SIZE, SIZE + 1, SIZE + 1):
        step(1, size)
    assert [type.numel for type in pool._arrays] == [SIZE + 1]


def test_an_idle_pool_empties(pool, monkeypatch):
    monkeypatch.setattr(recycling, "_IDLE_SECONDS", 0.2)
    step(0)
    results = step(1)
    assert pool._is_watched
    for _ in range(300):
        if pool._is_watched:
            time.sleep(0.1)
    assert not pooled(pool)
    assert is_right(1, *results)
