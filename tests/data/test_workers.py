"""A loader's worker processes, seen from the trainer."""

import copy
import gc
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad.utils import data
from eagergrad.utils.data import _workers

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="local datasets need fork"),
    pytest.mark.filterwarnings("ignore:os.fork", "ignore:This process"),  # PyTorch's forks
]


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(_workers, "GRACE_SECONDS", 0.2)


def loader_of(fetch, size=4, T=eg, **options):
    """Batch i is `fetch(i)`."""
    return T.utils.data.DataLoader(range(size), None, collate_fn=fetch, **{"num_workers": 2} | options)


def pid(_):
    return os.getpid()


def are_gone(pids):
    return not any(os.path.exists(f"/proc/{each}") for each in pids)


def test_a_worker_has_its_own_dataset_and_grad_mode():
    def halve(index):
        return rows[index].div_(2).item(), eg.is_grad_enabled()

    rows = eg.full((2,), 8.0)
    loader = loader_of(halve, 2, worker_init_fn=lambda _: eg.set_grad_enabled(False))
    assert list(loader) == list(loader) == [(4, False)] * 2
    assert (rows.tolist(), eg.is_grad_enabled()) == ([8, 8], True)


def test_workers_are_seeded_as_in_pytorch():
    def draws(T):
        return lambda _: (T.utils.data.get_worker_info().seed, T.initial_seed(), random.random(), np.random.rand())

    generator = torch.Generator().manual_seed(0)
    theirs = list(loader_of(draws(torch), T=torch, generator=generator))

    class SameSeed(eg.Generator):
        def _advance(self):
            return theirs[0][0]

    assert theirs[0][0] < 2**62  # which ours are
    assert list(loader_of(draws(eg), generator=SameSeed())) == theirs


@pytest.mark.parametrize("has_generator", [False, True])
def test_one_seed_gives_one_order(has_generator):
    def run(**options):
        eg.manual_seed(3)
        generator = eg.Generator().manual_seed(4) if has_generator else None
        loader = data.DataLoader(range(12), 2, shuffle=True, generator=generator, **options)
        return [(batch.tolist(), eg.rand(()).item()) for _ in range(3) for batch in loader]

    assert run() == run(num_workers=1) == run(num_workers=3) == run(num_workers=2, persistent_workers=True)


def test_workers_fetch_ahead_by_the_prefetch_factor():
    fetched, indices = multiprocessing.Semaphore(0), iter(range(100))
    loader = data.DataLoader(
        range(100), None, sampler=indices, collate_fn=lambda _: fetched.release(), num_workers=2, prefetch_factor=3
    )
    batches = iter(loader)
    assert all(fetched.acquire(timeout=30) for _ in range(6))
    assert (next(indices), next(batches)) == (6, None)


def test_out_of_order_batches_pass_a_stuck_one():
    release = multiprocessing.Event()
    batches = iter(loader_of(lambda i: i if i else release.wait(30) and 0, 6, in_order=False, prefetch_factor=1))
    assert [next(batches) for _ in range(5)] == [1, 2, 3, 4, 5]
    release.set()
    assert list(batches) == [0]


def test_persistent_workers_last_as_long_as_their_loader():
    loader = loader_of(pid, persistent_workers=True)
    pids = list(loader)
    assert list(loader) == pids
    assert not set(copy.copy(loader)) & set(pids)
    del loader
    assert are_gone(pids)


def test_persistent_workers_restart_an_abandoned_epoch():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(range(data.get_worker_info().id, 7, 2))

    for dataset in (Stream(), range(7)):
        loader = data.DataLoader(dataset, None, num_workers=2, persistent_workers=True)
        iter(loader)
        assert next(iter(loader)) == 0
        assert list(loader) == list(loader) == list(range(7))


