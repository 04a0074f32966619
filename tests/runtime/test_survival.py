"""Signals, threads, forks and a lack of memory leave every tensor with an old or a new value."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading

import jax
import pytest

import eagergrad as eg
from eagergrad._runtime import executable, policy

INTERRUPTS = int(os.environ.get("EAGERGRAD_INTERRUPTS", "300"))


@pytest.fixture(params=["copying", "donating"])
def writes(request, start_afresh, monkeypatch):
    if request.param == "donating":
        monkeypatch.setattr(policy, "MOST_COPIED_BYTES", 0)
    start_afresh()
    yield
    start_afresh()


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(number, previous)


def counter(wrap=lambda step: step):
    """Each step adds 1 to every element of the weights, through a backward pass and an optimiser with state."""
    weights = [eg.zeros(size, requires_grad=True) for size in (3, 300)]
    optimizer = eg.optim.SGD(weights, lr=1.0, momentum=1e-30)

    @wrap
    def step():
        optimizer.zero_grad()
        (-sum(each.sum() for each in weights)).backward()
        optimizer.step()

    def counts():
        for state in optimizer.state.values():
            assert set(state["momentum_buffer"].tolist()) == {-1}
        (first,), (second,) = (set(each.tolist()) for each in weights)
        return first, second

    for _ in range(3):
        step()
    return step, counts


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("wrap", [lambda step: step, eg.compile], ids=["eager", "whole step"])
def test_interrupts_at_random_moments_lose_nothing(wrap, tier, writes):
    (step, counts), chance = counter(wrap), random.Random(0)
    with handling(signal.SIGALRM, signal.default_int_handler):
        for _ in range(INTERRUPTS):
            before, finished = counts(), 0
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 2e-3))
                while finished < 1000:  # Python drops an exception that lands in a finaliser
                    step()
                    finished += 1
                signal.setitimer(signal.ITIMER_REAL, 0)
            eg.set_grad_enabled(True)  # in PyTorch too, an interrupt can leave it off
            assert {new - old - finished for new, old in zip(counts(), before, strict=True)} <= {0, 1}


def test_a_signal_during_a_donation_is_handled_after_it(compiled, monkeypatch):
    x, seen, launch = eg.zeros(2**17) + 0, [], executable.Executable.__call__
    x.tolist()

    def interrupted(*arguments):
        results = launch(*arguments)
        signal.raise_signal(signal.SIGUSR1)
        return results

    def handler(*details):
        seen.append(x[0].item())
        raise TimeoutError

    monkeypatch.setattr(executable.Executable, "__call__", interrupted)
    with handling(signal.SIGUSR1, handler):
        with pytest.raises(TimeoutError):
            x[:-1].add_(1)
        assert signal.getsignal(signal.SIGUSR1) is handler
    assert seen == [1]


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_a_thread_can_read_what_another_trains(tier, writes, frequent_switches):
    (step, counts), done = counter(), threading.Event()

    def read():
        while not done.is_set():
            counts()

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(read) for _ in range(2)]
        try:
            for _ in range(300):
                step()
        finally:
            done.set()
    assert [each.result() for each in readers] == [None] * 2
    assert counts() == (303, 303)


def test_writes_to_different_rows_all_land(tier, writes, frequent_switches):
    rows = eg.zeros(4, 8)

    def fill(row):
        for _ in range(200):
            rows[row].add_(1)

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(fill, range(4)))
    assert rows.tolist() == [[200] * 8] * 4


def test_the_users_own_donation_spares_a_tensor_on_the_cpu(tier):
    weight = eg.ones(2**15) + 1
    jax.jit(lambda array: array * 0, donate_argnums=0)(weight.jax())
    weight.jax().delete()
    assert (weight.sum().item(), float(weight.jax().sum())) == (2**16, 2**16)


def test_on_another_device_that_donation_is_named():
    weight = eg.ones(8, device="cpu:1") + 1
    jax.jit(lambda array: array * 0, donate_argnums=0)(weight.jax())
    for use in (weight.tolist, weight.sin, weight.zero_):
        with pytest.raises(RuntimeError, match="Give such code a copy"):
            use()


def in_child(results, waiting):
    with eg.no_grad():
        results.send([(waiting * 2).sum().item() for _ in range(3)])
        results.send([eg.linalg.inv(eg.eye(1) * 2).item(), 0 < eg.distributions.Beta(2.0, 2.0).sample().item() < 1])
        try:
            jax.jit(lambda x: x + 17)(1.0)
        except RuntimeError as error:
            results.send(str(error))
        try:
            eg.linalg.eigvals(eg.eye(2))
        except RuntimeError as error:
            results.send(str(error))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_works_or_says_why_not(compiled):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=in_child, args=(theirs, eg.ones(3) + 1), daemon=True)
    child.start()
    assert ours.poll(60) and ours.recv() == [12] * 3
    assert ours.poll(60) and ours.recv() == [0.5, True]
    assert ours.poll(60) and "JAX code needs XLA" in ours.recv()
    assert ours.poll(60) and "'spawn'" in ours.recv()
    child.join()


OUT_OF_MEMORY = """
import resource
import eagergrad as torch

weight = torch.ones(300, 300, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.01)

def step(x):
    optimizer.zero_grad()
    h = x @ weight
    (h @ h.T).softmax(-1).pow(2).mean().backward()
    optimizer.step()

step = {step}
torch.linalg.eigvals(torch.eye(2)), step(torch.ones(8, 300))
before = weight.tolist()
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**31,) * 2)
try:
    step(torch.ones(40000, 300))
except torch.OutOfMemoryError:
    print(weight.tolist() == before)
step(torch.ones(8, 300))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize("step", ["step", "torch.compile(step)"])
def test_a_step_that_runs_out_of_memory_raises_and_changes_nothing(step):
    run = subprocess.run([sys.executable, "-c", OUT_OF_MEMORY.format(step=step)], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("True\n", 0), run.stderr
