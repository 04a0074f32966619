"""Ops that wait in a batch give what they give one by one: the same bits, errors and side effects."""

import concurrent.futures
import copy
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as eg
from eagergrad._autograd import backward
from eagergrad._backend import cache
from eagergrad._core import batch_programs, batches
from eagergrad._core.plan import Plan


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    """Has an entry for each run of a batch as one program."""
    batches.flush()
    monkeypatch.setattr(batch_programs, "_ledger", batch_programs._Ledger())
    runs, call = [], batch_programs.Program.__call__
    monkeypatch.setattr(batch_programs.Program, "__call__", lambda *arguments: runs.append(1) or call(*arguments))
    return runs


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
        w.mul_(2)  # donates the array that the waiting ops read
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


@pytest.mark.parametrize(
    "program",
    [recurrent, writes, inputs_overwritten, mixed_types, random_masks, resized, other_device, changed_settings],
)
def test_a_batch_changes_nothing_but_the_launches(program, programs, monkeypatch):
    def results():
        return [(each.tolist(), each.dtype, each.stride(), each._version) for each in program()]

    one_by_one = results()
    monkeypatch.setattr(batch_programs, "_SIGHTINGS_TO_EARN", 0)
    together = results()
    assert programs
    monkeypatch.setattr(batches, "defer", lambda plan, sources: None)
    assert results() == together == one_by_one


def test_a_loop_compiles_its_batches_in_its_first_step(programs, compilations):
    layer, data = eg.nn.Linear(7, 7), eg.randn(30, 2, 7)
    layers = [layer, copy.deepcopy(layer)]  # they share arrays until the first update
    optimizer = eg.optim.SGD([p for each in layers for p in each.parameters()], lr=0.1)

    def step(number):
        h = eg.zeros(2, 7)
        for t in range(25):
            h = (layers[0](data[t + number]) + layers[1](h) * (0.5 + number)).tanh()
        optimizer.zero_grad()
        eg.nn.functional.cross_entropy(h, eg.tensor([number, 0])).backward()
        optimizer.step()

    step(0)
    programs.clear()
    with compilations() as seen:
        for number in range(1, 4):
            step(number)
    assert seen == []
    assert len(programs) == 3 * 2  # of 126 ops each step


def test_known_ops_in_a_new_order_compile_nothing_until_they_recur(programs, compilations, monkeypatch):
    monkeypatch.setattr(batch_programs, "_SIGHTINGS_TO_EARN", 2)
    x, w = leaf(11), leaf(11, seed=1)
    chain(x, w).sum().backward()
    for expected in (0, 0, 1):
        with compilations() as seen:
            chain(x, w, 5).tolist()
        assert len(seen) == len(programs) == expected


def test_past_the_allowance_nothing_is_compiled_at_first_sight(compilations):
    batch_programs._ledger.allowance = 9
    with compilations() as seen:
        chain(leaf(13), leaf(13)).sum().backward()
    assert "jit(batch)" not in seen


def test_errors_come_from_the_op_and_spare_the_batch():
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


def test_the_user_may_delete_an_array_once_the_op_has_returned():
    w, given, taken = leaf(3), jnp.ones(3), eg.ones(3)
    results = [chain(w, w) + eg.from_jax(given), chain(w, w) + taken]
    given.delete()
    taken.jax().delete()
    assert results[0].tolist() == results[1].tolist() == (chain(w, w) + 1).tolist()


def test_a_promise_can_be_read_inside_a_trace_and_leaves_no_tracer():
    w = leaf(3)
    y = chain(w, w).detach()
    doubled = jax.jit(lambda scale: y.jax() * scale)(2.0)
    assert doubled.tolist() == (y * 2).tolist()


def test_an_interrupted_batch_runs_before_its_inputs_are_donated(monkeypatch):
    w = leaf(3)
    expected, y = chain(w, w).tolist(), chain(w, w)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch_programs, "find", interrupt)
        y.tolist()
    w.detach().add_(1)
    assert y.tolist() == expected


def test_threads_share_the_batch_safely():
    w = leaf(6)

    def work(seed):
        x = leaf(6, seed=seed)
        return [eg.autograd.grad(chain(x, w, 20).sum(), x)[0].tolist() for _ in range(5)]

    expected = list(map(work, range(4)))
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == expected


def test_a_finished_batch_keeps_no_array():
    x = eg.ones(3)
    array = weakref.ref(x._storage.array)
    y = leaf(3) + x
    del x
    y.tolist()
    assert array() is None


def test_programs_count_towards_the_caches_bound(monkeypatch):
    monkeypatch.setattr(batch_programs, "_SIGHTINGS_TO_EARN", 0)
    monkeypatch.setattr(cache, "CAPACITY", 5)
    x = leaf(17)
    for length in range(2, 8):
        chain(x, x, length).tolist()
    assert len(cache.entries) <= 5


def test_the_first_backward_pass_of_a_process_compiles_the_batch_that_recurs(programs, monkeypatch):
    monkeypatch.setattr(backward, "_seeds", {})
    x, w = leaf(13), leaf(13, seed=1)
    for _ in range(3):
        chain(x, w).sum().backward()
    assert len(programs) == 2


def test_a_short_backward_pass_shares_the_program_of_its_forward_ops(programs, monkeypatch):
    def step(x, w):
        chain(x, w).sum().backward()
        return x.grad.numpy().tobytes(), w.grad.numpy().tobytes()

    first = step(leaf(11), leaf(11, seed=1))
    x, w = leaf(11), leaf(11, seed=1)
    monkeypatch.setattr(Plan, "launch", None)  # nothing runs alone
    assert step(x, w) == first
    assert len(programs) == 1
