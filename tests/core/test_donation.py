"""A write donates its buffer to XLA. Whatever still shows the old values must survive that."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._runtime import executable, policy


@pytest.fixture(autouse=True)
def _every_write_donates(tier, start_afresh, monkeypatch):
    monkeypatch.setattr(policy, "MOST_COPIED_BYTES", 0)
    start_afresh()
    yield
    start_afresh()


def test_a_write_reuses_the_old_buffer(compiled):
    x = eg.zeros(4, 3) + 0
    address = x._storage.contents.unsafe_buffer_pointer()
    x[0] = x[1]
    assert x._storage.contents.unsafe_buffer_pointer() == address


def test_a_write_reuses_the_buffer_of_the_result_that_the_next_launch_waits_for(compiled, monkeypatch):
    monkeypatch.setattr(policy, "MOST_BYTES_IN_FLIGHT", 6000)  # between what the sum allocates and what it touches
    x = eg.tensor(np.zeros((100, 10), np.float32)) + 0
    address = x._storage.contents.unsafe_buffer_pointer()
    assert executable._latest is x._storage.contents
    x[0] = x[1]
    assert x._storage.contents.unsafe_buffer_pointer() == address


def as_grad(x):
    leaf = eg.zeros(2, 2, requires_grad=True)
    leaf.backward(x)
    return leaf.grad


HOLDERS = {
    "jax": eg.Tensor.jax,
    "jax of a view": lambda x: x.view(2, 2).jax(),
    "numpy": lambda x: np.array(x),
    "clone": eg.clone,
    "deepcopy": copy.deepcopy,
    "to": lambda x: x.to(copy=True),
    "tensor": eg.tensor,
    "round trip": lambda x: eg.from_jax(x.jax()),
    "copy_": lambda x: eg.zeros(2, 2).copy_(x),
    "another device": lambda x: x.to("cpu:1"),
    "grad": as_grad,
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_copies_and_their_source_never_see_each_others_writes(hold):
    x = eg.ones(2, 2) + 0
    held = hold(x)
    x[0].add_(1)
    x.mul_(2)
    assert np.asarray(held).tolist() == [[1, 1], [1, 1]]
    x = eg.ones(2, 2) + 0
    if isinstance(held := hold(x), eg.Tensor):
        held[0].add_(1)
        assert x.tolist() == [[1, 1], [1, 1]]


def test_a_storage_may_be_both_read_and_written():
    x = eg.tensor([[1.0, 2.0], [3.0, 4.0]])
    x[0] = x[1]
    assert x.mul_(x).tolist() == [[9, 16], [9, 16]]


def test_a_write_that_fails_on_values_keeps_the_tensor():
    x = eg.ones(2) + 0
    with pytest.raises(IndexError):
        x[eg.tensor([0, 2])] = 5
    assert (x.tolist(), x._version) == ([1, 1], 0)


def test_training_changes_no_jax_setting():
    before, array = dict(jax.config.values), jnp.ones(2)
    weight = eg.from_jax(array).double().requires_grad_()
    seen = []
    weight.register_hook(lambda grad: seen.append((dict(jax.config.values), jnp.asarray(1.0).dtype)))
    (weight * weight).sum().backward()
    assert seen == [(before, jnp.float32)]
    assert dict(jax.config.values) == before