def test_batches_arrive_whole():
    def make(_):
        large = eg.arange(2.0**19).view(8, 4, 128, 128)
        tagged = eg.ones(2)
        tagged.tag = "kept"
        return [
            *(large, large.bfloat16(), large > 9, large.contiguous(memory_format=eg.channels_last), large[1, 2]),
            *(eg.tensor(2j).conj(), eg.empty(0, 3), eg.nn.Parameter(eg.ones(2)), eg.eye(2).to_sparse(), tagged),
        ], np.ones((300, 300)).T

    def described(tensor):
        return type(tensor), tensor.dtype, tensor.requires_grad, tensor.is_sparse or tensor.stride()

    [(tensors, array)] = loader_of(make, 1)
    for found, expected in zip(tensors, make(0)[0], strict=True):
        assert described(found) == described(expected)
        assert eg.equal(found.to_dense(), expected.to_dense())
    array += 1
    assert (tensors[-1].tag, array.min(), tensors[0].add_(1).min().item()) == ("kept", 2, 1)


def test_nothing_is_left_open():
    def resources():
        return len(os.listdir("/proc/self/fd")), [each.name for each in threading.enumerate() if "loader" in each.name]

    gc.collect()  # the loaders of earlier tests
    before = resources()
    loader = loader_of(lambda _: (os.getpid(), eg.ones(2**16)), 8)
    exhausted = iter(loader)
    kept = [*exhausted, next(iter(loader))]
    assert are_gone(each for each, _ in kept)
    assert resources() == before


def test_dropping_an_iterator_ends_a_stuck_worker():
    worker = next(iter(loader_of(lambda i: threading.Event().wait() if i else os.getpid(), num_workers=1)))
    assert are_gone([worker])


def test_forking_warns_of_nothing():
    jnp.ones(1)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        assert list(loader_of(int)) == [0, 1, 2, 3]
    assert seen == []


def test_an_exception_keeps_its_class_and_the_epoch_goes_on():
    class LocalError(KeyError):
        pass

    def fussy(index):
        if index == 1:
            raise LocalError("no such image")
        return index

    batches = iter(loader_of(fussy))
    assert next(batches) == 0
    with pytest.raises(LocalError, match=r"(?s)Caught LocalError in DataLoader worker process 1.\n.*in fussy.*no such"):
        next(batches)
    assert list(batches) == [2, 3]


@pytest.mark.parametrize(
    ("fetch", "options", "error", "message"),
    [
        (int, {"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "worker process 0"),
        (int, {"prefetch_factor": 0}, AssertionError, "prefetch_factor"),
        (lambda _: json.loads("{"), {}, RuntimeError, "Caught JSONDecodeError"),
        (lambda _: threading.Lock(), {}, TypeError, "cannot pickle"),
        (lambda _: eg.ones(1, requires_grad=True) * 2, {}, RuntimeError, "non-leaf tensor"),
        (lambda _: os._exit(3), {}, RuntimeError, "exited unexpectedly with exit code 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "killed by signal: Killed"),
        (lambda _: threading.Event().wait(), {"timeout": 0.05}, RuntimeError, "timed out after 0.05 seconds"),
    ],
)
def test_failures_raise_in_the_trainer(fetch, options, error, message):
    with pytest.raises(error, match=message):
        list(loader_of(fetch, **options))


def test_another_fork_can_draw_and_leaves_the_workers_alone():
    batches = iter(loader_of(int))
    with eg._core.random._lock:  # as if another thread were drawing
        child = multiprocessing.get_context("fork").Process(target=eg.rand, args=(1,), daemon=True)
        child.start()
    child.join(30)
    assert (child.exitcode, list(batches)) == (0, [0, 1, 2, 3])


def test_jax_code_in_a_forked_worker_raises():
    jnp.ones(1)
    with pytest.raises(RuntimeError, match="spawn"):
        list(loader_of(lambda _: jnp.ones((3, 7, 11)).sum().item(), timeout=30))


def test_dead_persistent_workers_are_replaced_in_the_next_epoch():
    loader = loader_of(pid, 20, persistent_workers=True)
    batches = iter(loader)
    os.kill(next(batches), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        list(batches)
    with pytest.raises(RuntimeError, match="lost its workers"):
        next(batches)
    assert len(list(loader)) == 20
