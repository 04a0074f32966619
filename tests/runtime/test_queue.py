"""Waiting in the queue, and the tier that a call runs in, change no value, error or side effect."""

import concurrent.futures
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._runtime import call, policy, queue


def leaf(*shape, seed=0, dtype=eg.float32):
    return eg.tensor(np.random.default_rng(seed).standard_normal(shape), dtype=dtype, requires_grad=True)


def chain(x, w, length=3):
    for _ in range(length):
        x = (x * w + 0.1).sin()
    return x


def recurrent():
    w, inputs, h = leaf(8, 4), leaf(12, 3, 8, seed=1), eg.zeros(3, 4)
    for t in range(12):
        gate, value = (eg.nn.functional.linear(h, w) + inputs[t] * 0.3).chunk(2, 1)
        h = gate.sigmoid() * h + value.tanh() / 3
    return h, *eg.autograd.grad(h.square().mean(), (w, inputs))


def writes():
    start = leaf(33)
    u = start * 1
    window, copies = u[2:9], []
    for step in range(3):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        copies.append(u.detach().clone())
        u[step] = 0.0
        u[4:8].mul_(start[:4])
    return window, *copies, *eg.autograd.grad((u * u).sum(), start)


def inputs_overwritten():
    x, w = leaf(5), leaf(5, seed=1)
    before = chain(x, w)
    with eg.no_grad():
        w.mul_(2)  # replaces the array that the waiting ops read
    after = chain(x, w)
    eg.compile(lambda: w.detach().add_(1), fullgraph=True)()
    return before, after, w


def mixed_types():
    x, w = leaf(5, dtype=eg.complex64), leaf(5, seed=1, dtype=eg.bfloat16)
    y = (chain(x * 1j, w).abs().double() + 2**-40) * True
    return y, y.max(0).indices + 2**40, (w * w + w).half()


def random_masks():
    eg.manual_seed(0)
    x = leaf(40)
    return chain(eg.nn.functional.dropout(x), eg.rand(40)), eg.randn(3)


def resized():
    x, w = leaf(4), eg.ones(4)
    old = w[:]
    before = chain(x, w)
    w.detach().data.untyped_storage().resize_(32)
    return before, chain(x, old)


def other_device():
    x, w = leaf(5), leaf(5, seed=1)
    moved = chain(chain(x, w).to("cpu:1"), w.to("cpu:1"))
    assert moved.jax().devices() == {jax.devices("cpu")[1]}
    return (moved,)


def changed_settings():
    x = chain(leaf(5), leaf(5, seed=1))
    halves = eg.arange(5) / 2
    eg.set_default_dtype(eg.float64)
    try:
        assert halves.jax().dtype == np.float32
    finally:
        eg.set_default_dtype(eg.float32)
    return x, halves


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
    x, w, F = leaf(2, 16, 160), leaf(480, 160, seed=1), eg.nn.functional
    parts = F.linear(F.layer_norm(x, (160,)), w).chunk(3, -1)
    attended = F.scaled_dot_product_attention(*(part.view(2, 16, 4, 40).transpose(1, 2) for part in parts))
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


PROGRAMS = [
    recurrent, writes, inputs_overwritten, mixed_types, random_masks, resized, other_device, changed_settings, stencil,
    pieces, transformer, convnet, chosen_inputs, second_order, hooked, overwritten, saved_grad, retyped,
]  # fmt: skip


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_tiers_agree(program, interpreted, runs, start_afresh, monkeypatch):
    def results():
        start_afresh()
        tensors = [each for each in program() if each is not None]
        return [each.tolist() for each in tensors], [(each.dtype, each.stride(), each._version) for each in tensors]

    on_numpy = results()
    with queue.always_compiling():
        alone = results()
        assert not runs["fused"]
        monkeypatch.setattr(policy, "COMPILATION", 0)
        monkeypatch.setattr(policy, "COMPILED_STEP", 0)
        fused = results()
        assert runs["fused"]
    assert on_numpy[1] == fused[1] == alone[1]
    for ours, theirs, (dtype, *_) in zip(fused[0], alone[0], alone[1], strict=True):
        # Fusing keeps the bits of real results. But XLA computes a conjugate once for all the calls that need it, and
        # the half of a complex product that a fused multiply-add leaves unrounded can then be the other one.
        np.testing.assert_allclose(ours, theirs, rtol=4 * eg.finfo(dtype).eps if dtype.is_complex else 0)
    for ours, theirs, (dtype, *_) in zip(on_numpy[0], alone[0], alone[1], strict=True):
        tolerance = 2e-2 if dtype.itemsize == 2 else 1e-4
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).max())


