"""What an accelerator is spared: waits, transfers and interpreted calls. Host devices stand in for the GPUs."""

import collections
import types

import jax
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad._backend import value_checks
from eagergrad._runtime import executable

pytestmark = pytest.mark.usefixtures("host_gpus")
F = eg.nn.functional


@pytest.fixture
def waits(monkeypatch):
    """Counts the reads of a GPU's values, each of which waits for all its deferred checks."""
    seen, raise_pending = [], value_checks.raise_pending
    monkeypatch.setattr(value_checks, "raise_pending", lambda: (seen.append(1), raise_pending()))
    return seen


@pytest.fixture
def uploads(monkeypatch):
    """The size of each array that `device_put` is given."""
    sizes, put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x, *args, **kw: (sizes.append(x.size), put(x, *args, **kw))[1])
    return sizes


def losses(framework, device):
    nn, rng = framework.nn, np.random.default_rng(0)
    layers = nn.Embedding(7, 4), nn.Conv1d(3, 2, 3), nn.BatchNorm1d(2), nn.Flatten(), nn.LayerNorm(4), nn.Linear(4, 7)
    model = nn.Sequential(*layers)
    for parameter in model.parameters():
        parameter.data = framework.tensor(rng.standard_normal(tuple(parameter.shape)), dtype=framework.float32)
    model.to(device)
    optimizer = framework.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    schedule = framework.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3)
    for batch in framework.tensor(rng.integers(0, 7, (3, 5, 4))):
        batch = batch.to(device, non_blocking=True)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(batch[:, :3]), batch[:, 3])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        yield loss.detach()


def test_training_interprets_nothing_and_waits_only_to_read_the_loss(waits, runs):
    steps = losses(eg, "cuda")
    curve = [next(steps)]
    runs.clear()  # the model was built on the CPU
    curve += steps
    assert not waits
    ours = eg.stack(curve).tolist()
    assert len(waits) == 1 and runs["alone"] > 0 and runs["interpreted"] == 0
    np.testing.assert_allclose(ours, torch.stack(list(losses(torch, "cpu"))), rtol=1e-4)


def step_of(name):
    def step(x, index):
        x.requires_grad_().grad = eg.ones_like(x)
        getattr(eg.optim, name)([x]).step()

    return step


def scaled_step(x, index):
    scaler = eg.amp.GradScaler("cuda")
    optimizer = eg.optim.SGD([x.requires_grad_()])
    scaler.scale(x.sum()).backward()
    scaler.step(optimizer)
    scaler.update()


# Each with the number of times that PyTorch waits for a GPU in it.
CALLS = {
    "indexing": (0, lambda x, index: x[index].index_put_((index,), x[0, 0])),
    "indexing by CPU tensors": (0, lambda x, index: x[eg.tensor([1, 0])]),
    "filling a mask": (0, lambda x, index: x.__setitem__(x > 0, 0)),
    "one_hot of known classes": (0, lambda x, index: F.one_hot(index, 2)),
    "repeats of a known total": (0, lambda x, index: x.repeat_interleave(index, 0, output_size=1)),
    "dropout": (0, lambda x, index: F.dropout(x)),
    "sampling": (0, lambda x, index: eg.multinomial(x, 1)),
    "a CPU tensor's value": (0, lambda x, index: (x[index], eg.ones(2).sum().item())),
    "a non-blocking download": (0, lambda x, index: x[index].to("cpu", non_blocking=True)),
    **{name: (0, step_of(name)) for name in ("AdamW", "RMSprop")},
    "a scaled step": (1, scaled_step),
    "reading a mask": (1, lambda x, index: x[x > 0]),
    "a download": (1, lambda x, index: x.cpu()),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_waits_as_often_as_in_pytorch(name, waits):
    expected, call = CALLS[name]
    call(eg.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda"), eg.tensor([1, 0], device="cuda"))
    assert len(waits) == expected


@pytest.mark.parametrize(
    "read", [eg.Tensor.tolist, eg.Tensor.cpu, eg.zeros(1).copy_, lambda x: eg.cuda.synchronize()],
    ids=["tolist", "cpu", "copy_", "synchronize"],
)  # fmt: skip
def test_a_bad_index_raises_once_at_the_next_read(read):
    x = eg.tensor([1.0, 2.0], device="cuda")
    picked = x[eg.tensor([5], device="cuda")]
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        read(picked)
    assert x.tolist() == [1, 2]


def test_reading_a_cpu_tensor_raises_finished_checks_and_waits_for_no_others(monkeypatch):
    picked = eg.ones(2, device="cuda")[eg.tensor([5], device="cuda")].to("cpu", non_blocking=True)
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        picked.tolist()
    unfinished = types.SimpleNamespace(is_ready=lambda: False), ()
    monkeypatch.setattr(value_checks, "_pending", collections.deque([unfinished]))
    assert eg.ones(1).item() == 1 and list(value_checks._pending) == [unfinished]


def test_launch_blocking_raises_at_the_op(monkeypatch):
    monkeypatch.setattr(value_checks, "reads_at_once", True)
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        eg.ones(2, device="cuda")[eg.tensor([5], device="cuda")]


def test_all_the_numbers_of_a_launch_share_one_transfer(monkeypatch):
    x, sent, pack = eg.tensor([[1.0], [2.0], [3.0]], device="cuda"), [], executable._Pack.of
    monkeypatch.setattr(executable._Pack, "of", lambda *arguments: sent.append(pack(*arguments)) or sent[-1])
    assert eg.add(x[1], 2j, alpha=0.25).tolist() == [2 + 0.5j]  # an offset, a complex number and a float
    assert len(sent) == 1


@pytest.mark.parametrize("number", [-(2**63), 2**63 - 1, 2**53 + 1, -1, 2**32])
def test_an_integer_that_travels_with_other_kinds_stays_exact(number):
    mask = eg.tensor([True, False], device="cuda")
    assert eg.where(mask, number, True).tolist() == [number, 1]


def test_a_batch_is_uploaded_alone_and_compiles_nothing(uploads, compilations):
    data = eg.tensor(np.arange(600.0).reshape(100, 6))
    with compilations() as seen:
        whole, batch = data.cuda(), data[10:12].cuda()
    assert (uploads, seen) == ([600, 12], [])
    assert eg.equal(whole[10:12], batch)


def test_no_copy_of_a_slice_moves_the_whole_storage(uploads):
    data = eg.tensor(np.arange(600.0).reshape(100, 6), requires_grad=True)
    there = data.detach().cuda()
    uploads.clear()
    copies = data[1].to("cuda", eg.float32), there[1].cpu(), there[1].cuda(1), there[0].copy_(data.detach()[1])
    assert max(uploads) == 6
    assert [each.tolist() for each in copies] == [data[1].tolist()] * 4
    copies[0].sum().backward()
    assert data.grad.sum(1).tolist() == [0, 6] + [0] * 98


def test_an_upload_and_its_source_do_not_see_each_others_writes():
    memory = np.ones(2**17, np.float32)  # large enough to be donated
    for source in (eg.from_numpy(memory), eg.ones(2**17), eg.tensor(memory)):
        first, second = source.cuda(), source.cuda()
        first.add_(1)
        assert source[0].item() == 1
        source.add_(2)
        assert (first[0].item(), second[0].item()) == (2, 1)
        source.fill_(1)