def test_errors_come_from_the_op_and_spare_the_queue(tier):
    x, w = leaf(2, 5), leaf(5, seed=1)
    expected = chain(x, w).tolist()
    for mistake, error in [
        (lambda y: y + eg.ones(3), RuntimeError),
        (lambda y: y * 2**70, (OverflowError, RuntimeError)),
        (lambda y: y[eg.tensor([2])], IndexError),
        (lambda y: y.index_fill_(0, eg.tensor([2]), 0.0), IndexError),
    ]:
        y = chain(x, w)
        with pytest.raises(error):
            mistake(y)
        assert (y.tolist(), y._version) == (expected, 0)


def test_the_user_may_delete_an_array_once_the_op_has_returned(tier):
    w, given, taken = leaf(3), jnp.ones(3), eg.ones(3)
    results = [chain(w, w) + eg.from_jax(given), chain(w, w) + taken]
    given.delete()
    taken.jax().delete()
    assert results[0].tolist() == results[1].tolist() == (chain(w, w) + 1).tolist()


def test_a_waiting_result_can_be_read_inside_a_trace_and_leaves_no_tracer(tier):
    w = leaf(3)
    y = chain(w, w).detach()
    doubled = jax.jit(lambda scale: y.jax() * scale)(2.0)
    assert doubled.tolist() == (y * 2).tolist()


def test_threads_share_the_queue_safely(compiled):
    w = leaf(6)

    def work(seed):
        x = leaf(6, seed=seed)
        return [eg.autograd.grad(chain(x, w, 20).sum(), x)[0].tolist() for _ in range(5)]

    expected = list(map(work, range(4)))
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == expected


def test_the_queue_keeps_no_array_once_it_has_run(tier):
    x = eg.ones(3)
    array = weakref.ref(x._storage.contents)
    y = leaf(3) + x
    del x
    y.tolist()
    assert array() is None


def test_a_waiting_call_that_fails_spoils_only_what_depends_on_it(compiled, monkeypatch):
    x, target = eg.ones(3), eg.zeros(3)
    queue.flush()
    spoiled, spared, run = x.sin(), x.cos(), call.Call.run
    dependent = spoiled * 2
    target += spoiled

    def failing(self, *arguments):
        if self.name == "sin":
            raise MemoryError("no room")
        return run(self, *arguments)

    monkeypatch.setattr(call.Call, "run", failing)
    for tensor in (dependent, spoiled, dependent):
        with pytest.raises(eg.OutOfMemoryError, match="no room"):
            tensor.tolist()
    assert spared.tolist() == pytest.approx([np.cos(1)] * 3)
    assert target.tolist() == [0, 0, 0]


def test_a_loop_that_reads_nothing_keeps_only_a_few_of_its_inputs(tier):
    total, inputs = eg.zeros(()), []
    for _ in range(60):
        batch = eg.tensor(np.ones(2**20, np.float32))
        inputs.append(weakref.ref(batch._storage.value))
        total = total + batch.sum()
        assert sum(each() is not None for each in inputs) * 4 * 2**20 <= 100 * 2**20
    assert total.item() == 60 * 2**20
